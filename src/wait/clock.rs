//! Deadlines, and the clocks that they are read from.

use std::time::Duration;

use crate::sys::Instant;

/// A timeout that never comes.
pub(crate) const FOREVER: Duration = Duration::MAX;

/// Whose clock and timers a call uses. Calls that block always use the standard ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runtime {
    Standard,
    /// tokio's, wherever a tokio runtime is current.
    #[cfg(feature = "tokio")]
    Tokio,
}

impl Runtime {
    #[inline]
    pub(crate) fn now(self) -> Instant {
        #[cfg(feature = "tokio")]
        if self.is_on_tokio() {
            return tokio::time::Instant::now().into_std();
        }
        Instant::now()
    }

    /// tokio's timers panic outside a runtime, and its clock may panic while a thread ends.
    #[cfg(feature = "tokio")]
    pub(super) fn is_on_tokio(self) -> bool {
        self == Self::Tokio && tokio::runtime::Handle::try_current().is_ok()
    }

    #[inline]
    pub(crate) fn deadline(self, timeout: Duration) -> Deadline {
        match timeout {
            Duration::ZERO => Deadline::Passed,
            FOREVER => Deadline::Never,
            _ => Deadline::after(self.now(), timeout),
        }
    }

    #[inline]
    pub(crate) fn has_passed(self, deadline: Deadline) -> bool {
        match deadline {
            Deadline::Passed => true,
            Deadline::At(at) => at <= self.now(),
            Deadline::Never => false,
        }
    }
}

/// A moment that may never come. The variants are in order of time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    /// That of a call that does not wait, and so reads no clock.
    Passed,
    At(Instant),
    Never,
}

impl Deadline {
    pub(crate) fn after(start: Instant, timeout: Duration) -> Self {
        start.checked_add(timeout).map_or(Self::Never, Self::At)
    }

    pub(crate) fn is_due_at(self, now: Instant) -> bool {
        self <= Self::At(now)
    }

    #[inline]
    pub(crate) fn instant(self) -> Option<Instant> {
        match self {
            Self::At(instant) => Some(instant),
            Self::Passed => Some(Instant::now()),
            Self::Never => None,
        }
    }
}
