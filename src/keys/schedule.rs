//! The buffers of all keys, and the free ones in order: by age, and by how full they are.
//!
//! Adding a record takes constant time, and taking a batch logarithmic time in the number of keys.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::buffer::Buffer;
use super::pile::{Note, Stamp, Taken};
use crate::amount::Amount;
use crate::list::{Key, List};

/// How full a buffer was, and its oldest position then. Of two equally full, the older is greater.
type Rank = (u128, Reverse<u64>, Key);

pub(super) struct Schedule<T> {
    buffers: List<Buffer<T>>,
    /// How many of them are idle.
    idle: usize,
    /// The limits of a batch.
    limit: Amount,
    /// The free keys that have records, by their oldest position; and those with a full batch.
    by_age: BTreeMap<u64, Key>,
    full: BTreeMap<u64, Key>,
    /// It has the current rank of each key in `by_age` that is not in `grown`, among stale ones.
    ranks: BinaryHeap<Rank>,
    grown: Vec<Key>,
}

impl<T> Default for Schedule<T> {
    fn default() -> Self {
        Self {
            buffers: List::default(),
            idle: 0,
            limit: Amount::UNLIMITED,
            by_age: BTreeMap::new(),
            full: BTreeMap::new(),
            ranks: BinaryHeap::new(),
            grown: Vec::new(),
        }
    }
}

impl<T> Schedule<T> {
    pub(super) fn new_buffer(&mut self) -> Key {
        self.idle += 1;
        self.buffers.push_back(Buffer::default())
    }

    pub(super) fn buffer(&self, key: Key) -> &Buffer<T> {
        &self.buffers[key]
    }

    #[inline(always)]
    pub(super) fn add(&mut self, key: Key, record: T, note: Note, stamp: Stamp) {
        let buffer = &mut self.buffers[key];
        if buffer.takes_quietly(note.size, stamp.epoch) {
            buffer.push_quietly(record, note);
        } else {
            self.add_and_list(key, record, note, stamp);
        }
    }

    #[inline(never)]
    fn add_and_list(&mut self, key: Key, record: T, note: Note, stamp: Stamp) {
        let buffer = &mut self.buffers[key];
        let was_idle = buffer.is_idle();
        let was_full = buffer.amount().reaches(self.limit);
        if !buffer.set_grown(true) {
            self.grown.push(key);
        }
        buffer.push(record, note, stamp, self.limit);
        self.idle -= usize::from(was_idle);
        if was_idle || was_full != buffer.amount().reaches(self.limit) {
            self.list(key);
        }
    }

    /// Puts a key where it belongs, if it is free and has records.
    fn list(&mut self, key: Key) {
        let buffer = &mut self.buffers[key];
        let Some(oldest) = buffer.offer() else {
            return;
        };
        self.by_age.insert(oldest, key);
        if buffer.amount().reaches(self.limit) {
            self.full.insert(oldest, key);
        }
        if !buffer.set_grown(true) {
            self.grown.push(key);
        }
    }

    /// Frees a key whose batch is settled.
    pub(super) fn free(&mut self, key: Key) {
        self.buffers[key].is_out = false;
        self.idle += usize::from(self.buffers[key].is_idle());
        self.list(key);
    }

    pub(super) fn set_limit(&mut self, limit: Amount) {
        if std::mem::replace(&mut self.limit, limit) != limit {
            self.buffers.values_mut().for_each(Buffer::end_quiet);
            self.full.clear();
            for key in std::mem::take(&mut self.by_age).into_values() {
                self.list(key);
            }
        }
    }

    pub(super) fn oldest(&self) -> Option<Key> {
        self.by_age.values().next().copied()
    }

    pub(super) fn oldest_full(&self) -> Option<Key> {
        self.full.values().next().copied()
    }

    /// The free key that comes nearest to a full batch, or goes furthest beyond one.
    pub(super) fn largest(&mut self) -> Option<Key> {
        self.update_ranks();
        while let Some(&top) = self.ranks.peek() {
            if rank(&self.buffers, top.2, self.limit) == Some(top) {
                return Some(top.2);
            }
            self.ranks.pop();
        }
        None
    }

    /// The least that has to be sorted before a free key can have a full batch.
    pub(super) fn short_of_full(&mut self) -> Amount {
        let largest = self.largest().map(|key| self.buffers[key].amount());
        let fullness = largest.map_or(0, |amount| fullness(amount, self.limit));
        let part = |other: u64| u64::try_from(fullness / u128::from(other)).unwrap_or(u64::MAX);
        let most = Amount::new(part(self.limit.bytes), part(self.limit.count));
        (self.limit - most).max(Amount::new(1, 1))
    }

    fn update_ranks(&mut self) {
        for key in self.grown.drain(..) {
            self.buffers[key].set_grown(false);
            self.ranks.extend(rank(&self.buffers, key, self.limit));
        }
        if self.ranks.len() > 4 * self.by_age.len() {
            self.rebuild_ranks();
        }
    }

    fn rebuild_ranks(&mut self) {
        let keys = self.by_age.values();
        let ranks = keys.filter_map(|&key| rank(&self.buffers, key, self.limit));
        self.ranks = ranks.collect();
    }

    /// Takes a batch from a free key that has records. The key is then out.
    pub(super) fn take_batch(&mut self, key: Key) -> Taken<T> {
        let buffer = &mut self.buffers[key];
        buffer.is_out = true;
        let taken = buffer.take_batch(self.limit);
        self.by_age.remove(&taken.contents.positions.first());
        self.full.remove(&taken.contents.positions.first());
        taken
    }

    /// Whether most buffers are idle. Removing them only then makes that amortized O(1).
    pub(super) fn is_mostly_idle(&self) -> bool {
        2 * self.idle > self.buffers.len()
    }

    pub(super) fn remove_idle(&mut self) {
        self.update_ranks();
        self.rebuild_ranks();
        self.grown = Vec::new();
        self.buffers.retain(|buffer| !buffer.is_idle());
        self.buffers.trim();
        self.idle = 0;
    }

    pub(super) fn notes_mut(&mut self) -> impl Iterator<Item = &mut Note> {
        self.buffers.values_mut().flat_map(Buffer::notes_mut)
    }

    pub(super) fn take_all(&mut self) -> Vec<(T, Note)> {
        let mut all = Vec::new();
        self.by_age.clear();
        self.full.clear();
        self.idle = 0;
        for buffer in self.buffers.values_mut() {
            all.extend(buffer.take_all());
            self.idle += usize::from(buffer.is_idle());
        }
        all
    }
}

/// The larger of the two parts of `limit` that `amount` fills, times both limits.
fn fullness(amount: Amount, limit: Amount) -> u128 {
    let times = |one: u64, other: u64| u128::from(one) * u128::from(other);
    times(amount.count, limit.bytes).max(times(amount.bytes, limit.count))
}

fn rank<T>(buffers: &List<Buffer<T>>, key: Key, limit: Amount) -> Option<Rank> {
    let oldest = buffers[key].offer()?;
    Some((fullness(buffers[key].amount(), limit), Reverse(oldest), key))
}
