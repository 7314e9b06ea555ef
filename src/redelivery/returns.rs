//! When the batches that have come back are due.

use std::collections::BTreeSet;

use crate::sys::Instant;
use crate::wait::Deadline;

#[derive(Default)]
pub(crate) struct Returns {
    /// The unsettled batches that come back if they are dropped.
    returnable: usize,
    /// The offsets of the batches that can be handed out.
    due: BTreeSet<u64>,
    /// Those that wait for a time, with the earliest first.
    delayed: BTreeSet<(Deadline, u64)>,
}

impl Returns {
    pub(crate) fn are_possible(&self) -> bool {
        self.returnable > 0
    }

    pub(crate) fn expect_one(&mut self) {
        self.returnable += 1;
    }

    pub(crate) fn rule_out_one(&mut self) {
        self.returnable -= 1;
    }

    pub(crate) fn schedule(&mut self, offset: u64, not_before: Deadline) {
        match not_before {
            Deadline::Passed => self.due.insert(offset),
            _ => self.delayed.insert((not_before, offset)),
        };
    }

    /// When the next delay ends.
    #[inline]
    pub(crate) fn alarm(&self) -> Deadline {
        self.delayed.first().map_or(Deadline::Never, |&(at, _)| at)
    }

    /// Makes the batches due whose delay has ended.
    #[inline]
    pub(crate) fn end_delays(&mut self, now: Instant) {
        while self.alarm().is_due_at(now) {
            let ended = self.delayed.pop_first();
            self.due.extend(ended.map(|(_, offset)| offset));
        }
    }

    #[inline]
    pub(crate) fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// The lowest offset that is due.
    pub(crate) fn take_due(&mut self) -> Option<u64> {
        self.due.pop_first()
    }

    pub(crate) fn clear(&mut self) {
        self.due.clear();
        self.delayed.clear();
    }
}
