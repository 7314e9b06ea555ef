//! Stages, where lanes keep their records, and recalling what is in them.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::lease::{Leases, Recall};
use crate::capacity::Semaphore;
use crate::list::{Key, List};
use crate::storage::{Chunk, Store};
use crate::sys::{Mutex, TryLock};

pub(super) type Stage<T> = Arc<CachePadded<TryLock<Option<Staged<T>>>>>;

pub(super) struct Staged<T> {
    pub(super) chunk: Box<Chunk<T>>,
    /// Its places in `Leases` and in `Stages`.
    pub(super) lease: Key,
    pub(super) stage: Key,
}

/// The stages that hold records. This is locked only under the queue's lock, and is apart from the
/// state because that does not know the records' type.
pub(crate) struct Stages<T>(pub(super) Mutex<List<Stage<T>>>);

impl<T> Default for Stages<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

/// The parts of a queue that lanes use, while it is locked.
pub(crate) struct Lanes<'q, T> {
    pub(crate) stages: &'q Stages<T>,
    pub(crate) store: &'q Store<T>,
    pub(crate) leases: &'q mut Leases,
    pub(crate) capacity: &'q mut Semaphore,
}

impl<T> Lanes<'_, T> {
    /// Ends the lease, and pushes the records.
    pub(super) fn hand_in(&mut self, mut staged: Staged<T>) {
        let used = self.leases.end(staged.lease, self.capacity);
        staged.chunk.set_weight(used.bytes);
        self.store.push_chunk(staged.chunk);
    }

    /// Hands in for all lanes but those that are in the middle of a call, which hand in with their
    /// next record. If there are such, keep the `Recall`, and try again.
    pub(crate) fn recall(&mut self) -> Option<Recall> {
        self.leases.revoke_all();
        self.stages.0.lock().retain(|stage| {
            let Some(mut stage) = stage.try_lock() else {
                return true;
            };
            if let Some(staged) = stage.take() {
                self.hand_in(staged);
            }
            false
        });
        // A record from the budget may be ahead of these chunks in the ring. It has to be counted,
        // or the count would end short of their last record.
        self.capacity.catch_up();
        let is_waiting = self.capacity.has_leases();
        is_waiting.then(|| self.leases.begin_recall())
    }

    /// Gives back the memory of the lists, for a lane that is dropped.
    pub(crate) fn trim(&mut self) {
        self.stages.0.lock().trim();
        self.leases.trim();
    }
}
