//! Empty buffers for batches and chunks, kept so that the steady state allocates nothing.
//!
//! Buffers lie on shelves: one for batches, and one for each size of chunk. A shelf hands out the
//! buffer that came back last, which is the likeliest to be in a processor's cache. A buffer is
//! never more than twice as large as what was asked for. New ones are rounded up to a power of two,
//! so that they suit the next request of about the same size.
//!
//! The cache has a budget in bytes, of which each shelf has an allowance. So passing a chunk from a
//! consumer to a producer moves one cache line. Nobody waits for a thread that is stalled at a
//! shelf. They allocate and free instead.
//!
//! In a small queue even one cache line is much, so there small chunks come back on a [`Belt`]. That
//! is worth 20% to runs of eight, between cores that share no cache.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::belt::{self, Belt};
use super::chunk::Chunk;
use crate::sys::BriefLock;

/// The budget of a queue whose ring is small.
const LEAST_BUDGET: usize = 64 << 10;

/// The most batch buffers that are kept. More are spare only after a burst of held batches.
const BATCHES: usize = 32;

/// A larger ring has no belt. Its short runs would overflow one, and be up to a quarter slower for it.
const FEW_SLOTS: usize = 128;

/// The most bytes of a small chunk.
const SMALL: usize = 512;

/// Chunks are sorted by the logarithm of their capacity.
const CLASSES: usize = 26;

/// Whether a buffer for `capacity` records suits `len` of them.
pub(crate) fn is_snug(capacity: usize, len: usize) -> bool {
    len <= capacity && capacity.div_ceil(2) <= len
}

fn class(capacity: usize) -> usize {
    (capacity.max(1).ilog2() as usize).min(CLASSES - 2)
}

/// The buffers on one shelf.
trait Pile: Default {
    type Buffer;

    fn footprint(buffer: &Self::Buffer) -> usize;

    /// Returns a buffer that no longer has a place.
    fn push(&mut self, buffer: Self::Buffer) -> Option<Self::Buffer>;

    /// Takes the latest buffer that suits `len` records, or any if that is `None`.
    fn pop(&mut self, len: Option<usize>) -> Option<Self::Buffer>;
}

struct Batches<T>(Vec<Vec<T>>);

impl<T> Default for Batches<T> {
    fn default() -> Self {
        Self(Vec::with_capacity(BATCHES))
    }
}

impl<T> Pile for Batches<T> {
    type Buffer = Vec<T>;

    fn footprint(buffer: &Vec<T>) -> usize {
        buffer.capacity() * size_of::<T>()
    }

    fn push(&mut self, buffer: Vec<T>) -> Option<Vec<T>> {
        let oldest = (self.0.len() == BATCHES).then(|| self.0.remove(0));
        self.0.push(buffer);
        oldest
    }

    fn pop(&mut self, len: Option<usize>) -> Option<Vec<T>> {
        let index = match len {
            Some(len) => self
                .0
                .iter()
                .rposition(|own| is_snug(own.capacity(), len))?,
            None => (!self.0.is_empty()).then_some(0)?,
        };
        Some(self.0.remove(index))
    }
}

/// A stack that is linked through the chunks, and so needs no memory of its own.
struct Chunks<T>(Option<Box<Chunk<T>>>);

impl<T> Default for Chunks<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Pile for Chunks<T> {
    type Buffer = Box<Chunk<T>>;

    fn footprint(chunk: &Self::Buffer) -> usize {
        chunk.footprint()
    }

    fn push(&mut self, mut chunk: Self::Buffer) -> Option<Self::Buffer> {
        chunk.below = self.0.take();
        self.0.replace(chunk)
    }

    fn pop(&mut self, len: Option<usize>) -> Option<Self::Buffer> {
        let mut top = self
            .0
            .take_if(|top| len.is_none_or(|len| is_snug(top.capacity(), len)))?;
        self.0 = top.below.take();
        Some(top)
    }
}

impl<T> Drop for Chunks<T> {
    fn drop(&mut self) {
        // Dropping the stack from its top would recurse once for each chunk.
        while self.pop(None).is_some() {}
    }
}

#[derive(Default)]
struct Stock<P> {
    pile: P,
    bytes: usize,
    allowance: usize,
}

struct Shelf<P>(CachePadded<BriefLock<Stock<P>>>);

impl<P: Pile> Shelf<P> {
    fn new() -> Self {
        Self(BriefLock::new(Stock::default()).into())
    }

    #[inline]
    fn take(&self, len: usize) -> Option<P::Buffer> {
        let mut stock = self.0.lock()?;
        let buffer = stock.pile.pop(Some(len))?;
        stock.bytes -= P::footprint(&buffer);
        Some(buffer)
    }

    /// Keeps a buffer if the allowance covers it, or can grow from `unassigned`. If not, it gives
    /// the buffer back, with its allowance.
    #[inline]
    fn put(&self, buffer: P::Buffer, unassigned: &AtomicUsize) -> Option<(P::Buffer, usize)> {
        let mut stock = self.0.lock()?;
        let bytes = stock.bytes + P::footprint(&buffer);
        if bytes > stock.allowance {
            let grow = |left: usize| left.checked_sub(bytes - stock.allowance);
            if unassigned.fetch_update(Relaxed, Relaxed, grow).is_err() {
                return Some((buffer, stock.allowance));
            }
            stock.allowance = bytes;
        }
        let displaced = stock.pile.push(buffer);
        stock.bytes = bytes - displaced.as_ref().map_or(0, P::footprint);
        None
    }

