//! Stand-ins for the library's `sync` module.
//!
//! loom runs all threads of a model on one real thread, and switches only at its own operations.
//! So a stand-in keeps its data in plain `std` types, and shows loom one atomic operation for each
//! step that another thread could race with.

mod atomic;
mod clock;
mod event;
mod futex;
mod lock;
pub mod model;
#[path = "../../../src/sync/parker.rs"]
mod portable;
mod ring;
mod sleepers;

pub(crate) use loom::sync::atomic::{Ordering, fence};

pub(crate) use self::atomic::{AtomicU32, AtomicU64};
pub(crate) use self::clock::{Delay, Instant};
pub(crate) use self::event::{Event, EventListener};
pub(crate) use self::futex::Parker;
pub(crate) use self::lock::{Condvar, Mutex};
pub(crate) use self::ring::Ring;

/// Yields only repeat an attempt, so the models go straight to sleep.
pub(crate) const YIELDS: u32 = 0;

/// As low as it can be, so that small models reach the gate.
pub(crate) const PATIENCE: u32 = 1;

/// As low as it can be, so that small models assemble batches early.
pub(crate) const LARGE_BATCH: u64 = 2;

pub(crate) fn fence_after_push() {
    fence(Ordering::SeqCst);
}

/// loom's own hint would force another thread to run, which a processor does not promise.
pub(crate) fn back_off(_losses: u64) {}

pub(crate) struct Yielder;

impl Yielder {
    pub(crate) fn new() -> Self {
        Self
    }

    pub(crate) fn count_batch(&self) {}

    pub(crate) fn give_way(&self, _queued: impl Fn() -> u64) {}

    pub(crate) fn try_yield(&self) -> bool {
        unreachable!("a waiter yields at most `YIELDS` times")
    }
}
