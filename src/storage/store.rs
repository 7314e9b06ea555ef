//! The ring, with its two ends.

use std::collections::VecDeque;
use std::hint::black_box;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::cache::{BufferCache, is_snug};
use super::chunk::{Chunk, Epoch};
use super::entry::{Boxed, Entry, Header, Single};
use super::reader::{Front, OnGap, Popped, Reader};
use crate::amount::Amount;
use crate::delivery::Completion;
use crate::error::ConfigError;
use crate::sys::Ordering::Relaxed;
use crate::sys::{AtomicBool, AtomicU32, Backoff, Mutex, Ring};

/// The most entries that the front has memory for at first.
const FIRST_FRONT: usize = 2048;

pub(crate) struct Store<T> {
    ring: Ring<Entry<T>>,
    slots: usize,
    /// The epoch of new entries. It is relaxed: an enqueue that is ordered against a cut is so by
    /// its caller's own synchronization, and one that is not may fall on either side.
    epoch: AtomicU32,
    /// Whether a record with a ticket has ever been offered. That is stored before the record is
    /// admitted, so whoever has counted the record sees it.
    has_tickets: AtomicBool,
    cache: Arc<BufferCache<T>>,
    /// Only the one thread that may pop locks this, so it is never contended.
    front: CachePadded<Mutex<Front<T>>>,
}

impl<T> Store<T> {
    pub(crate) fn new(slots: usize, batch: usize) -> Self {
        let mut front = Front::default();
        // If this fails, the front grows when it is used.
        _ = front.entries.try_reserve_exact(batch.min(FIRST_FRONT));
        Self {
            ring: Ring::new(slots),
            slots,
            epoch: AtomicU32::new(0),
            has_tickets: AtomicBool::new(false),
            cache: Arc::new(BufferCache::new(slots * Entry::<T>::SLOT)),
            front: Mutex::new(front).into(),
        }
    }

    pub(crate) fn slots(&self) -> usize {
        self.slots
    }

    pub(crate) fn cache(&self) -> &Arc<BufferCache<T>> {
        &self.cache
    }

