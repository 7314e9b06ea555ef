//! Turns an attempt that never waits into a blocking call. `asynchronous::suspend` turns the
//! same attempts into futures.

use std::time::Duration;

use crate::signal::{Signal, Ticket};
use crate::sync::{self, Instant, Yielder};

/// The outcome of one attempt.
pub(crate) enum Step<'q, R> {
    Done(R),
    /// Try again once the signal is notified or the deadline has come.
    Wait(&'q Signal, Deadline),
}

/// A moment that may never come. The variants are in order of time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Deadline {
    At(Instant),
    Never,
}

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        Self::from(Instant::now(), timeout)
    }

    pub(crate) fn from(start: Instant, timeout: Duration) -> Self {
        start.checked_add(timeout).map_or(Self::Never, Self::At)
    }

    pub(crate) fn instant(self) -> Option<Instant> {
        match self {
            Self::At(instant) => Some(instant),
            Self::Never => None,
        }
    }

    pub(crate) fn has_come(self) -> bool {
        self.instant().is_some_and(|at| at <= Instant::now())
    }
}

/// Repeats `attempt` until it is done, and sleeps in between. Only the attempt decides that time
/// is up, so signals and spurious wakes shorten nothing.
pub(crate) fn block<'q, R>(yielder: &Yielder, mut attempt: impl FnMut() -> Step<'q, R>) -> R {
    let mut yields = 0..sync::YIELDS;
    let mut announced: Option<Ticket<'q>> = None;
    loop {
        let (signal, deadline) = match attempt() {
            Step::Done(result) => return result,
            Step::Wait(signal, deadline) => (signal, deadline),
        };
        match announced.take() {
            // The attempt came after the announcement, so a later change will wake us.
            Some(ticket) if ticket.is_for(signal) => ticket.sleep(deadline.instant()),
            // The other side is often about to act, and a yield costs less than a sleep.
            _ if yields.next().is_some() && yielder.try_yield() => {}
            _ => announced = Some(signal.announce_thread()),
        }
    }
}
