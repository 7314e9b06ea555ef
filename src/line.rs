//! The producers that wait for room, and the gate that keeps them from starving.
//!
//! Producers barge: whoever finds room takes it, because a strict order makes convoys. One that
//! has been passed over too often shuts the gate, and is the only one admitted until it is in or
//! gives up. An older waiter takes the gate from a younger, so the oldest always gets its turn.

use std::time::Duration;

use crate::signal::Fenced;
use crate::state::State;
use crate::sync::{self, Instant};
use crate::trace;
use crate::wait::Deadline;

/// After this long, being passed over once is starving. Behind a slow sink, `PATIENCE` alone could
/// take minutes; with a fast one, shutting the gate sooner costs throughput.
const LONG_WAIT: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Line {
    next_number: u64,
    /// The number of the waiter for which the gate is shut.
    gate: Option<u64>,
    pub(crate) waiting: u32,
    /// The time that all producers together had waited at `counted_at`.
    waited: Duration,
    counted_at: Option<Instant>,
}

impl Line {
    /// The time that all producers together have waited, those that still do included.
    pub(crate) fn waited(&mut self, now: Instant) -> Duration {
        let last = self.counted_at.unwrap_or(now);
        let each = now.saturating_duration_since(last);
        self.counted_at = Some(last.max(now));
        self.waited = (self.waited).saturating_add(each.saturating_mul(self.waiting));
        self.waited
    }
}

/// One producer's place in the line, which it leaves when this is dropped.
pub(crate) struct Place<'q> {
    state: &'q State,
    number: u64,
    pub(crate) since: Instant,
    /// The round of `room` in which it was last refused.
    round: u32,
    passed_over: u32,
}

impl<'q> Place<'q> {
    pub(crate) fn join(state: &'q State, round: u32) -> Self {
        trace::blocked();
        let since = Instant::now();
        let mut line = state.line.lock();
        line.waited(since);
        line.waiting += 1;
        line.next_number += 1;
        Self {
            state,
            number: line.next_number,
            since,
            round,
            passed_over: 0,
        }
    }

    /// Notes a refusal. One in a new round means that room came and went.
    pub(crate) fn refused(&mut self, round: u32) {
        if self.round != round {
            self.round = round;
            self.passed_over = self.passed_over.saturating_add(1);
        }
    }

    fn is_starving(&self) -> bool {
        self.passed_over >= sync::PATIENCE
            || (self.passed_over > 0 && Deadline::from(self.since, LONG_WAIT).has_come())
    }

    /// Shuts the gate for this producer if it is starving and no older one has.
    pub(crate) fn claim_gate(&self) -> bool {
        if !self.is_starving() {
            return false;
        }
        let mut line = self.state.line.lock();
        match line.gate {
            Some(holder) if holder < self.number => return false,
            Some(_) => {}
            None => self.state.ledger.shut_gate(),
        }
        line.gate = Some(self.number);
        true
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let now = Instant::now();
        let mut line = self.state.line.lock();
        line.waited(now);
        line.waiting -= 1;
        let held_gate = line.gate.take_if(|holder| *holder == self.number).is_some();
        if held_gate {
            self.state.ledger.open_gate();
        }
        drop(line);
        if held_gate {
            // Those behind the gate may have room already, and then no release would wake them.
            self.state.room.notify(Fenced::new());
        }
        trace::unblocked(now.saturating_duration_since(self.since));
    }
}
