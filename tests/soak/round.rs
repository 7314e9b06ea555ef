//! One round: a random queue, threads that use all of its API at random, and a random end.

#[path = "round/audit.rs"]
mod audit;
#[path = "round/reader.rs"]
mod reader;
#[path = "round/writer.rs"]
mod writer;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use change_event_queue::{Builder, Limits, PollError};
use fastrand::Rng;

use self::audit::{Audit, Record};
use crate::common::{signals, watchdog};

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    ProducersLeave,
    ProducerPanics,
    Close,
    Fail,
    SinkFails,
    ConsumersLeave,
}

#[derive(Clone, Copy, Debug)]
struct Plan {
    capacity: usize,
    batch: usize,
    /// Zero is no limit.
    bytes: usize,
    oversized: bool,
    acknowledged: bool,
    redeliver: bool,
    /// Whether sinks reject some batches.
    rejections: bool,
    moving_limits: bool,
    /// A bit for each producer that writes through a lane.
    lanes: u64,
    end: End,
    producers: usize,
    records_each: u64,
}

impl Plan {
    fn has_lane(&self, producer: usize) -> bool {
        self.lanes >> producer & 1 == 1
    }

    /// Whether the round may end with records that were never delivered.
    fn may_strand(&self) -> bool {
        matches!(self.end, End::Fail | End::SinkFails | End::ConsumersLeave)
    }
}

