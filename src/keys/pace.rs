//! How often a sleeping consumer is woken to sort.
//!
//! Among many keys, some key is nearly always one short of a batch. Each record could then fill
//! one, and would wake a consumer. So while records keep coming and sorts keep finding no batch,
//! consumers look by the clock instead.

use std::time::Duration;

use crate::sys::Instant;
use crate::wait::Deadline;

/// A full batch can wait this long for a sleeping consumer.
const PERIOD: Duration = Duration::from_millis(1);

/// Pacing begins after this many sorts *in vain*: a key might have been full, and none was.
const SORTS_IN_VAIN: u32 = 64;

#[derive(Default)]
pub(super) struct Pace {
    in_vain: u32,
    /// A period after the last sort that has found records.
    next_look: Option<Deadline>,
}

impl Pace {
    /// Notes a sort, and returns when the next one is, if that goes by the clock.
    pub(super) fn after_sort(
        &mut self,
        now: Instant,
        has_popped: bool,
        is_in_vain: bool,
    ) -> Option<Deadline> {
        if has_popped {
            self.in_vain = self.in_vain.saturating_add(u32::from(is_in_vain));
            self.next_look = Some(Deadline::after(now, PERIOD));
        } else if self.next_look.is_some_and(|look| look.is_due_at(now)) {
            *self = Self::default();
        }
        self.next_look.filter(|_| self.in_vain >= SORTS_IN_VAIN)
    }
}
