//! When a batch is due, and waking consumers for it.

use std::time::Duration;

use crate::amount::Amount;
use crate::state::linger::{LingerClock, Observation};
use crate::state::locked::State;
use crate::state::settings::Settings;
use crate::sys::Instant;
use crate::wait::{Deadline, Runtime};

pub(crate) struct Readiness {
    poll_interval: Duration,
    dispatch_interval: Option<Duration>,
    runtime: Runtime,
    /// A producer has found no room since the last batch left.
    refused: bool,
    /// The records before this position are due, because of a flush, a cut or a tick.
    due_until: u64,
    /// A consumer is popping.
    turn_taken: bool,
    linger: LingerClock,
    /// The queue is empty and the budget too, so the next record will be timed as it arrives.
    watching: bool,
}

impl Readiness {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            poll_interval: settings.poll_interval,
            dispatch_interval: settings.dispatch_interval,
            runtime: settings.runtime,
            refused: false,
            due_until: 0,
            turn_taken: false,
            linger: LingerClock::new(settings.runtime.now()),
            watching: false,
        }
    }

    pub(crate) fn was_refused(&self) -> bool {
        self.refused
    }

    pub(crate) fn set_refused(&mut self, refused: bool) {
        self.refused = refused;
    }

    pub(crate) fn is_turn_taken(&self) -> bool {
        self.turn_taken
    }

    pub(crate) fn take_turn(&mut self) {
        debug_assert!(!self.turn_taken);
        self.turn_taken = true;
    }

    /// Ends the turn of a consumer that has popped the records before position `taken`.
    pub(crate) fn end_turn(&mut self, taken: u64, observation: Option<Observation>) {
        self.turn_taken = false;
        self.linger.advance(taken, observation);
    }

    pub(crate) fn needs_observation(&self) -> bool {
        self.linger.needs_observation()
    }

    /// Notes that no record is waiting for a timer, as of `now`.
    pub(crate) fn restart_linger(&mut self, now: Instant) {
        self.linger.restart(now);
    }

    /// When the queued records become due by time alone, for a call that ends at `deadline`.
    /// `next_batch` has no deadline.
    pub(crate) fn timer(&mut self, deadline: Option<Deadline>, now: Instant) -> Deadline {
        match (self.dispatch_interval, deadline) {
            (Some(period), _) => self.linger.next_tick(period, now),
            (None, Some(deadline)) => deadline,
            (None, None) => self.linger.expiry(self.poll_interval, now),
        }
    }
}

impl State {
    /// The position after the last record in the ring.
    pub(crate) fn end(&self) -> u64 {
        self.progress.taken() + self.capacity.queued().count
    }

    /// The queued amount at which a batch is due for no other reason.
    pub(crate) fn due_at(&self) -> Amount {
        let limits = self.capacity.limits();
        match self.readiness.dispatch_interval {
            Some(_) => limits.queue(),
            None => limits.batch(),
        }
    }

    /// Whether any record that there is, or that comes, is due at once.
    pub(crate) fn is_urgent(&self) -> bool {
        self.capacity.is_closed()
            || self.capacity.has_waiters()
            || self.readiness.refused
            || self.progress.taken() < self.readiness.due_until
    }

    /// Whether queued records are due, apart from timers.
    pub(crate) fn is_due(&self) -> bool {
        self.capacity.has_records()
            && (self.is_urgent() || self.capacity.queued().reaches(self.due_at()))
    }

    /// Makes all records due, and returns the position after them. Recall the leases first.
    pub(crate) fn force_due(&mut self) -> u64 {
        debug_assert!(!self.capacity.has_leases());
        self.readiness.due_until = self.end();
        self.end()
    }

    /// Whether polls return an error from now on.
    pub(crate) fn has_ended(&self) -> bool {
        let exhausted = self.capacity.is_closed()
            && !self.capacity.has_records()
            && !self.handles.batch_may_return();
        self.progress.has_ended(exhausted)
    }

    /// What a consumer learns of the records' age by looking at `time`. While lanes hold records,
    /// it learns nothing, because those are older and yet have no position.
    pub(crate) fn observe(&self, time: Instant) -> Option<Observation> {
        let end = self.end();
        (!self.capacity.has_leases()).then_some(Observation { end, time })
    }

    /// Wakes the consumers that have something to do. Returns how much can be admitted before
    /// another one has.
    #[inline]
    pub(crate) fn wake_consumers(&mut self) -> Amount {
        let has_records = self.capacity.has_records();
        if std::mem::take(&mut self.readiness.watching) && has_records {
            let now = self.readiness.runtime.now();
            self.readiness.linger.restart(now);
        }
        // The consumer with the turn settles the state again when it is done.
        if self.consumers.is_empty() || self.readiness.turn_taken {
            return Amount::UNLIMITED;
        }
        self.consumers.wake_for_turn(&mut self.wakeups);
        if self.has_ended() {
            self.consumers.wake_all(&mut self.wakeups);
            return Amount::UNLIMITED;
        }
        if self.is_due() || self.progress.has_returned() {
            self.consumers.wake_for_batch(&mut self.wakeups);
            return Amount::UNLIMITED;
        }
        if has_records {
            self.consumers.wake_for_timer(&mut self.wakeups);
        } else if self.consumers.any_lingers() || self.is_urgent() {
            self.readiness.watching = true;
            return Amount::ZERO;
        }
        self.capacity.queued().short_of(self.due_at())
    }
}
