//! Everything that the protocol asks of the machine: atomics, locks, the ring, the parker and
//! the clock. `loom-tests` swaps this one module for stand-ins and compiles the rest unchanged.

use std::sync::MutexGuard;
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
pub(crate) use std::time::Instant;

pub(crate) use crossbeam_queue::ArrayQueue as Ring;
#[cfg(feature = "async")]
pub(crate) use {
    event_listener::{Event, EventListener},
    futures_timer::Delay,
};

#[cfg_attr(
    all(
        any(target_os = "linux", target_os = "android"),
        not(feature = "portable-parker")
    ),
    path = "futex.rs"
)]
mod parker;
mod yielder;

pub(crate) use self::{parker::Parker, yielder::Yielder};

/// How often a waiting thread yields before it sleeps. Together they take about as long as a sleep
/// and its wake.
pub(crate) const YIELDS: u32 = 32;

/// How many times room may come and go before a waiting producer starves, however fast that is.
pub(crate) const PATIENCE: u32 = 64;

/// From this many records, popping a batch takes long enough to be worth an extra wake.
pub(crate) const LARGE_BATCH: u64 = 512;

/// Orders a push on the ring before the loads that follow it.
///
/// A push claims its slot with a compare-and-swap, and a pop that sees the claim waits for the
/// record. On x86 that instruction is a full fence already, and a second would cost a third of
/// the speed, so there only the compiler has to be held back.
#[inline]
pub(crate) fn fence_after_push() {
    if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
    } else {
        fence(Ordering::SeqCst);
    }
}

/// Pauses after a lost race, for longer with each loss in a row, up to a few microseconds. It never
/// yields, so it suits calls that must not block.
#[cold]
pub(crate) fn back_off(losses: u64) {
    for _ in 0..8 << losses.min(5) {
        std::hint::spin_loop();
    }
}

/// A mutex without poisoning: no caller's code runs under ours, so none is left half-updated.
#[derive(Default)]
pub(crate) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(|poison| poison.into_inner())
    }

    pub(crate) fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(std::sync::TryLockError::Poisoned(poison)) => Some(poison.into_inner()),
            Err(std::sync::TryLockError::WouldBlock) => None,
        }
    }
}

#[allow(unused_imports, reason = "the futex parker has no use for it")]
use std::sync::Condvar;
