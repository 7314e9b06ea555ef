//! The random settings of a round.

use std::time::Duration;

use change_event_queue::Builder;
use fastrand::Rng;

use super::audit::Record;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    ProducersLeave,
    ProducerPanics,
    Close,
    Fail,
    SinkFails,
    ConsumersLeave,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub capacity: usize,
    pub batch: usize,
    /// Zero is no limit.
    pub bytes: usize,
    pub oversized: bool,
    pub acknowledged: bool,
    pub redeliver: bool,
    /// Whether sinks reject some batches.
    pub rejections: bool,
    /// Whether sinks split some batches, and retry some after a delay.
    pub splits: bool,
    pub delays: bool,
    /// How many keys there are, on a queue that batches by key.
    pub keys: Option<usize>,
    pub moving_limits: bool,
    /// Whether producers call `force_enqueue`.
    pub evictions: bool,
    /// A bit for each producer that writes through a lane.
    pub lanes: u64,
    pub end: End,
    pub producers: usize,
    pub records_each: u64,
}

impl Plan {
    pub fn has_lane(&self, producer: usize) -> bool {
        self.lanes >> producer & 1 == 1
    }

    /// A batch that has given up its bytes takes them again when it is retried, even over the limit.
    pub fn bounds_bytes(&self) -> bool {
        self.bytes > 0 && (self.acknowledged || !self.delays)
    }

    /// Whether the round may end with records that were never delivered.
    pub fn may_strand(&self) -> bool {
        matches!(self.end, End::Fail | End::SinkFails | End::ConsumersLeave)
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn plan(rng: &mut Rng, threads: usize, longest: u64) -> (Plan, Builder<Record>) {
    use End::*;
    let capacity = pick(rng, &[1, 2, 7, 64, 1000, 8192, 8192]);
    let producers = rng.usize(threads / 2..threads);
    let keys = (rng.u8(..5) < 2).then(|| pick(rng, &[1, 3, 20, 500]));
    let (acknowledged, some) = (keys.is_some() || rng.bool(), rng.u64(..));
    let plan = Plan {
        capacity,
        batch: rng.usize(capacity.div_ceil(8)..=capacity),
        bytes: pick(rng, &[0, capacity * 8 + 32, capacity * 64]),
        oversized: rng.bool(),
        acknowledged,
        redeliver: acknowledged && rng.bool(),
        rejections: acknowledged && rng.bool(),
        splits: rng.bool(),
        delays: rng.bool(),
        keys,
        moving_limits: rng.u8(..3) == 0,
        evictions: rng.u8(..4) == 0,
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
    if plan.keys.is_some() {
        builder = builder.batch_by(|record| record.label.key);
    }
    if rng.bool() {
        builder = builder.backlog_before_failure();
    }
    (plan, builder)
}
