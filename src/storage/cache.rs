//! Empty buffers for batches and chunks, kept so that the steady state allocates nothing.
//!
//! The cache has a budget in bytes. It hands out the buffer that came back last, which is the
//! likeliest to be in a processor's cache, and makes room by freeing what has been unused longest.
//! A buffer is never more than twice as large as what was asked for. New ones are rounded up to a
//! power of two, so that they suit the next request of about the same size.
//!
//! Nobody waits for a thread that is stalled in the cache. They allocate and free instead.

use std::collections::VecDeque;

use super::chunk::Chunk;
use crate::sys::BriefLock;

/// The budget of a queue whose ring is small.
const LEAST_BUDGET: usize = 64 << 10;

/// The most batch buffers that are kept. More are spare only after a burst of held batches.
const BATCHES: usize = 32;

/// Chunks are sorted by the logarithm of their capacity.
const CLASSES: usize = 26;

/// Whether a buffer for `capacity` records suits `len` of them.
pub(crate) fn is_snug(capacity: usize, len: usize) -> bool {
    len <= capacity && capacity.div_ceil(2) <= len
}

fn class(capacity: usize) -> usize {
    (capacity.max(1).ilog2() as usize).min(CLASSES - 2)
}

fn batch_footprint<T>(buffer: &Vec<T>) -> usize {
    buffer.capacity() * size_of::<T>()
}

pub(crate) struct BufferCache<T> {
    spares: BriefLock<Spares<T>>,
    budget: usize,
}

struct Spares<T> {
    /// Each with the time that it came back, oldest first.
    batches: VecDeque<(u64, Vec<T>)>,
    /// For each class, a stack of chunks and the time that one last came back.
    chunks: [(u64, Option<Box<Chunk<T>>>); CLASSES],
    /// Time is counted in buffers that have come back.
    time: u64,
    bytes: usize,
}

impl<T> BufferCache<T> {
    pub(super) fn new(ring_bytes: usize) -> Self {
        let spares = Spares {
            batches: VecDeque::with_capacity(BATCHES),
            chunks: [const { (0, None) }; CLASSES],
            time: 0,
            bytes: 0,
        };
        Self {
            spares: BriefLock::new(spares),
            budget: ring_bytes.saturating_mul(3).max(LEAST_BUDGET),
        }
    }

    /// An empty buffer for a batch of `len` records.
    pub(super) fn take_batch(&self, len: usize) -> Vec<T> {
        let spare = self.spares.lock().and_then(|mut all| all.take_batch(len));
        spare.unwrap_or_else(|| Vec::with_capacity(len.next_power_of_two()))
    }

    /// Drops what is left in `buffer`, and keeps its memory.
    pub(crate) fn put_batch(&self, mut buffer: Vec<T>) {
        buffer.clear();
        let bytes = batch_footprint(&buffer);
        if !(1..=self.budget).contains(&bytes) {
            return;
        }
        if let Some(mut spares) = self.spares.lock() {
            if spares.batches.len() == BATCHES {
                spares.remove_batch(0);
            }
            let time = spares.make_room(bytes, self.budget);
            spares.batches.push_back((time, buffer));
        }
    }

    /// An empty chunk for `len` records.
    pub(crate) fn take_chunk(&self, len: usize) -> Box<Chunk<T>> {
        let spare = self.spares.lock().and_then(|mut all| all.take_chunk(len));
        spare.unwrap_or_else(|| Chunk::with_capacity(len.next_power_of_two()))
    }

    /// Keeps an empty chunk.
    pub(crate) fn put_chunk(&self, mut chunk: Box<Chunk<T>>) {
        chunk.reset();
        if chunk.capacity() == 0 || chunk.footprint() > self.budget {
            return;
        }
        if let Some(mut spares) = self.spares.lock() {
            let time = spares.make_room(chunk.footprint(), self.budget);
            let stack = &mut spares.chunks[class(chunk.capacity())];
            chunk.below = stack.1.take();
            *stack = (time, Some(chunk));
        }
    }
}

impl<T> Spares<T> {
    fn take_batch(&mut self, len: usize) -> Option<Vec<T>> {
        let suits = |(_, buffer): &(u64, Vec<T>)| is_snug(buffer.capacity(), len);
        self.remove_batch(self.batches.iter().rposition(suits)?)
    }

    fn remove_batch(&mut self, index: usize) -> Option<Vec<T>> {
        let (_, buffer) = self.batches.remove(index)?;
        self.bytes -= batch_footprint(&buffer);
        Some(buffer)
    }

    fn take_chunk(&mut self, len: usize) -> Option<Box<Chunk<T>>> {
        let own = class(len);
        let suits = |&class: &usize| {
            let top = self.chunks[class].1.as_ref();
            top.is_some_and(|chunk| is_snug(chunk.capacity(), len))
        };
        self.pop_chunk([own, own + 1].into_iter().find(suits)?)
    }

    fn pop_chunk(&mut self, class: usize) -> Option<Box<Chunk<T>>> {
        let top = &mut self.chunks[class].1;
        let mut chunk = top.take()?;
        *top = chunk.below.take();
        self.bytes -= chunk.footprint();
        Some(chunk)
    }

    /// Puts `bytes` on the account, frees buffers until that is within the budget, and returns the
    /// time.
    fn make_room(&mut self, bytes: usize, budget: usize) -> u64 {
        while self.bytes > budget - bytes {
            let stacks = self.chunks.iter().enumerate();
            let stacks = stacks.filter(|(_, (_, top))| top.is_some());
            let coldest = stacks.map(|(class, (time, _))| (*time, class)).min();
            let oldest_batch = self.batches.front().map_or(u64::MAX, |(time, _)| *time);
            match coldest {
                Some((time, class)) if time < oldest_batch => drop(self.pop_chunk(class)),
                _ => drop(self.remove_batch(0)),
            }
        }
        self.bytes += bytes;
        self.time += 1;
        self.time
    }
}

impl<T> Drop for Spares<T> {
    fn drop(&mut self) {
        // Dropping a stack from its top would recurse once for each chunk.
        for class in 0..CLASSES {
            while self.pop_chunk(class).is_some() {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_warmest_buffer_of_a_suitable_size_is_reused() {
        let cache = BufferCache::<u64>::new(0);
        let buffers = [16, 16, 64].map(|len| cache.take_batch(len));
        let warmest = buffers[1].as_ptr();
        buffers.into_iter().for_each(|spent| cache.put_batch(spent));
        let reused = cache.take_batch(9);
        assert_eq!(reused.as_ptr(), warmest);
        assert_eq!(cache.take_batch(4).capacity(), 4);
    }

    #[test]
    fn what_is_no_longer_used_makes_room_for_what_is() {
        let cache = BufferCache::<u64>::new(0);
        for chunk in Vec::from_iter((0..10_000).map(|_| cache.take_chunk(2))) {
            cache.put_chunk(chunk);
        }
        cache.put_batch(cache.take_batch(4096));
        let mut spares = cache.spares.lock().unwrap();
        assert!(spares.bytes <= LEAST_BUDGET);
        assert!(spares.take_batch(4096).is_some() && spares.take_chunk(2).is_some());
    }
}
