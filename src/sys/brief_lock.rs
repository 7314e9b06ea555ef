//! A lock that nobody waits for.

use std::ops::DerefMut;
use std::panic::{RefUnwindSafe, UnwindSafe};

use try_lock::TryLock;

/// This many tries outlast any holder that is running.
const TRIES: u32 = 256;

/// It guards something that its callers can do without, and orders nothing in the protocol.
pub(crate) struct BriefLock<T>(TryLock<T>);

// None of the host program's code runs under it.
impl<T> UnwindSafe for BriefLock<T> {}
impl<T> RefUnwindSafe for BriefLock<T> {}

impl<T> BriefLock<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(TryLock::new(value))
    }

    /// Returns `None` if the holder seems to have lost its core.
    #[inline]
    pub(crate) fn lock(&self) -> Option<impl DerefMut<Target = T>> {
        (0..TRIES).find_map(|_| {
            let guard = self.0.try_lock();
            if guard.is_none() {
                std::hint::spin_loop();
            }
            guard
        })
    }
}
