//! Blocking that loom can see: if every thread sleeps here, it reports a deadlock.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use loom::thread::{self, Thread};

/// One sleep of one thread.
pub(super) struct Nap {
    thread: Thread,
    asleep: AtomicBool,
    woken: AtomicBool,
    woken_by_itself: AtomicBool,
}

impl Nap {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self {
            thread: thread::current(),
            asleep: AtomicBool::new(false),
            woken: AtomicBool::new(false),
            woken_by_itself: AtomicBool::new(false),
        })
    }

    pub(super) fn has_woken_itself(&self) -> bool {
        self.woken_by_itself.load(Relaxed)
    }

    pub(super) fn take(&self) {
        if !self.woken.load(Relaxed) {
            self.asleep.store(true, Relaxed);
            thread::park();
        }
    }
}

impl Wake for Nap {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Relaxed);
        // Only a thread in this very nap: a stale wake must not end a later sleep and hide a lost one.
        if self.asleep.swap(false, Relaxed) && !std::thread::panicking() {
            self.thread.unpark();
        }
    }

    /// Only a future that asks to be polled again wakes by reference. Notifiers are used up.
    fn wake_by_ref(self: &Arc<Self>) {
        self.woken_by_itself.store(true, Relaxed);
        Arc::clone(self).wake();
    }
}

#[derive(Default)]
pub(super) struct Sleepers(Mutex<Vec<Waker>>);

impl Sleepers {
    pub(super) fn add(&self) -> Arc<Nap> {
        let nap = Nap::new();
        self.0.lock().unwrap().push(Arc::clone(&nap).into());
        nap
    }

    pub(super) fn wake_all(&self) {
        let sleepers = std::mem::take(&mut *self.0.lock().unwrap());
        sleepers.into_iter().for_each(Waker::wake);
    }
}
