//! The time from a full batch to a sleeping consumer.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::common::pipeline::{Checksum, Contender, Job, Receiver, Sender};
use crate::common::record::{Record, Small};
use crate::durations::spin_until;

/// For each batch, the time from just before the send that fills it until the consumer has it.
/// Sends are `gap` apart, which must leave the consumer asleep between batches.
pub fn delays<C: Contender<Small>>(job: Job, gap: Duration) -> Vec<Duration> {
    let (mut senders, mut receivers) = C::open(job.limits, job.shape);
    let (mut sender, mut receiver) = (senders.remove(0), receivers.remove(0));
    let (report, arrivals) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            let (mut checksum, mut received) = (Checksum::default(), 0);
            while receiver.receive(|batch| {
                // A batch that the interval cut short must not be taken for the next full one.
                received += batch.len();
                if received >= job.limits.batch {
                    received -= job.limits.batch;
                    _ = report.send(Instant::now());
                }
                checksum.add(batch);
            }) {}
            Checksum::verify(&[checksum], job.records);
        });
        let batches = (0..job.records).step_by(job.limits.batch).map(|first| {
            let mut due = Instant::now();
            for id in (first..).take(job.limits.batch) {
                spin_until(due + gap);
                due = Instant::now();
                sender.send(Small::new(id));
            }
            due
        });
        let dues = Vec::from_iter(batches);
        drop(sender);
        Vec::from_iter(dues.into_iter().zip(arrivals).map(|(due, got)| got - due))
    })
}
