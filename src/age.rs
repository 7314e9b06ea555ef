//! How long the oldest record has waited, as far as consumers can tell.
//!
//! Producers read no clock, so arrivals have no times. But a consumer that looks at the queue
//! knows that all records beyond its end arrive later. That bounds the age from above: a timer set
//! by it may be early, but is never late.

use std::time::Duration;

use crate::sync::Instant;
use crate::wait::Deadline;

/// Records from position `end` on arrived after `time`.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub(crate) end: u64,
    pub(crate) time: Instant,
}

pub(crate) struct Age {
    /// When the queue was built. Ticks count from here.
    origin: Instant,
    /// No record that is waiting for a timer arrived before this.
    since: Instant,
    /// The sighting that moves `since` on once the records before it have left.
    next: Option<Sighting>,
}

impl Age {
    pub(crate) fn new() -> Self {
        let origin = Instant::now();
        Self {
            origin,
            since: origin,
            next: None,
        }
    }

    /// Starts counting from `now`.
    pub(crate) fn restart(&mut self, now: Instant) {
        self.since = now;
        self.next = None;
    }

    /// Notes that the records before position `taken` have left, after the sighting `latest`.
    pub(crate) fn advance(&mut self, taken: u64, latest: Sighting) {
        if taken >= latest.end {
            return self.restart(latest.time);
        }
        if let Some(passed) = self.next.take_if(|next| taken >= next.end) {
            self.since = passed.time;
        }
        self.next.get_or_insert(latest);
    }

    /// When the oldest record will have waited `interval`.
    pub(crate) fn reaches(&self, interval: Duration) -> Deadline {
        Deadline::from(self.since, interval)
    }

    /// The first tick after the oldest record arrived. `period` must not be zero.
    pub(crate) fn next_tick(&self, period: Duration) -> Deadline {
        let elapsed = self.since.saturating_duration_since(self.origin);
        let into_period = elapsed.as_nanos() % period.as_nanos();
        let into_period = Duration::from_nanos(u64::try_from(into_period).unwrap_or(0));
        self.reaches(period - into_period)
    }
}
