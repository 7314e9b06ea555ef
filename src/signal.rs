//! An event count: how threads and tasks sleep until some state changes.
//!
//! No wake is lost, because both sides write, fence, and then read what the other wrote:
//!
//! ```text
//! waiter                     notifier
//!   arm the signal             change the state
//!   fence(SeqCst)              fence(SeqCst)
//!   look at the state again    look at the signal
//! ```
//!
//! One fence comes first. Either the waiter sees the change and does not sleep, or the notifier
//! sees the signal armed, moves it to the next round and wakes all its waiters. A waiter sleeps
//! only while the round is the one that it armed. As every waiter is woken, one that gives up has
//! no wake to pass on.

use crate::sync::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::{self, AtomicU32, Instant, Parker, fence};

/// The low bit of the word. The bits above it count rounds.
const ARMED: u32 = 1;

/// Proof that a change of state has been fenced, without which nobody can notify.
#[derive(Clone, Copy)]
pub(crate) struct Fenced(());

impl Fenced {
    pub(crate) fn new() -> Self {
        // Pairs with the fence in `Signal::announce`.
        fence(SeqCst);
        Self(())
    }

    /// For a change that ends with a push on the ring.
    #[inline]
    pub(crate) fn after_push() -> Self {
        // Pairs with the fence in `Signal::announce`.
        sync::fence_after_push();
        Self(())
    }
}

#[derive(Default)]
pub(crate) struct Signal {
    word: AtomicU32,
    /// Threads that hold a ticket. With none, a notifier makes no system call.
    threads: AtomicU32,
    parker: Parker,
    /// Tasks that hold a ticket. With none, a notifier takes no lock.
    #[cfg(feature = "async")]
    tasks: AtomicU32,
    #[cfg(feature = "async")]
    wakers: sync::Event,
    #[cfg(feature = "async")]
    tasks_woken_at: sync::Mutex<Option<Instant>>,
}

impl Signal {
    /// Wakes all waiters. With none, this is one load.
    #[inline]
    pub(crate) fn notify(&self, _: Fenced) {
        // Relaxed: the fence orders it.
        let word = self.word.load(Relaxed);
        if word & ARMED != 0 {
            self.wake(word);
        }
    }

    #[cold]
    fn wake(&self, armed: u32) {
        // Adding one disarms the signal and starts the next round. Whoever wins does the waking.
        // Acquire: pairs with `arm`, so that the counts below include this round's waiters.
        let next = armed.wrapping_add(1);
        let swap = self.word.compare_exchange(armed, next, Acquire, Relaxed);
        if swap.is_err() {
            return;
        }
        if self.threads.load(Relaxed) != 0 {
            self.parker.wake_all(&self.word);
        }
        #[cfg(feature = "async")]
        if self.tasks.load(Relaxed) != 0 {
            *self.tasks_woken_at.lock() = Some(Instant::now());
            self.wakers.notify(usize::MAX);
        }
    }

    /// When this last woke tasks. Unlike a thread, a task may not run until long after.
    pub(crate) fn tasks_woken_at(&self) -> Option<Instant> {
        #[cfg(feature = "async")]
        return *self.tasks_woken_at.lock();
        #[cfg(not(feature = "async"))]
        None
    }

    /// Arms the signal, and returns a number that stays the same until it is next notified.
    pub(crate) fn arm(&self) -> u32 {
        // Release: pairs with `wake`.
        self.word.fetch_or(ARMED, Release) | ARMED
    }

    /// Whether anybody has armed the signal since it was last notified.
    pub(crate) fn is_armed(&self) -> bool {
        // Relaxed: this is state like any other, and whoever arms for its sake notifies.
        self.word.load(Relaxed) & ARMED != 0
    }

    /// Announces a thread. It must look at the state again before it sleeps.
    pub(crate) fn announce_thread(&self) -> Ticket<'_> {
        self.announce(&self.threads)
    }

    /// Announces a task. It must look at the state again before it awaits the listener.
    #[cfg(feature = "async")]
    pub(crate) fn announce_task(&self) -> (Ticket<'_>, sync::EventListener) {
        // Listen first, so that the notifier who sees the signal armed finds the listener.
        let listener = self.wakers.listen();
        (self.announce(&self.tasks), listener)
    }

    fn announce<'s>(&'s self, waiters: &'s AtomicU32) -> Ticket<'s> {
        // Relaxed: `arm` publishes it.
        waiters.fetch_add(1, Relaxed);
        let round = self.arm();
        // Pairs with the fence in `Fenced`.
        fence(SeqCst);
        Ticket {
            signal: self,
            waiters,
            round,
        }
    }
}

/// The right to sleep through one round of a signal.
pub(crate) struct Ticket<'s> {
    signal: &'s Signal,
    waiters: &'s AtomicU32,
    round: u32,
}

impl Ticket<'_> {
    pub(crate) fn is_for(&self, signal: &Signal) -> bool {
        std::ptr::eq(self.signal, signal)
    }

    /// Sleeps until the round ends or `until` comes. May return for no reason.
    pub(crate) fn sleep(self, until: Option<Instant>) {
        let Signal { word, parker, .. } = self.signal;
        parker.sleep(word, self.round, until);
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        // Relaxed: a notifier that misses this only wakes nobody.
        self.waiters.fetch_sub(1, Relaxed);
    }
}