    /// Keeps what is pushed from now on out of the batches of what was pushed before.
    pub(crate) fn cut(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    #[inline]
    fn epoch(&self) -> Epoch {
        self.epoch.load(Relaxed)
    }

    /// The header for a record, if that is of an ordinary size.
    #[inline]
    pub(crate) fn header(&self, size: usize) -> Option<Header> {
        Header::new(size, self.epoch())
    }

    #[inline]
    pub(crate) fn push_with(&self, record: T, header: Header) {
        self.push_entry(Entry::One(Single { record, header }));
    }

    /// Pushes the record in `slot`, which has been admitted.
    #[inline]
    pub(crate) fn push(&self, slot: &mut Option<T>, size: usize, ticket: Option<&Arc<Completion>>) {
        match self.header(size) {
            Some(header) if ticket.is_none() => self.push_single(slot, header),
            _ => self.push_boxed(slot, size, ticket),
        }
    }

    #[inline]
    fn push_single(&self, slot: &mut Option<T>, header: Header) {
        if let Some(record) = slot.take() {
            self.push_entry(Entry::One(Single { record, header }));
        }
    }

    fn push_boxed(&self, slot: &mut Option<T>, size: usize, ticket: Option<&Arc<Completion>>) {
        if let Some(record) = slot.take() {
            self.push_entry(Entry::Boxed(Box::new(Boxed {
                record,
                size,
                epoch: self.epoch(),
                ticket: ticket.cloned(),
            })));
        }
    }

    /// Pushes a chunk that has been admitted. If it is mostly empty, its records are copied.
    pub(crate) fn push_chunk(&self, mut chunk: Box<Chunk<T>>) {
        if chunk.len() == 1 {
            let size = chunk.first_size();
            self.push(&mut chunk.pop(), size, None);
        } else if is_snug(chunk.capacity(), chunk.len()) {
            chunk.epoch = self.epoch();
            return self.push_entry(Entry::Many(chunk));
        } else {
            self.push_front(chunk.amount(), &mut chunk);
        }
        self.cache.put_chunk(chunk);
    }

    /// Pushes the front of a chunk, which has been admitted.
    pub(crate) fn push_front(&self, front: Amount, chunk: &mut Chunk<T>) {
        let mut piece = self.cache.take_chunk(front.count as usize);
        chunk.split_into(front, &mut piece);
        self.push_chunk(piece);
    }

    #[inline]
    fn push_entry(&self, entry: Entry<T>) {
        let pushed = self.ring.push(entry).is_ok();
        assert!(pushed, "no more is admitted than the ring holds");
    }

    /// Takes the first `count` records out of the ring, and keeps them queued. Returns false if it
    /// has stopped at a gap.
    pub(crate) fn pop_ahead(&self, count: u64) -> bool {
        let mut front = self.front.lock();
        if front.count == 0 {
            // This moves the deque's start back to memory that is in the cache.
            front.entries.clear();
        }
        while front.count < count {
            match self.ring.pop() {
                Some(entry) => front.push_back(entry),
                None => return false,
            }
        }
        true
    }

    /// Pops one batch within `limit`. At least `limit.count` records have to be queued.
    pub(crate) fn pop_batch(&self, limit: Amount, on_gap: OnGap) -> (Vec<T>, Popped) {
        let mut records = self.cache.take_batch(limit.count as usize);
        let popped = self.read(&mut records, |reader| reader.read(limit, on_gap));
        if !is_snug(records.capacity(), records.len()) {
            // A cut or the byte limit ended the batch early.
            let mut smaller = self.cache.take_batch(records.len());
            smaller.append(&mut records);
            let larger = std::mem::replace(&mut records, smaller);
            self.cache.put_batch(larger);
        }
        (records, popped)
    }

    /// Pops `count` records to the end of `records`, across cuts.
    pub(crate) fn pop_all(&self, count: u64, records: &mut Vec<T>) -> Popped {
        self.read(records, |reader| {
            while reader.popped.amount.count < count {
                reader.read(Amount::new(count, u64::MAX), OnGap::Wait);
            }
        })
    }

    fn read(&self, records: &mut Vec<T>, read: impl FnOnce(&mut Reader<'_, T>)) -> Popped {
        let mut reader = Reader {
            ring: &self.ring,
            cache: &self.cache,
            front: &mut self.front.lock(),
            records,
            popped: Popped::default(),
        };
        read(&mut reader);
        reader.popped
    }

    #[inline]
    pub(crate) fn expect_tickets(&self) {
        if !self.has_tickets() {
            self.has_tickets.store(true, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn has_tickets(&self) -> bool {
        self.has_tickets.load(Relaxed)
    }

    /// Takes the tickets off the last `count` records of a closed queue.
    pub(crate) fn take_tickets(&self, count: u64) -> Vec<Arc<Completion>> {
        let mut backoff = Backoff::default();
        while !self.pop_ahead(count) {
            // An enqueue was admitted before the close, and is about to push.
            backoff.snooze();
        }
        let entries = &mut self.front.lock().entries;
        entries.iter_mut().filter_map(Entry::take_ticket).collect()
    }

    /// Pops the last `count` records of a closed queue, and drops each where it is. Their tickets
    /// go to `answer`.
    pub(crate) fn discard(&self, count: u64, answer: &dyn Fn(Arc<Completion>)) {
        let front = std::mem::take(&mut *self.front.lock()).entries;
        let ring = &self.ring;
        Discard {
            ring,
            front,
            left: count,
            answer,
        }
        .run();
    }
}

/// If a record panics in its drop, the rest are still dropped, as in a `Vec`.
struct Discard<'s, T> {
    ring: &'s Ring<Entry<T>>,
    front: VecDeque<Entry<T>>,
    left: u64,
    answer: &'s dyn Fn(Arc<Completion>),
}

impl<T> Discard<'_, T> {
    fn run(&mut self) {
        let mut backoff = Backoff::default();
        while self.left > 0 {
            match &mut self.front.pop_front().or_else(|| self.ring.pop()) {
                Some(entry) => {
                    self.left -= entry.len();
                    entry.take_ticket().into_iter().for_each(self.answer);
                }
                // An enqueue was admitted before the close, and is about to push.
                None => backoff.snooze(),
            }
        }
    }
}

impl<T> Drop for Discard<'_, T> {
    fn drop(&mut self) {
        self.run();
    }
}

/// `ArrayQueue::new` aborts when memory is refused, so this asks for the same amount first.
pub(crate) fn check_ring<T>(slots: usize) -> Result<(), ConfigError> {
    let mut probe = Vec::<(usize, Entry<T>)>::new();
    let outcome = probe.try_reserve_exact(slots);
    // Without this the optimizer removes the allocation, and takes it to have succeeded.
    black_box(&mut probe);
    outcome.map_err(|_| {
        let each = Entry::<T>::SLOT;
        let cause = format!(
            "{slots} is out of range: it must be from 1 to as many slots of {each} bytes as can \
             be allocated; lower it, or box the records"
        );
        ConfigError::new("max_queue_size", cause)
    })
}
