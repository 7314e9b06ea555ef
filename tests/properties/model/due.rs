//! What is due. A queue without keys has one key, which is always free.

use std::collections::BTreeSet;

use super::{Amount, Fate, Handout, Model, Promise};

/// What a poll finds, besides the queue.
#[derive(Clone, Copy)]
pub struct Demand {
    /// Whether a producer is waiting for room.
    pub blocked: bool,
    /// Whether the poll is out of time, and takes what there is.
    pub takes_any: bool,
}

impl Model {
    /// Whether a poll returns a batch.
    pub fn is_due(&self, demand: Demand) -> Promise {
        let returned = Promise::new(self.handouts.iter().any(|h| self.is_due_again(h)), false);
        let keys = self.free_keys().into_iter();
        keys.map(|key| self.is_key_due(key, demand))
            .fold(returned, Promise::max)
    }

    /// Whether it has come back, and waits neither for a time nor for an earlier part of its key.
    pub(super) fn is_due_again(&self, handout: &Handout) -> bool {
        let mut parts = self.parts_of(handout.last().record.key);
        handout.fate == Fate::Returned
            && handout.not_before <= self.now
            && parts.all(|offset| offset >= handout.offset())
    }

    /// The keys that have queued records, and no batch out.
    pub(super) fn free_keys(&self) -> BTreeSet<usize> {
        let mut keys = BTreeSet::from_iter(self.queued.keys().map(|&(key, _)| key));
        keys.retain(|&key| self.parts_of(key).next().is_none());
        keys
    }

    /// Whether a key that is free is due.
    pub(super) fn is_key_due(&self, key: usize, demand: Demand) -> Promise {
        let (dispatch, interval) = (self.settings.dispatch, self.settings.interval);
        let mut heads = self.lists_of(key).map(|list| &list[0]);
        let is_asked_for = self.closed || (demand.takes_any && !dispatch);
        let has_waited = |since| !dispatch && self.now - since >= interval;
        let is_old = heads.any(|head| head.rank < self.hurried || has_waited(head.since));
        let is_full = !dispatch && self.amount_of(key).reaches(self.batch_limit());
        // A record may be timed from before it came.
        let by_itself = Promise::new(is_asked_for || is_old || is_full, has_waited(0));
        let pressure = self.pressure(demand);
        match by_itself < pressure && self.is_largest(key) {
            true => pressure,
            false => by_itself,
        }
    }

    fn pressure(&self, demand: Demand) -> Promise {
        let is_full = self.settings.dispatch && self.level.reaches(self.limit());
        Promise::new(demand.blocked || is_full, false).max(self.refused)
    }

    fn amount_of(&self, key: usize) -> Amount {
        Amount::of(self.lists_of(key).flatten().map(|queued| &queued.record))
    }

    /// Whether no free key is nearer to a full batch.
    fn is_largest(&self, key: usize) -> bool {
        let limit = self.batch_limit();
        let (count, bytes) = (limit.0 as u128, limit.1.min(u64::MAX.into()));
        let fullness = |key| {
            let amount = self.amount_of(key);
            (amount.0 as u128 * bytes).max(amount.1 * count)
        };
        self.free_keys().into_iter().map(fullness).max() == Some(fullness(key))
    }
}
