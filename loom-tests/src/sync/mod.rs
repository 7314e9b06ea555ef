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

pub(crate) fn fence_after_push() {
    fence(Ordering::SeqCst);
}

/// loom's own yield would force another thread to run, which the kernel does not promise.
pub(crate) fn yield_now() {}

pub(crate) fn pause(_losses: u32) {}
