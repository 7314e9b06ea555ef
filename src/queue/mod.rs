//! The protocol: how `capacity`, `storage` and `delivery` work together behind every handle.
//!
//! An enqueue that finds permits in the budget or in its lane's lease is done at once. Everything
//! else happens under one mutex, around the [`State`](crate::state::locked::State). A call changes the state and
//! never decides whom to wake. Instead, releasing the lock *settles* the state: it grants room to
//! producers in line, answers flushes, wakes consumers if a batch is due, and refills the budget.
//!
//! While a consumer sleeps, the budget stops just short of making a batch due. The record that
//! does make it due therefore takes the lock, and no other enqueue has to look for sleepers.
//!
//! | file | has |
//! | --- | --- |
//! | `enqueue`, `offer`, `run`, `lane` | getting in, and waiting for room |
//! | `recall` | collecting what lanes have staged |
//! | `due`, `linger`, `consumers` | when a batch is due, and who is woken for it |
//! | `poll`, `drain` | getting out |
//! | `settle`, `flush`, `marks` | acknowledgement, redelivery, and following them |
//! | `close` | the count of handles, close and failure |
//!
//! # Lock order
//!
//! 1. A watermark's marks.
//! 2. The state.
//! 3. The list of stages and one stage, in either order; or the returned batches; or the tickets; or one
//!    ticket's cell.
//! 4. The buffer cache.
//!
//! A consumer pops with the state unlocked, holding the *turn*: a flag in the state that keeps other
//! consumers from popping. Nobody sleeps with a lock, and none of the host program's code runs
//! under a lock or the turn.

mod drain;
mod enqueue;
pub(crate) mod flush;
pub(crate) mod offer;
mod poll;
mod run;

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub(crate) use self::enqueue::Verdict;
pub(crate) use self::flush::FlushCursor;
pub(crate) use self::offer::{Leftover, Record, TrackedRecord};
pub(crate) use self::poll::Handout;
#[cfg(feature = "async")]
pub(crate) use self::poll::Polled;
pub(crate) use self::run::Run;
use crate::capacity::{Budget, LimitValues};
use crate::delivery::Tickets;
pub(crate) use crate::lanes::lane::LaneState;
use crate::lanes::stage::Stages;
pub(crate) use crate::redelivery::returned::{Claim, Home, Parcel};
pub(crate) use crate::state::locked::Shared;
pub(crate) use crate::state::marks::Marks;
pub use crate::state::metrics::Metrics;
pub(crate) use crate::state::settings::Settings;
use crate::storage::{Sizer, Store};

/// The largest record that is worth keeping in registers, in bytes.
const IN_REGISTERS: usize = 128;

/// All of a queue. Producers and consumers hold this, and other handles only its [`Shared`] part.
pub(crate) struct Queue<T> {
    pub(crate) shared: Arc<Shared>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) tickets: Arc<Tickets>,
    pub(crate) sizer: Box<dyn Sizer<T>>,
    pub(crate) store: Store<T>,
    pub(crate) stages: Stages<T>,
    pub(crate) home: Arc<Home<T>>,
}

impl<T> Queue<T> {
    /// Makes a queue that counts one producer and one consumer.
    ///
    /// This is never inlined. Its frame holds records, which may be too large for the stack just
    /// when `check_ring` is about to refuse them.
    #[inline(never)]
    pub(crate) fn new(
        settings: Settings,
        limits: LimitValues,
        sizer: Box<dyn Sizer<T>>,
    ) -> Arc<Self> {
        let shared = Arc::new(Shared::new(settings, limits));
        let state = shared.lock();
        let (budget, tickets) = (state.capacity.budget(), state.progress.tickets());
        drop(state);
        let store = Store::new(limits.slots());
        Arc::new(Self {
            home: Arc::new(Home::new(store.cache())),
            stages: Stages::default(),
            shared,
            budget,
            tickets,
            sizer,
            store,
        })
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.shared.settings()
    }

    /// Takes no lock while the budget has permits, which a closed queue's never has.
    pub(crate) fn is_closed(&self) -> bool {
        self.budget.count() == 0 && self.shared.lock().capacity.is_closed()
    }

    /// What every async call does first.
    #[cfg(feature = "async")]
    #[inline]
    pub(crate) fn cooperate(&self) -> impl Future<Output = ()> + use<T> {
        crate::wait::cooperate(self.settings().runtime)
    }

    #[inline]
    pub(crate) fn size_of(&self, record: &T) -> usize {
        self.sizer.size(record)
    }

    /// Returns the record with its size.
    ///
    /// The sizer is shown the record in another place. That lets the compiler keep the original in
    /// registers, and write it straight into the queue. Reading it back from memory, just after
    /// its fields were written, stalls the processor for as long as all the rest of a lane's
    /// enqueue takes.
    #[inline]
    pub(crate) fn measure(&self, record: T) -> (T, usize) {
        if size_of::<T>() > IN_REGISTERS {
            let size = self.size_of(&record);
            return (record, size);
        }
        let moved = (record,);
        let size = self.size_of(&moved.0);
        (moved.0, size)
    }
}

// The host program's code never runs while the queue is half updated, so a panic in it leaves the
// queue as it was.
impl<T> UnwindSafe for Queue<T> {}
impl<T> RefUnwindSafe for Queue<T> {}
