//! A flag that threads can sleep on until it is set.

use super::clock::Deadline;
use crate::sys::Ordering::Relaxed;
use crate::sys::{AtomicU32, Parker};

const IDLE: u32 = 0;
const ASLEEP: u32 = 1;
const NOTIFIED: u32 = 2;

/// All accesses are relaxed. The signal publishes no data, because a thread that wakes takes a
/// lock to see what has changed.
#[derive(Default)]
pub(crate) struct Signal {
    state: AtomicU32,
    parker: Parker,
}

impl Signal {
    /// Sets the flag. This makes a system call only if a thread has gone to sleep.
    pub(super) fn notify(&self) {
        if self.state.swap(NOTIFIED, Relaxed) == ASLEEP {
            self.parker.wake_all(&self.state);
        }
    }

    pub(super) fn is_notified(&self) -> bool {
        self.state.load(Relaxed) == NOTIFIED
    }

    /// Sleeps until the flag is set or the deadline comes. It may return for no reason.
    #[inline]
    pub(crate) fn sleep(&self, deadline: Deadline) {
        if self.state.compare_exchange(IDLE, ASLEEP, Relaxed, Relaxed) != Err(NOTIFIED) {
            self.parker.sleep(&self.state, ASLEEP, deadline.instant());
        }
    }
}
