//! Everything that the protocol asks of the machine: atomics, locks, the ring, the parker and
//! the clock. `loom-tests` swaps this one module for stand-ins and compiles the rest unchanged.

use std::sync::MutexGuard;
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
pub(crate) use std::thread::yield_now;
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
pub(crate) use parker::Parker;

/// How often a waiting thread yields before it sleeps.
pub(crate) const YIELDS: u32 = 4;

/// How many times room may come and go before a waiting producer counts as starving.
pub(crate) const PATIENCE: u32 = 4;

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

/// Lets the winner of a race run on for a moment, without giving up the thread.
#[inline]
pub(crate) fn pause(losses: u32) {
    for _ in 0..1u32 << losses.min(6) {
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