    /// Gives up its unused allowance, and frees buffers until `unassigned` is `wanted`.
    fn shrink(&self, wanted: usize, unassigned: &AtomicUsize) {
        let Some(mut stock) = self.0.lock() else {
            return;
        };
        while unassigned.load(Relaxed) + (stock.allowance - stock.bytes) < wanted {
            let Some(buffer) = stock.pile.pop(None) else {
                break;
            };
            stock.bytes -= P::footprint(&buffer);
        }
        unassigned.fetch_add(stock.allowance - stock.bytes, Relaxed);
        stock.allowance = stock.bytes;
    }
}

pub(crate) struct BufferCache<T> {
    batches: Shelf<Batches<T>>,
    chunks: [Shelf<Chunks<T>>; CLASSES],
    belt: Option<Belt<Box<Chunk<T>>>>,
    /// For the shelves.
    budget: usize,
    /// The part of the budget that is no shelf's allowance. It guards no data, so it is relaxed.
    unassigned: AtomicUsize,
    /// How often room has been made. It only picks a shelf, so it is relaxed.
    clearings: AtomicUsize,
}

impl<T> BufferCache<T> {
    pub(super) fn new(slots: usize, slot_bytes: usize) -> Self {
        let all = (slots * slot_bytes).saturating_mul(3).max(LEAST_BUDGET);
        // A belt's bytes come only from a budget that the shelves are far from needing.
        let belt = (slots <= FEW_SLOTS && slots * slot_bytes <= LEAST_BUDGET / 8).then(Belt::new);
        let on_belt = belt.as_ref().map_or(0, |_| belt::PLACES * SMALL);
        // The front keeps a size for each slot, and that counts as a spare buffer too.
        let budget = all - slots * size_of::<usize>() - on_belt;
        Self {
            batches: Shelf::new(),
            chunks: std::array::from_fn(|_| Shelf::new()),
            belt,
            budget,
            unassigned: AtomicUsize::new(budget),
            clearings: AtomicUsize::new(0),
        }
    }

    /// An empty buffer for a batch of `len` records.
    pub(crate) fn take_batch(&self, len: usize) -> Vec<T> {
        let spare = self.batches.take(len);
        spare.unwrap_or_else(|| Vec::with_capacity(len.next_power_of_two()))
    }

    /// Drops what is left in `buffer`, and keeps its memory.
    pub(crate) fn put_batch(&self, mut buffer: Vec<T>) {
        buffer.clear();
        if Batches::footprint(&buffer) > 0 {
            self.put(&self.batches, buffer, self.budget);
        }
    }

    /// An empty chunk for `len` records.
    pub(crate) fn take_chunk(&self, len: usize) -> Box<Chunk<T>> {
        match self.belt.as_ref().and_then(Belt::take) {
            Some(chunk) if is_snug(chunk.capacity(), len) => return chunk,
            Some(chunk) => self.shelve(chunk),
            None => {}
        }
        let shelves = &self.chunks[class(len)..][..2];
        let spare = shelves.iter().find_map(|shelf| shelf.take(len));
        spare.unwrap_or_else(|| Chunk::with_capacity(len.next_power_of_two()))
    }

    /// Keeps an empty chunk.
    pub(crate) fn put_chunk(&self, mut chunk: Box<Chunk<T>>) {
        chunk.reset();
        let left = match &self.belt {
            Some(belt) if chunk.footprint() <= SMALL => belt.put(chunk),
            _ => Some(chunk),
        };
        if let Some(chunk) = left {
            self.shelve(chunk);
        }
    }

    fn shelve(&self, chunk: Box<Chunk<T>>) {
        if chunk.capacity() > 0 {
            // A flood of chunks must not push out the buffers for batches.
            self.put(
                &self.chunks[class(chunk.capacity())],
                chunk,
                self.budget / 3 * 2,
            );
        }
    }

    /// A shelf whose allowance stays within `most` may have others make room.
    #[inline]
    fn put<P: Pile>(&self, shelf: &Shelf<P>, buffer: P::Buffer, most: usize) {
        let Some((buffer, allowance)) = shelf.put(buffer, &self.unassigned) else {
            return;
        };
        let bytes = P::footprint(&buffer);
        if bytes <= self.budget && allowance <= most {
            self.make_room(bytes);
            shelf.put(buffer, &self.unassigned);
        }
    }

