//! The batch under assembly: the way of a record out of the ring.

use std::mem;

use crate::entry::{Entry, Epoch};
use crate::load::Load;
use crate::queue::Queue;

/// Records in here still count as queued.
pub(crate) struct Assembly<T> {
    records: Vec<T>,
    load: Load,
    /// The sum of the records' sizes, which unlike their weights have no upper bound.
    size: usize,
    /// The epoch that all of the records are from.
    epoch: Option<Epoch>,
    /// What was popped but did not fit, since the ring cannot peek.
    carry: Option<Entry<T>>,
}

/// A finished batch.
pub(crate) struct Assembled<T> {
    pub(crate) records: Vec<T>,
    pub(crate) load: Load,
    pub(crate) size: usize,
}

impl<T> Assembly<T> {
    pub(crate) fn new() -> Self {
        Self {
            records: Vec::new(),
            load: Load::EMPTY,
            size: 0,
            epoch: None,
            carry: None,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Pops until the batch is complete, which it returns, or the ring is empty. It makes room for
    /// `expected` records at once.
    pub(crate) fn fill(&mut self, queue: &Queue<T>, limit: Load, expected: u64) -> bool {
        if self.records.capacity() == 0 {
            self.records = queue.stock.take_batch();
        }
        let expected = expected.min(limit.count) as usize;
        (self.records).reserve(expected.saturating_sub(self.records.len()));

        if let Some(entry) = self.carry.take() {
            self.add(entry, queue, limit);
        }
        while self.carry.is_none() && self.load.count < limit.count {
            match queue.ring.pop() {
                // The fast path: a record that plainly belongs in the batch.
                Some(Entry::One(record, label))
                    if self.epoch == Some(label.epoch())
                        && self.load.bytes + label.size() as u64 <= limit.bytes =>
                {
                    self.push(record, label.size());
                }
                Some(entry) => self.add(entry, queue, limit),
                None => return self.load.reaches(limit),
            }
        }
        true
    }

    /// Pops all that is in the ring, across limits and cuts.
    pub(crate) fn fill_with_all(&mut self, queue: &Queue<T>, expected: u64) {
        while self.fill(queue, Load::UNLIMITED, expected) {
            self.epoch = None;
        }
    }

    /// Adds as much of `entry` as belongs in this batch, and carries the rest.
    #[inline(never)]
    fn add(&mut self, entry: Entry<T>, queue: &Queue<T>, limit: Load) {
        let ours = *self.epoch.get_or_insert(entry.epoch()) == entry.epoch();
        match entry {
            Entry::One(record, label) if ours && self.load.fits(Load::one(label.size()), limit) => {
                self.push(record, label.size());
            }
            Entry::Run(mut run, epoch) if ours => {
                if let Some(front) = run.front(self.load, limit) {
                    let size = run.unload(front, &mut self.records);
                    self.count(front, size);
                }
                match run.len() {
                    0 => queue.stock.put_run(run),
                    _ => self.carry = Some(Entry::Run(run, epoch)),
                }
            }
            entry => self.carry = Some(entry),
        }
    }

    #[inline]
    fn push(&mut self, record: T, size: usize) {
        self.records.push(record);
        self.count(Load::one(size), size);
    }

    #[inline]
    fn count(&mut self, load: Load, size: usize) {
        self.load += load;
        self.size = self.size.saturating_add(size);
    }

    /// Takes the batch out, and starts the next.
    pub(crate) fn finish(&mut self) -> Assembled<T> {
        self.epoch = None;
        Assembled {
            records: mem::take(&mut self.records),
            load: mem::take(&mut self.load),
            size: mem::take(&mut self.size),
        }
    }
}
