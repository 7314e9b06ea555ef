//! A consumer thread.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use change_event_queue::{Batch, Consumer, PollError};
use fastrand::Rng;
use futures::executor::block_on;

use super::audit::Record;
use super::{End, Round};
use crate::common::poll_once;

/// Returns how the stream ended, unless the plan has it leave before.
pub(super) fn read(
    round: &Round,
    mut consumer: Consumer<Record>,
    mut rng: Rng,
) -> Option<PollError> {
    let plan = round.plan;
    loop {
        let polled = match rng.u8(..16) {
            0 => consumer.try_poll(),
            1 => consumer.poll_timeout(Duration::from_micros(rng.u64(..100))),
            2 => block_on(consumer.poll_async()),
            3 => block_on(consumer.next_batch_async()),
            4 => match poll_once(consumer.next_batch_async()) {
                Poll::Ready(polled) => polled,
                Poll::Pending => continue,
            },
            5..10 => consumer.poll(),
            _ => consumer.next_batch(),
        };
        let batch = match polled {
            Ok(batch) if batch.is_empty() => {
                std::thread::yield_now();
                continue;
            }
            Ok(batch) => batch,
            Err(end) => return Some(end),
        };
        check(round, &batch);
        match rng.u8(..200) {
            0 => std::thread::sleep(Duration::from_micros(rng.u64(..2000))),
            1..10 => consumer = consumer.clone(),
            _ => {}
        }
        if plan.end == End::ConsumersLeave && batch.offset() >= plan.records_each {
            return None;
        }
        batch.ack();
    }
}

fn check(round: &Round, batch: &Batch<Record>) {
    let plan = round.plan;
    assert!(batch.len() <= plan.batch);
    assert!(plan.bytes == 0 || batch.bytes() <= plan.bytes || batch.len() == 1);
    assert_eq!(
        batch.bytes(),
        batch.iter().map(|record| record.size).sum::<usize>()
    );
    let mut tally = vec![(0, None); plan.producers];
    for record in batch {
        let (count, cuts) = &mut tally[record.label.producer];
        assert_eq!(
            *cuts.get_or_insert(record.cuts),
            record.cuts,
            "a batch spans a cut"
        );
        *count += 1;
    }
    for (sunk, (count, _)) in round.sunk.iter().zip(tally) {
        // Relaxed, so that only the queue orders this before the flush that depends on it.
        sunk.fetch_add(count, Relaxed);
    }
    round.audit.lock().unwrap().batch(batch.offset(), batch);
}
