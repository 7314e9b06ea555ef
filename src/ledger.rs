//! The ledger: one word that admits records against both limits and against close.
//!
//! ```text
//!  63                    27    26      25   24             0
//! ┌────────────────────────┬────────┬───────┬────────────────┐
//! │     bytes charged      │ closed │ gated │ records queued │
//! └────────────────────────┴────────┴───────┴────────────────┘
//! ```
//!
//! A record is counted here before it is pushed and until after it is popped, so the ring has a
//! slot for whatever is admitted. Unless a comment says otherwise, `Relaxed` is enough below: the
//! word publishes no other data, and waiters see its changes through the fences of `Signal`.

use crate::load::Load;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{self, AtomicU64};

#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    const GATED: u64 = 1 << 25;
    const CLOSED: u64 = 1 << 26;
    const BYTES_SHIFT: u32 = 27;

    #[inline]
    fn pack(load: Load) -> u64 {
        load.count + (load.bytes << Self::BYTES_SHIFT)
    }

    #[inline]
    fn load(self) -> Load {
        Load {
            count: self.0 % Self::GATED,
            bytes: self.0 >> Self::BYTES_SHIFT,
        }
    }

    /// Whether it is open, ungated and below `capacity`. The flags sit above the count, so that one
    /// comparison checks all three.
    #[inline]
    fn has_slot(self, capacity: u64) -> bool {
        self.0 % (1 << Self::BYTES_SHIFT) < capacity
    }

    #[inline]
    fn is_closed(self) -> bool {
        self.0 & Self::CLOSED != 0
    }

    #[inline]
    fn is_gated(self) -> bool {
        self.0 & Self::GATED != 0
    }
}

/// Why records were not admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    Full,
    Closed,
}

/// Who asks for admission.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caller {
    Anyone,
    /// The starving producer for which the gate is shut.
    Starving,
}

/// What an admission took in, and what is queued with it.
pub(crate) struct Admitted {
    pub(crate) load: Load,
    pub(crate) queued: Load,
}

/// The ledger at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) closed: bool,
    pub(crate) queued: Load,
    /// Bytes that count against the limit; zero if there is none.
    pub(crate) charged: u64,
}

pub(crate) struct Ledger {
    word: AtomicU64,
    /// The bytes queued, where the word cannot tell: with no limit they would overflow it, and
    /// with acknowledgement it also holds those of batches that have left.
    tally: Option<AtomicU64>,
    limit: Load,
    /// The bits of a charge that go into the word: without a limit, none of the bytes.
    chargeable: u64,
}

impl Ledger {
    pub(crate) fn new(limit: Load, tallied: bool) -> Self {
        Self {
            word: AtomicU64::new(0),
            tally: tallied.then(|| AtomicU64::new(0)),
            limit,
            chargeable: if limit.has_bytes() {
                !0
            } else {
                Word::GATED - 1
            },
        }
    }

    /// The fast path: one try at admitting a record that plainly fits. Returns what is queued with
    /// it, and calls `lost` if another thread was quicker. Each instruction here shows in the
    /// throughput, so every other case is left to `admit`.
    #[inline]
    pub(crate) fn admit_plainly(&self, size: usize, lost: impl FnOnce()) -> Option<Load> {
        let word = Word(self.word.load(Relaxed));
        let one = Load::one(size);
        if !word.has_slot(self.limit.count) || word.load().bytes + one.bytes > self.limit.bytes {
            return None;
        }
        let queued = self.add(word, one);
        if queued.is_none() {
            lost();
        }
        queued
    }

    /// Admits what `choose` picks, given the present load and the limit.
    pub(crate) fn admit(
        &self,
        caller: Caller,
        choose: impl Fn(Load, Load) -> Option<Load>,
    ) -> Result<Admitted, Refusal> {
        let mut losses = 0;
        loop {
            let word = Word(self.word.load(Relaxed));
            if word.is_closed() {
                return Err(Refusal::Closed);
            }
            if word.is_gated() && caller != Caller::Starving {
                return Err(Refusal::Full);
            }
            let load = choose(word.load(), self.limit).ok_or(Refusal::Full)?;
            if let Some(queued) = self.add(word, load) {
                return Ok(Admitted { load, queued });
            }
            losses += 1;
            sync::back_off(losses);
        }
    }

    /// Adds `load` unless the word has changed, and returns what is then queued.
    #[inline]
    fn add(&self, word: Word, load: Load) -> Option<Load> {
        let next = word.0 + self.charge(load);
        // Acquire: pairs with `release`, so that the push finds the popped slots free.
        (self.word.compare_exchange(word.0, next, Acquire, Relaxed)).ok()?;
        let mut queued = Word(next).load();
        if let Some(tally) = &self.tally {
            queued.bytes = tally.fetch_add(load.bytes, Relaxed) + load.bytes;
        }
        Some(queued)
    }

    /// Gives back the slots of popped records, and `freed` of the bytes charged. Returns the
    /// reading from just before.
    pub(crate) fn release(&self, popped: Load, freed: u64) -> Reading {
        let tally = self.tally.as_ref();
        let queued = tally.map(|tally| tally.fetch_sub(popped.bytes, Relaxed));
        let charge = self.charge(Load {
            count: popped.count,
            bytes: freed,
        });
        // Release: pairs with `admit`.
        Reading::new(Word(self.word.fetch_sub(charge, Release)), queued)
    }

    pub(crate) fn read(&self) -> Reading {
        let queued = self.tally.as_ref().map(|tally| tally.load(Relaxed));
        Reading::new(Word(self.word.load(Relaxed)), queued)
    }

    /// Returns whether this call was the one that closed it.
    pub(crate) fn close(&self) -> bool {
        !Word(self.word.fetch_or(Word::CLOSED, Relaxed)).is_closed()
    }

    pub(crate) fn shut_gate(&self) {
        self.word.fetch_or(Word::GATED, Relaxed);
    }

    pub(crate) fn open_gate(&self) {
        self.word.fetch_and(!Word::GATED, Relaxed);
    }

    #[inline]
    fn charge(&self, load: Load) -> u64 {
        Word::pack(load) & self.chargeable
    }
}

impl Reading {
    fn new(word: Word, tallied: Option<u64>) -> Self {
        let Load { count, bytes } = word.load();
        Self {
            closed: word.is_closed(),
            queued: Load {
                count,
                bytes: tallied.unwrap_or(bytes),
            },
            charged: bytes,
        }
    }
}
