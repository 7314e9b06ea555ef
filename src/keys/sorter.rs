//! Sorting records into their keys' buffers, and choosing the key that is due.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use super::buffer::{Item, Taken};
use super::map::KeyMap;
use super::schedule::Schedule;
use super::shared::Summary;
use crate::amount::Amount;
use crate::list::Key;
use crate::storage::BufferCache;
use crate::sys::Instant;

/// What makes a key due, as a consumer has found it under the lock.
pub(crate) struct Demand {
    pub(crate) now: Instant,
    /// The records before this position are due.
    pub(crate) due_until: u64,
    pub(crate) lacks_room: bool,
    /// This is false under a dispatch interval.
    pub(crate) is_full_due: bool,
}

pub(crate) struct Sorter<T> {
    map: Box<dyn KeyMap<T>>,
    schedule: Schedule<T>,
    /// The records that have left the ring, and whose key is not known yet.
    unsorted: VecDeque<Item<T>>,
    /// The position of the last record for which the key's code has panicked.
    panicked_at: Option<u64>,
}

impl<T> Sorter<T> {
    pub(crate) fn new(map: Box<dyn KeyMap<T>>) -> Self {
        Self {
            map,
            schedule: Schedule::default(),
            unsorted: VecDeque::new(),
            panicked_at: None,
        }
    }

    /// Learns what has changed under the lock: which keys are `freed`, and the `limit` of a batch.
    pub(crate) fn catch_up(&mut self, freed: Vec<Key>, limit: Amount) {
        self.schedule.set_limit(limit);
        freed.into_iter().for_each(|key| self.schedule.free(key));
    }

    #[inline]
    pub(crate) fn push(&mut self, item: Item<T>) {
        self.unsorted.push_back(item);
    }

    /// Sorts what has been pushed. A record for which the key's code panics is tried again by the
    /// next call. After a second panic it gets a buffer to itself, or it would stop the queue.
    pub(crate) fn sort(&mut self) -> thread::Result<()> {
        catch_unwind(AssertUnwindSafe(|| self.sort_all())).inspect_err(|_| {
            let position = self.unsorted.front().map(|item| item.position);
            if std::mem::replace(&mut self.panicked_at, position) == position {
                let key = self.schedule.new_buffer();
                self.move_first_to(key);
            }
        })
    }

    fn sort_all(&mut self) {
        while let Some(item) = self.unsorted.front() {
            let mut new_buffer = || self.schedule.new_buffer();
            let key = self.map.buffer_of(&item.record, &mut new_buffer);
            self.move_first_to(key);
        }
        if self.schedule.is_mostly_idle() {
            self.map.retain(&|key| !self.schedule.buffer(key).is_idle());
            self.schedule.remove_idle();
        }
    }

    #[inline]
    fn move_first_to(&mut self, key: Key) {
        if let Some(item) = self.unsorted.pop_front() {
            self.schedule.add(key, item);
        }
    }

    fn oldest(&self) -> Option<(Key, &Item<T>)> {
        let key = self.schedule.oldest()?;
        Some((key, self.schedule.buffer(key).oldest()?))
    }

    fn full(&self, demand: &Demand) -> Option<Key> {
        self.schedule.oldest_full().filter(|_| demand.is_full_due)
    }

    /// Takes a batch from the key that is due, if there is one.
    pub(crate) fn take_due(
        &mut self,
        demand: &Demand,
        cache: &BufferCache<T>,
    ) -> Option<(Key, Taken<T>)> {
        let (oldest, item) = self.oldest()?;
        let key = if item.position < demand.due_until || item.due_at.is_due_at(demand.now) {
            oldest
        } else if let Some(full) = self.full(demand) {
            full
        } else if demand.lacks_room {
            self.schedule.largest()?
        } else {
            return None;
        };
        Some((key, self.schedule.take_batch(key, cache)))
    }

    pub(crate) fn summary(&mut self, demand: &Demand) -> Summary {
        let mut summary = Summary::default();
        if let Some((_, item)) = self.oldest() {
            summary.oldest = Some(item.position);
            summary.alarm = item.due_at;
        }
        summary.has_work = !self.unsorted.is_empty()
            || self.full(demand).is_some()
            || summary.alarm.is_due_at(demand.now);
        if !summary.has_work {
            summary.short_of_full = self.schedule.short_of_full();
        }
        summary
    }

    /// All records, in no order.
    pub(crate) fn items_mut(&mut self) -> impl Iterator<Item = &mut Item<T>> {
        self.schedule.items_mut().chain(&mut self.unsorted)
    }

    /// Takes all records, in order.
    pub(crate) fn take_all(&mut self) -> Vec<Item<T>> {
        let mut items = Vec::from_iter(self.unsorted.drain(..));
        self.schedule.take_all(&mut items);
        items.sort_unstable_by_key(|item| item.position);
        items
    }
}
