//! Overload: reserving room first, and dropping the oldest records.

use std::iter;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_queue::ArrayQueue;

use super::tasks::FlatOut;
use crate::common::ours::builder;
use crate::common::pipeline::{Job, Shape};
use crate::common::record::{Record, Small};
use crate::contenders::{ENQUEUE, TOKIO};
use crate::table::{RATE, Table};
use crate::task_contenders::{Reserving, one_thread, run, two_workers};

const PERMITS: &str = "our permits";
const FORCE: &str = "our force_enqueue";
const FORCE_PUSH: &str = "ArrayQueue::force_push";

pub fn permits() -> Table {
    let mut table = Table::new(RATE, &[PERMITS, TOKIO]);
    let mut measure = |column: String, runtime, shape| {
        table.measure_rate(column, |name, records| {
            let name = if name == PERMITS { ENQUEUE } else { name };
            run(name, &Reserving(FlatOut(runtime)), Job::new(shape, records))
        });
    };
    for shape in Shape::STANDARD {
        measure(shape.to_string(), two_workers as fn() -> _, shape);
    }
    measure("4×1, one thread".into(), one_thread, Shape::new(4, 1));
    table.with_mean().with_ratios(&[PERMITS], TOKIO)
}

/// Has each thread of `job` force its share in. Returns the time, and how many were dropped.
fn flood(job: Job, force: impl Fn(Small) -> usize + Sync) -> (Duration, usize) {
    let (barrier, force) = (&Barrier::new(job.shape.producers + 1), &force);
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..job.shape.producers).map(|index| {
            scope.spawn(move || {
                barrier.wait();
                job.share(index).map(Small::new).map(force).sum::<usize>()
            })
        }));
        let start = Instant::now();
        barrier.wait();
        let dropped = threads.into_iter().map(|own| own.join().unwrap()).sum();
        (start.elapsed(), dropped)
    })
}

/// The sink is stalled throughout.
pub fn evictions() -> Table {
    let mut table = Table::new(RATE, &[FORCE, FORCE_PUSH]);
    for threads in [1, 4] {
        table.measure_rate(format!("{threads}×0"), |name, records| {
            let job = Job::new(Shape::new(threads, 0), records);
            let ((time, dropped), kept) = if name == FORCE {
                let (producer, consumer) = builder(job.limits).build().unwrap();
                let outcome = flood(job, |record| producer.force_enqueue(record).unwrap());
                (outcome, consumer.drain().len())
            } else {
                let ring = ArrayQueue::new(job.limits.records);
                let outcome = flood(job, |record| ring.force_push(record).into_iter().count());
                (outcome, iter::from_fn(|| ring.pop()).count())
            };
            assert_eq!((dropped + kept) as u64, records);
            Some(time)
        });
    }
    table.with_ratios(&[FORCE], FORCE_PUSH)
}