    #[cold]
    fn make_room(&self, bytes: usize) {
        // In a fixed order, a stale chunk on a late shelf could keep out a useful one for ever.
        let (late, early) = self
            .chunks
            .split_at(self.clearings.fetch_add(1, Relaxed) % CLASSES);
        for wanted in [0, bytes] {
            for shelf in early.iter().chain(late) {
                shelf.shrink(wanted, &self.unassigned);
            }
            self.batches.shrink(wanted, &self.unassigned);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warmest_buffer_of_a_suitable_size_is_reused() {
        let cache = BufferCache::<u64>::new(0, 0);
        let buffers = [16, 16, 64].map(|len| cache.take_batch(len));
        let warmest = buffers[1].as_ptr();
        buffers.into_iter().for_each(|spent| cache.put_batch(spent));
        let reused = cache.take_batch(9);
        assert_eq!(reused.as_ptr(), warmest);
        assert_eq!(cache.take_batch(4).capacity(), 4);
    }

    #[test]
    fn what_is_no_longer_used_makes_room_for_what_is() {
        let cache = BufferCache::<u64>::new(0, 0);
        for chunk in Vec::from_iter((0..10_000).map(|_| cache.take_chunk(2))) {
            cache.put_chunk(chunk);
        }
        cache.put_batch(cache.take_batch(4096));
        let held = cache.chunks[1].0.lock().unwrap().bytes + cache.batches.0.lock().unwrap().bytes;
        assert!(held + belt::PLACES * SMALL <= LEAST_BUDGET);
        assert!(cache.batches.take(4096).is_some() && cache.chunks[1].take(2).is_some());
    }

    #[test]
    fn a_shelf_counts_the_bytes_that_it_holds() {
        let cache = BufferCache::<[u8; 3]>::new(0, 0);
        for _ in 0..BATCHES + 5 {
            cache.put_batch(Vec::with_capacity(16));
            cache.put_chunk(Chunk::with_capacity(64));
        }
        let _taken = (cache.take_batch(16), cache.take_chunk(64));
        assert_eq!(cache.batches.0.lock().unwrap().bytes, (BATCHES - 1) * 48);
        let chunk = size_of::<Chunk<[u8; 3]>>() + 64 * (3 + size_of::<usize>());
        assert_eq!(
            cache.chunks[6].0.lock().unwrap().bytes,
            (BATCHES + 4) * chunk
        );
    }

    #[test]
    fn the_shelves_get_what_the_front_and_the_belt_leave_of_the_budget() {
        let rest = |slots, slot_bytes| {
            let budget = BufferCache::<u64>::new(slots, slot_bytes).budget;
            LEAST_BUDGET - budget - slots * size_of::<usize>()
        };
        assert_eq!(rest(FEW_SLOTS, 64), belt::PLACES * SMALL);
        assert_eq!([rest(FEW_SLOTS + 1, 24), rest(FEW_SLOTS, 72)], [0, 0]);
    }

    #[test]
    fn only_small_chunks_use_the_belt_and_one_of_the_wrong_size_is_shelved() {
        let cache = BufferCache::<usize>::new(0, 0);
        let most = (SMALL - size_of::<Chunk<usize>>()) / (2 * size_of::<usize>());
        for capacity in [2, most + 1, most] {
            cache.put_chunk(Chunk::with_capacity(capacity));
        }
        assert!(cache.chunks[1].take(2).is_none());
        assert_eq!(cache.take_chunk(most).capacity(), most + 1);
        assert!(cache.chunks[1].take(2).is_some());
        assert!(cache.chunks[class(most)].take(most).is_none());
        let _stalled = cache.chunks[class(most)].0.lock();
        assert_eq!(cache.take_chunk(most).capacity(), most);
    }

    #[test]
    fn each_shelf_in_turn_is_the_first_to_make_room() {
        let cache = BufferCache::<u8>::new(FEW_SLOTS + 1, 0);
        let mut emptied = [0, 0];
        for _ in 0..2 * CLASSES {
            for capacity in [2, 4] {
                cache.put_chunk(Chunk::with_capacity(capacity));
            }
            cache.make_room(cache.unassigned.load(Relaxed) + 1);
            emptied[0] += usize::from(cache.chunks[1].take(2).is_none());
            emptied[1] += usize::from(cache.chunks[2].take(4).is_none());
        }
        assert_eq!(emptied, [2 * CLASSES - 2, 2]);
    }

    #[test]
    fn no_more_is_freed_than_a_new_buffer_needs() {
        let cache = BufferCache::<u8>::new(0, 0);
        assert_eq!(cache.budget, 14 * 4096);
        (0..14).for_each(|_| cache.put_batch(Vec::with_capacity(4096)));
        let _taken = cache.take_batch(4096);
        cache.make_room(3 * 4096);
        assert_eq!(cache.batches.0.lock().unwrap().bytes, 11 * 4096);
        cache.put_batch(Vec::with_capacity(LEAST_BUDGET + 1));
        assert_eq!(cache.batches.0.lock().unwrap().bytes, 11 * 4096);
    }

    #[test]
    fn a_tall_stack_of_chunks_is_dropped_without_recursion() {
        let mut chunks = Chunks::<u8>::default();
        (0..200_000).for_each(|_| _ = chunks.push(Chunk::with_capacity(0)));
    }

    #[test]
    fn the_largest_chunks_have_a_shelf_and_one_above_it() {
        assert_eq!(class(usize::MAX), CLASSES - 2);
    }
}
