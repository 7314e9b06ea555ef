//! Empty buffers for runs and batches, kept so that the steady state allocates nothing.
//!
//! The stock takes no part in the protocol: it never makes anyone wait, and when it has nothing,
//! the allocator steps in. So it stays outside the `sync` facade.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_queue::ArrayQueue;

use crate::run::Run;

/// Batch buffers that are kept. More are idle at once only after a burst of held batches.
const BATCHES: usize = 32;

/// Buffers for the runs that producers are filling or waiting with, beyond those in the queue.
const RUNS_IN_HAND: usize = 256;

pub(crate) struct Stock<T> {
    batches: ArrayQueue<Vec<T>>,
    /// Made on first use, since many queues never see a run.
    runs: OnceLock<ArrayQueue<Box<Run<T>>>>,
    capacity: usize,
    /// The footprint of all runs that have been through here, in stock or in use. Relaxed
    /// throughout: it is a budget, and guards no data.
    footprint: AtomicUsize,
}

impl<T> Stock<T> {
    /// The stock for a queue of `capacity` records.
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            batches: ArrayQueue::new(BATCHES),
            runs: OnceLock::new(),
            capacity,
            footprint: AtomicUsize::new(0),
        }
    }

    pub(crate) fn take_batch(&self) -> Vec<T> {
        self.batches.pop().unwrap_or_default()
    }

    /// Drops what is left in `buffer`, and keeps its memory.
    pub(crate) fn put_batch(&self, mut buffer: Vec<T>) {
        buffer.clear();
        if buffer.capacity() > 0 {
            _ = self.batches.push(buffer);
        }
    }

    pub(crate) fn take_run(&self) -> Box<Run<T>> {
        self.runs().pop().unwrap_or_default()
    }

    /// Keeps an empty run, unless all runs together have grown to several times the queue. Without
    /// that budget, each of thousands of short runs could come to own the buffer of a long one.
    pub(crate) fn put_run(&self, mut run: Box<Run<T>>) {
        let footprint = run.footprint().min(self.budget() + 1);
        if footprint != run.accounted {
            let growth = footprint.wrapping_sub(run.accounted);
            self.footprint.fetch_add(growth, Relaxed);
            run.accounted = footprint;
        }
        if self.footprint.load(Relaxed) > self.budget() || self.runs().push(run).is_err() {
            self.footprint.fetch_sub(footprint, Relaxed);
        }
    }

    fn budget(&self) -> usize {
        8 * self.capacity.max(4096)
    }

    fn runs(&self) -> &ArrayQueue<Box<Run<T>>> {
        let slots = self.capacity.min(1 << 16) + RUNS_IN_HAND;
        self.runs.get_or_init(|| ArrayQueue::new(slots))
    }
}