/// What the threads of a round share.
struct Round {
    plan: Plan,
    audit: Mutex<Audit>,
    /// For each producer, its records that have been accepted, and those that a sink is done with.
    accepted: Vec<AtomicU64>,
    sunk: Vec<AtomicU64>,
    dropped: AtomicU64,
    rejected: AtomicU64,
    /// Cloned into records, to count those that are alive.
    token: Arc<()>,
    threads: Mutex<Vec<i32>>,
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Runs a round of up to `longest` records, and returns how many were checked.
pub fn run(seed: u64, threads: usize, longest: u64) -> u64 {
    let outcome = std::panic::catch_unwind(|| watchdog(move || play(seed, threads, longest)));
    outcome.unwrap_or_else(|_| panic!("in round::run({seed}, {threads}, {longest})"))
}

fn plan(rng: &mut Rng, threads: usize, longest: u64) -> (Plan, Builder<Record>) {
    use End::*;
    let capacity = pick(rng, &[1, 2, 7, 64, 1000, 8192, 8192]);
    let producers = rng.usize(threads / 2..threads);
    let (acknowledged, some) = (rng.bool(), rng.u64(..));
    let plan = Plan {
        capacity,
        batch: rng.usize(capacity.div_ceil(8)..=capacity),
        bytes: pick(rng, &[0, capacity * 8 + 32, capacity * 64]),
        oversized: rng.bool(),
        acknowledged,
        redeliver: acknowledged && rng.bool(),
        rejections: acknowledged && rng.bool(),
        moving_limits: rng.u8(..3) == 0,
        lanes: pick(rng, &[0, some, some, u64::MAX]),
        end: pick(
            rng,
            &[
                ProducersLeave,
                ProducerPanics,
                Close,
                Fail,
                SinkFails,
                ConsumersLeave,
            ],
        ),
        producers,
        records_each: longest.min(capacity as u64 * 2000) / producers as u64,
    };
    let intervals = [
        Duration::ZERO,
        Duration::from_micros(200),
        Duration::from_secs(3600),
        Duration::MAX,
    ];
    let mut builder = Builder::new()
        .max_queue_size(plan.capacity)
        .max_batch_size(plan.batch)
        .max_queue_size_in_bytes(plan.bytes)
        .sizer(|record: &Record| record.size)
        .poll_interval(pick(rng, &intervals));
    if rng.u8(..5) == 0 {
        builder = builder.dispatch_interval(pick(rng, &intervals));
    }
    if plan.redeliver {
        builder = builder.redeliver();
    } else if plan.acknowledged {
        builder = builder.acknowledged();
    }
    if rng.bool() {
        builder = builder.backlog_before_failure();
    }
    (plan, builder)
}

/// Moves one limit to somewhere up to the plan's.
fn move_a_limit(limits: &Limits, plan: Plan, rng: &mut Rng) {
    let choice = rng.u8(..4);
    let mut up_to = |most: usize| {
        if rng.bool() {
            most
        } else {
            rng.usize(most.min(1)..=most)
        }
    };
    let changed = match choice {
        0 => limits.set_max_queue_size(up_to(plan.capacity)),
        1 => limits.set_max_batch_size(up_to(plan.batch)),
        2 => limits.set_max_queue_size_in_bytes(up_to(plan.bytes)),
        _ => limits.set_max_batch_size_in_bytes(up_to(plan.bytes)),
    };
    changed.unwrap();
}

fn play(seed: u64, threads: usize, longest: u64) -> u64 {
    let mut rng = Rng::with_seed(seed);
    let (plan, builder) = plan(&mut rng, threads, longest);
    let counters = || Vec::from_iter((0..plan.producers).map(|_| AtomicU64::new(0)));
    let round = &Round {
        plan,
        audit: Mutex::new(Audit::new(plan.producers)),
        accepted: counters(),
        sunk: counters(),
        dropped: AtomicU64::new(0),
        rejected: AtomicU64::new(0),
        token: Arc::new(()),
        threads: Mutex::default(),
    };
    let (producer, consumer) = builder.build().unwrap();
    let (monitor, limits) = (producer.monitor(), producer.limits());
    let survivor = (plan.end != End::ConsumersLeave).then(|| consumer.clone());
    let enlist = || round.threads.lock().unwrap().push(signals::this_thread());

    thread::scope(|scope| {
        let writers = Vec::from_iter((0..plan.producers).map(|id| {
            let (producer, rng) = (producer.clone(), rng.fork());
            scope.spawn(move || (enlist(), writer::write(round, id, producer, rng)).1)
        }));
        let readers = Vec::from_iter((plan.producers..threads).map(|_| {
            let (consumer, rng) = (consumer.clone(), rng.fork());
            scope.spawn(move || (enlist(), reader::read(round, consumer, rng)).1)
        }));
        drop((producer, consumer));
        while !readers.iter().all(|reader| reader.is_finished()) {
            let metrics = monitor.metrics();
            assert!(metrics.peak_queue_size <= plan.capacity);
            let bytes = metrics.current_queue_size_in_bytes;
            let alone =
                metrics.total_capacity - metrics.remaining_capacity <= 1 && bytes == plan.bytes + 1;
            assert!(
                plan.bytes == 0 || bytes <= plan.bytes || alone,
                "{metrics:?}"
            );
            if plan.moving_limits {
                move_a_limit(&limits, plan, &mut rng);
            }
            let target = rng.choice(round.threads.lock().unwrap().iter().copied());
            target.into_iter().for_each(signals::interrupt);
            thread::sleep(Duration::from_micros(500));
        }
        for end in readers
            .into_iter()
            .filter_map(|reader| reader.join().unwrap())
        {
            let failed = matches!(plan.end, End::Fail | End::ProducerPanics);
            // One sink may see the end before another fails.
            let either = plan.end == End::SinkFails;
            assert!((end != PollError::Closed) == failed || either, "{plan:?}");
        }
        for (id, writer) in writers.into_iter().enumerate() {
            assert_eq!(
                writer.join().is_err(),
                id == 0 && plan.end == End::ProducerPanics
            );
        }
    });

    let mut audit = round.audit.lock().unwrap();
    let accepted = Vec::from_iter(round.accepted.iter().map(|count| count.load(Relaxed)));
    if let Some(consumer) = survivor {
        let offset = monitor.metrics().dequeued_records;
        let mut rest = consumer.drain();
        // The audit has seen the records of batches that came back.
        rest.retain(|record| {
            record.label.number >= audit.seen[record.label.producer] || !plan.redeliver
        });
        audit.batch(offset, &rest);
        assert_eq!(audit.seen, accepted, "{plan:?}");
        assert!(consumer.is_empty() && consumer.is_closed());
    }
    limits.set_max_queue_size(plan.capacity).unwrap();
    let metrics = monitor.metrics();
    assert_eq!(metrics.rejected_records, round.rejected.load(Relaxed));
    assert_eq!(metrics.blocked_producers, 0);
    if !plan.may_strand() {
        let sunk = round.sunk.iter().map(|count| count.load(Relaxed));
        assert_eq!(Vec::from_iter(sunk), accepted, "{plan:?}");
        assert_eq!(
            metrics.delivered_records + metrics.rejected_records,
            metrics.enqueued_records
        );
    }
    assert_eq!(metrics.enqueued_records, accepted.iter().sum::<u64>());
    assert_eq!(metrics.dequeued_records, audit.position);
    assert_eq!(metrics.dropped_records, round.dropped.load(Relaxed));
    assert_eq!(
        (
            metrics.remaining_capacity,
            metrics.current_queue_size_in_bytes
        ),
        (plan.capacity, 0)
    );
    assert!(
        plan.bytes == 0
            || metrics.peak_queue_size_in_bytes <= plan.bytes + usize::from(plan.oversized)
    );
    assert_eq!(
        Arc::strong_count(&round.token),
        1,
        "records are still alive"
    );
    audit.position
}
