//! The source positions of a watermark, each marking the start of its batch.
//!
//! A position is the host program's type, so it is neither cloned nor dropped under the lock.

use crate::state::locked::Shared;
use crate::sys::thread::{self, ThreadId};
use crate::sys::{Backoff, Mutex};

/// The list is not compacted before it has this many marks.
const FEWEST_TO_COMPACT: usize = 8;

pub(crate) struct Marks<P>(Mutex<Inner<P>>);

struct Inner<P> {
    /// They are in order of the batches' starts. A position is `None` while it is being cloned.
    marks: Vec<(u64, Option<P>)>,
    /// The positions that compaction has removed. Each `add` takes up to two away to be dropped.
    needless: Vec<P>,
    compact_at: usize,
    /// The thread that has taken a position out to clone it. A position need not be `Sync`, so
    /// only one thread at a time may do that.
    cloning: Option<ThreadId>,
}

impl<P> Default for Marks<P> {
    fn default() -> Self {
        Self(Mutex::new(Inner {
            marks: Vec::new(),
            needless: Vec::new(),
            compact_at: FEWEST_TO_COMPACT,
            cloning: None,
        }))
    }
}

impl<P> Marks<P> {
    /// Marks the batch at `start`, and returns positions for the caller to drop.
    pub(crate) fn add(&self, start: u64, position: P, shared: &Shared) -> [Option<P>; 2] {
        let inner = &mut *self.0.lock();
        if inner.marks.len() >= inner.compact_at {
            inner.compact(shared);
        }
        match inner
            .marks
            .binary_search_by_key(&start, |(start, _)| *start)
        {
            // Another fork of the receipt has marked the batch.
            Ok(_) => inner.needless.push(position),
            Err(index) => inner.marks.insert(index, (start, Some(position))),
        }
        [inner.needless.pop(), inner.needless.pop()]
    }

    /// The position of the last mark that the prefix has passed.
    pub(crate) fn latest_passed(&self, shared: &Shared) -> Option<P>
    where
        P: Clone,
    {
        let this_thread = Some(thread::current().id());
        let mut backoff = Backoff::default();
        let mut inner = self.0.lock();
        while inner.cloning.is_some() {
            if inner.cloning == this_thread {
                // A position's `clone` is asking. That there is none is always a safe answer.
                return None;
            }
            drop(inner);
            backoff.snooze();
            inner = self.0.lock();
        }
        let state = shared.lock();
        let prefix = state.progress.prefix();
        state.unlock_quietly();
        let passed = inner.marks.partition_point(|(start, _)| *start < prefix);
        let (start, position) = inner.marks[..passed].last_mut()?;
        let loan = Loan {
            marks: self,
            start: *start,
            position: position.take(),
        };
        inner.cloning = this_thread;
        drop(inner);
        loan.position.clone()
    }
}

impl<P> Inner<P> {
    /// Of two marks that the prefix will pass together, only the later can ever be the answer.
    fn compact(&mut self, shared: &Shared) {
        let state = shared.lock();
        self.marks.dedup_by(|later, earlier| {
            let together = !state.progress.may_stop_in(earlier.0..=later.0);
            if together {
                std::mem::swap(later, earlier);
                self.needless.extend(later.1.take());
            }
            together
        });
        // Nothing has changed, and wakers must not run under the lock of the marks.
        state.unlock_quietly();
        // Waiting until the list has doubled makes compaction amortized O(1).
        self.compact_at = FEWEST_TO_COMPACT.max(2 * self.marks.len());
    }
}

/// A position that is out to be cloned. It goes back even if the clone panics.
struct Loan<'m, P> {
    marks: &'m Marks<P>,
    start: u64,
    position: Option<P>,
}

impl<P> Drop for Loan<'_, P> {
    fn drop(&mut self) {
        let mut inner = self.marks.0.lock();
        inner.cloning = None;
        // If a later mark has replaced this one, the position is dropped after the lock.
        if let Ok(index) = inner
            .marks
            .binary_search_by_key(&self.start, |(start, _)| *start)
        {
            inner.marks[index].1 = self.position.take();
        }
    }
}
