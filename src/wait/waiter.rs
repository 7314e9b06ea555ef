//! What an attempt knows of its caller, and what it answers.

use std::sync::Arc;
use std::task::Waker;

use super::clock::Deadline;
use super::signal::Signal;

/// The outcome of one attempt.
pub(crate) enum Step<R> {
    Done(R),
    /// The attempt has left a notifier. Try again after the notification or the deadline.
    Wait(Deadline),
    /// The attempt needs a step of another producer, which wakes nobody. Let others run, and try
    /// again.
    Retry,
}

/// The thread or task that makes an attempt.
pub(crate) enum Waiter {
    /// An attempt that waits leaves the signal here that the thread is to sleep on.
    Thread(Option<Arc<Signal>>),
    /// An attempt that waits takes the waker.
    Task(Option<Waker>),
}

impl Waiter {
    pub(crate) fn is_thread(&self) -> bool {
        matches!(self, Self::Thread(_))
    }
}

/// Wakes one waiter, once.
pub(crate) enum Notifier {
    Thread(Arc<Signal>),
    Task(Waker),
}

impl Notifier {
    pub(super) fn notify(self) {
        match self {
            Self::Thread(signal) => signal.notify(),
            Self::Task(waker) => waker.wake(),
        }
    }
}
