//! Consumers take turns, one per batch, which keeps each batch a contiguous piece of the stream.
//! Nobody sleeps, drops a record or runs a sizer while holding the turn.

use crate::age::Age;
use crate::assembly::Assembly;
use crate::signal::{Fenced, Signal};
use crate::sync::Mutex;
use crate::wait::{Deadline, Step};

/// What one consumer leaves for the next.
pub(crate) struct Turn<T> {
    pub(crate) assembly: Assembly<T>,
    pub(crate) age: Age,
    /// How many dropped records batches have reported.
    pub(crate) drops_reported: u64,
}

pub(crate) struct Turns<T> {
    turn: Mutex<Turn<T>>,
    free: Signal,
}

impl<T> Turns<T> {
    pub(crate) fn new() -> Self {
        let turn = Turn {
            assembly: Assembly::new(),
            age: Age::new(),
            drops_reported: 0,
        };
        Self {
            turn: Mutex::new(turn),
            free: Signal::default(),
        }
    }

    /// Makes an attempt with the turn, or says to wait for it.
    pub(crate) fn take<'q, R>(
        &'q self,
        attempt: impl FnOnce(&mut Turn<T>) -> Step<'q, R>,
    ) -> Step<'q, R> {
        // Never `lock`, which would block a task's thread. The wait has no deadline: the holder
        // is busy, and only with the turn can a poll that is out of time take what there is.
        let Some(mut turn) = self.turn.try_lock() else {
            return Step::Wait(&self.free, Deadline::Never);
        };
        let step = attempt(&mut turn);
        drop(turn);
        // For those that found the turn taken.
        self.free.notify(Fenced::new());
        step
    }
}
