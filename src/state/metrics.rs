//! Gauges and totals. They are worked out from the state when somebody asks, so an enqueue pays
//! nothing for them.

use std::time::Duration;

use crate::amount::saturating_usize;
use crate::state::locked::Shared;
use crate::sys::AtomicU64;
use crate::sys::Ordering::Relaxed;

/// A snapshot of a queue. The first four fields are Debezium's gauges.
///
/// In the byte figures, one record counts for at most 128 GiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// The most records that the queue may hold.
    pub total_capacity: usize,
    /// How many more it may hold.
    pub remaining_capacity: usize,
    /// The byte limit, or zero if there is none.
    pub max_queue_size_in_bytes: usize,
    /// The bytes that count against the limit: those queued, and `held_bytes`.
    pub current_queue_size_in_bytes: usize,
    /// The bytes of batches that await acknowledgement.
    pub held_bytes: usize,
    /// The most records that have been queued at once.
    pub peak_queue_size: usize,
    /// The highest that `current_queue_size_in_bytes` has been.
    pub peak_queue_size_in_bytes: usize,
    /// All records accepted.
    pub enqueued_records: u64,
    /// All records handed out, in batches or by `drain`.
    pub dequeued_records: u64,
    /// The length of the unbroken start of the stream that is delivered: acknowledged on an
    /// acknowledged queue, and otherwise handed out. It never passes an abandoned batch, and
    /// does not count a rejected one.
    pub delivered_records: u64,
    /// All records of batches that were rejected.
    pub rejected_records: u64,
    /// All records that `enqueue_or_drop` has dropped.
    pub dropped_records: u64,
    /// All batches handed out, but for empty ones. One that comes back is counted once.
    pub batches: u64,
    /// The producers that are waiting for room.
    pub blocked_producers: usize,
    /// The time that producers have waited for room, summed over all of them, up to now. With 32
    /// or more waiting at once, it may be about 3% too high.
    pub blocked_time: Duration,
    /// Whether the queue is closed.
    pub closed: bool,
    /// Whether a producer or a consumer has called `fail`.
    pub failed: bool,
    /// Whether the stream will end in an error because a producer was dropped by a panic, or a
    /// hold-back or a sink with a record that did not fit.
    pub cut_short: bool,
}

/// The counts that change without the queue's lock. They guard no data, so they are relaxed.
#[derive(Default)]
pub(crate) struct Counters {
    dropped: AtomicU64,
    /// How many of the drops batches have reported. It changes only under the queue's lock.
    reported: AtomicU64,
    /// The totals as they were last published, for each label and each value of `to_noop`.
    #[cfg(feature = "metrics")]
    published: crate::sys::LeafMutex<std::collections::BTreeMap<(String, bool), Vec<u64>>>,
}

impl Counters {
    /// What this misses, a later batch reports.
    pub(crate) fn take_unreported_drops(&self) -> u64 {
        let (dropped, reported) = (self.dropped.load(Relaxed), self.reported.load(Relaxed));
        if dropped > reported {
            self.reported.store(dropped, Relaxed);
        }
        dropped - reported
    }
}

impl Shared {
    pub(crate) fn count_drop(&self) {
        self.counters.dropped.fetch_add(1, Relaxed);
    }

    /// Turns `totals` into how much each has grown since they were last published under `label`.
    /// What goes `to_noop`, the recorder that discards it, is tracked apart from the rest.
    #[cfg(feature = "metrics")]
    pub(crate) fn subtract_published(&self, label: &str, to_noop: bool, totals: &mut [u64]) {
        let mut published = self.counters.published.lock();
        let published = published.entry((label.to_owned(), to_noop)).or_default();
        published.resize(totals.len(), 0);
        for (total, published) in totals.iter_mut().zip(published) {
            *total = total.saturating_sub(*published);
            *published += *total;
        }
    }

    pub(crate) fn metrics(&self) -> Metrics {
        let mut state = self.lock();
        let (gauges, totals) = (state.capacity.gauges(), state.progress.totals());
        let limits = state.capacity.limits();
        let (capacity, records) = (limits.queue().count, gauges.records);
        let bytes = records.bytes.saturating_add(gauges.held_bytes);
        Metrics {
            total_capacity: saturating_usize(capacity),
            remaining_capacity: saturating_usize(capacity.saturating_sub(records.count)),
            max_queue_size_in_bytes: limits.queue_bytes().map_or(0, saturating_usize),
            current_queue_size_in_bytes: saturating_usize(bytes),
            held_bytes: saturating_usize(gauges.held_bytes),
            peak_queue_size: saturating_usize(gauges.peak.count),
            peak_queue_size_in_bytes: saturating_usize(gauges.peak.bytes),
            enqueued_records: state.progress.taken() + records.count,
            dequeued_records: totals.dequeued,
            delivered_records: totals.delivered,
            rejected_records: totals.rejected,
            dropped_records: self.counters.dropped.load(Relaxed),
            batches: totals.batches,
            blocked_producers: gauges.blocked_producers,
            blocked_time: gauges.blocked_time,
            closed: state.capacity.is_closed(),
            failed: state.progress.failure().is_some(),
            cut_short: totals.cut_short,
        }
    }
}
