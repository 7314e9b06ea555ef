//! Stages, where lanes keep their records, and recalling what is in them.
//!
//! A stage has a lock that nobody sleeps on. Its lane holds it while it adds a record or warms a
//! new chunk, and any other thread only while it also holds the queue's lock. *Handing in* pushes the
//! staged records through the ring as one chunk, and ends the lease. A lane does that when its
//! lease is used up, and anybody who needs the records or the room does it for the lane.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::list::{Key, List};
use crate::queue::Queue;
use crate::state::locked::{Locked, State};
use crate::storage::Chunk;
use crate::sys::{Backoff, Mutex, TryLock};

pub(crate) type SharedStage<T> = Arc<CachePadded<TryLock<Stage<T>>>>;

pub(crate) struct Stage<T> {
    /// The staged records, and the lease that covers them.
    pub(crate) staged: Option<(Box<Chunk<T>>, Key)>,
    /// Its place among the stages that a recall visits.
    listed: Option<Key>,
}

impl<T> Stage<T> {
    pub(crate) fn new() -> SharedStage<T> {
        let (staged, listed) = (None, None);
        Arc::new(TryLock::new(Self { staged, listed }).into())
    }
}

/// The stages that have had a lease since they were last recalled. An idle lane is not among them.
///
/// This is locked only under the queue's lock. It is apart from the state because it holds records.
pub(crate) struct Stages<T>(Mutex<List<SharedStage<T>>>);

impl<T> Default for Stages<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Stages<T> {
    pub(crate) fn list(&self, shared: &SharedStage<T>, stage: &mut Stage<T>) {
        (stage.listed).get_or_insert_with(|| self.0.lock().push_back(Arc::clone(shared)));
    }

    pub(crate) fn unlist(&self, stage: &mut Stage<T>) {
        if let Some(key) = stage.listed.take() {
            self.0.lock().remove(key);
        }
    }
}

impl<T> Queue<T> {
    pub(crate) fn hand_in(&self, stage: &mut Stage<T>, state: &mut State) {
        if let Some((mut chunk, lease)) = stage.staged.take() {
            chunk.set_weight(state.capacity.end_lease(lease).bytes);
            self.store.push_chunk(chunk);
        }
    }

    /// Hands in all lanes, and returns the state with no lease out.
    ///
    /// If a lane is just adding a record, this waits for it with the state unlocked.
    pub(crate) fn recall<'q>(&'q self, mut state: Locked<'q>) -> Locked<'q> {
        if !state.capacity.has_leases() {
            return state;
        }
        // No new lease starts meanwhile, so this waits for each lane at most once.
        state.capacity.begin_recall();
        let mut backoff = Backoff::default();
        self.hand_in_unlocked_stages(&mut state);
        while state.capacity.has_leases() {
            state.unlock_quietly();
            backoff.snooze();
            state = self.shared.lock();
            self.hand_in_unlocked_stages(&mut state);
        }
        state.capacity.end_recall();
        state
    }

    /// Like `recall`, but a lane that is just adding a record is left to hand in with its next.
    pub(crate) fn try_recall(&self, state: &mut State) {
        if state.capacity.has_leases() {
            state.capacity.begin_recall();
            self.hand_in_unlocked_stages(state);
            state.capacity.end_recall();
        }
    }

    fn hand_in_unlocked_stages(&self, state: &mut State) {
        self.stages.0.lock().retain(|stage| {
            let Some(mut stage) = stage.try_lock() else {
                return true;
            };
            self.hand_in(&mut stage, state);
            stage.listed = None;
            false
        });
        // A record from the budget may be ahead of these chunks in the ring. It has to be counted,
        // or the count would end short of their last record.
        state.capacity.catch_up();
    }
}
