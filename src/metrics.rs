//! Gauges and totals. They are worked out from the ledger and the book when someone asks, so an
//! enqueue pays nothing for them.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::load::saturating_usize;
use crate::state::State;
use crate::sync::{Instant, Ordering::Relaxed};

/// A snapshot of a queue. The first four fields are Debezium's gauges.
///
/// In the byte figures, one record counts for at most 128 GiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metrics {
    /// The most records that the queue holds.
    pub total_capacity: usize,
    /// How many more it has slots for.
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
    /// acknowledged queue, and otherwise handed out. It never passes an abandoned batch.
    pub delivered_records: u64,
    /// All records that `enqueue_or_drop` has dropped.
    pub dropped_records: u64,
    /// All batches handed out, but for empty ones.
    pub batches: u64,
    /// The producers that are waiting for room.
    pub blocked_producers: usize,
    /// The time that producers have waited for room, summed over all of them, up to now.
    pub blocked_time: Duration,
    /// Whether the queue is closed.
    pub closed: bool,
}

impl Metrics {
    pub(crate) fn of(state: &State) -> Self {
        let now = Instant::now();
        let mut line = state.line.lock();
        let (blocked_time, blocked_producers) = (line.waited(now), line.waiting as usize);
        drop(line);

        let limit = state.settings.queue;
        let mut book = state.book.lock();
        let reading = state.ledger.read();
        book.note_peak(reading);
        let level = book.level(reading);
        Self {
            total_capacity: saturating_usize(limit.count),
            remaining_capacity: saturating_usize(limit.count - level.count),
            max_queue_size_in_bytes: saturating_usize(if limit.has_bytes() {
                limit.bytes
            } else {
                0
            }),
            current_queue_size_in_bytes: saturating_usize(level.bytes),
            held_bytes: saturating_usize(book.held),
            peak_queue_size: saturating_usize(book.peak.count),
            peak_queue_size_in_bytes: saturating_usize(book.peak.bytes),
            enqueued_records: book.end(reading),
            dequeued_records: book.delivery.taken - book.discarded,
            delivered_records: book.delivery.prefix(),
            // Relaxed: a count, which guards no data.
            dropped_records: state.dropped.load(Relaxed),
            batches: book.batches,
            blocked_producers,
            blocked_time,
            closed: reading.closed,
        }
    }
}

/// Reads a queue's metrics. It keeps neither the queue open nor its records alive.
#[derive(Clone)]
pub struct Monitor {
    state: Arc<State>,
}

impl Monitor {
    pub(crate) fn new(state: &Arc<State>) -> Self {
        let state = Arc::clone(state);
        Self { state }
    }

    /// The gauges and totals as they are now, or as they ended.
    ///
    /// ```
    /// # let (producer, consumer) = change_event_queue::Builder::new().build().unwrap();
    /// let monitor = consumer.monitor();
    /// producer.enqueue(1).unwrap();
    /// drop((producer, consumer));
    /// assert_eq!(monitor.metrics().enqueued_records, 1);
    /// ```
    pub fn metrics(&self) -> Metrics {
        Metrics::of(&self.state)
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Monitor").field(&self.metrics()).finish()
    }
}
