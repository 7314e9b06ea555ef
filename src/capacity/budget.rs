//! The budget: one atomic word of room, from which producers help themselves.
//!
//! ```text
//!  63                        26   25   24               0
//! ┌────────────────────────────┬──────┬──────────────────┐
//! │           bytes            │ flag │      count       │
//! └────────────────────────────┴──────┴──────────────────┘
//! ```
//!
//! Producers only ever subtract. The [`Issuer`], under the queue's lock, remembers what it last
//! saw in the word, so the difference tells it what has been admitted since.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crossbeam_utils::CachePadded;

use crate::amount::{Amount, MAX_BYTES, MAX_RECORDS};
use crate::sys::AtomicU64;
use crate::sys::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// An amount in one word.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Word(pub(crate) u64);

impl Word {
    /// The most that a word holds.
    pub(crate) const MAX: Amount = Amount::new(MAX_RECORDS, MAX_BYTES);

    /// In the budget, this says that the queue has no room for any record, and that a refusal has
    /// already made a batch due. Another producer can then be refused without the lock, nine times
    /// as fast. The standby has it while it is open.
    pub(super) const FLAG: Self = Self(1 << 25);
    const BYTES_SHIFT: u32 = 26;

    #[inline]
    pub(crate) fn pack(amount: Amount) -> Self {
        debug_assert!(amount.within(Self::MAX));
        Self(amount.count + (amount.bytes << Self::BYTES_SHIFT))
    }

    #[inline]
    pub(crate) fn amount(self) -> Amount {
        Amount::new(self.0 % Self::FLAG.0, self.0 >> Self::BYTES_SHIFT)
    }

    #[inline]
    pub(super) fn is_flagged(self) -> bool {
        self.0 & Self::FLAG.0 != 0
    }

    #[inline]
    fn miss(self) -> Miss {
        if self.is_flagged() {
            Miss::Full
        } else {
            Miss::Short
        }
    }

    /// The sum, if a word holds it.
    #[inline]
    pub(super) fn more(self, amount: Amount) -> Option<Self> {
        (self.amount() + amount)
            .within(Self::MAX)
            .then(|| Self(self.0 + Self::pack(amount).0))
    }

    /// What is left after `amount` is taken, if there is that much.
    #[inline]
    pub(crate) fn less(self, amount: Amount) -> Option<Self> {
        amount
            .within(self.amount())
            .then(|| Self(self.0 - Self::pack(amount).0))
    }
}

/// Why the budget gave no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Miss {
    /// Another producer was quicker. Try again.
    Raced,
    /// There was too little. Ask the semaphore.
    Short,
    /// There may be enough, but it is for the semaphore to give.
    Rationed,
    /// The queue is full.
    Full,
}

#[derive(Default)]
pub(crate) struct Budget {
    word: CachePadded<AtomicU64>,
    /// It only decides who goes first, so it is relaxed, and loom need not see it.
    is_rationed: AtomicBool,
}

impl Budget {
    /// Makes one try at taking room. Each instruction here shows in the throughput.
    #[inline]
    pub(crate) fn try_acquire(&self, amount: Amount) -> Result<(), Miss> {
        let word = Word(self.word.load(Relaxed));
        let Some(left) = word.less(amount) else {
            return Err(word.miss());
        };
        // This acquires from `Issuer::issue`, so that the push finds the popped slots free. It
        // releases to the issuer's reads, so that the gauges see a renewal's mark on its lease.
        let swapped = self.word.compare_exchange(word.0, left.0, AcqRel, Relaxed);
        swapped.map(drop).map_err(|_| Miss::Raced)
    }

    /// Tries until it has the room, or there is too little.
    #[inline]
    pub(crate) fn acquire(&self, amount: Amount) -> Result<(), Miss> {
        loop {
            match self.try_acquire(amount) {
                Err(Miss::Raced) => {}
                outcome => return outcome,
            }
        }
    }

    /// Why `acquire` would fail, if it would.
    #[inline]
    pub(crate) fn miss(&self, amount: Amount) -> Option<Miss> {
        let word = Word(self.word.load(Relaxed));
        word.less(amount).is_none().then(|| word.miss())
    }

    #[inline]
    pub(crate) fn left(&self) -> Amount {
        Word(self.word.load(Relaxed)).amount()
    }

    /// Whether runs and leases have to ask the semaphore, which counts their shares.
    #[inline]
    pub(crate) fn is_rationed(&self) -> bool {
        self.is_rationed.load(Relaxed)
    }
}

/// The semaphore's side of the budget.
///
/// Its reads acquire from `Budget::try_acquire`. An enqueue that races one is counted the next time.
#[derive(Default)]
pub(super) struct Issuer {
    budget: Arc<Budget>,
    /// The word as it was last seen or written. While its count is zero, nobody else changes it.
    seen: Word,
}

impl Issuer {
    pub(super) fn budget(&self) -> Arc<Budget> {
        Arc::clone(&self.budget)
    }

    pub(super) fn seen(&self) -> Amount {
        self.seen.amount()
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        self.seen.amount().count == 0
    }

    /// Returns what producers have taken since the last look.
    #[inline]
    pub(super) fn look(&mut self) -> Amount {
        if self.is_withdrawn() {
            return Amount::ZERO;
        }
        let before = std::mem::replace(&mut self.seen, Word(self.budget.word.load(Acquire)));
        before.amount() - self.seen.amount()
    }

    /// Takes all room back, and returns what producers have taken since the last look.
    #[inline]
    pub(super) fn withdraw(&mut self) -> Amount {
        if self.is_withdrawn() {
            return Amount::ZERO;
        }
        let left = Word(self.budget.word.swap(0, Acquire));
        std::mem::take(&mut self.seen).amount() - left.amount()
    }

    /// Whether `issue` can get to `room` by adding to the word.
    pub(super) fn can_grow_to(&self, room: Amount) -> bool {
        self.is_withdrawn() || self.seen.amount().within(room)
    }

    /// Makes the budget `room`, less whatever producers have taken since the last look.
    #[inline]
    pub(super) fn issue(&mut self, room: Amount, full: bool) {
        debug_assert!(self.can_grow_to(room) && (!full || room.count == 0));
        let word = Word(Word::pack(room).0 | if full { Word::FLAG.0 } else { 0 });
        if word == self.seen {
            return;
        }
        // Release pairs with `Budget::try_acquire`.
        if self.is_withdrawn() {
            self.budget.word.store(word.0, Release);
        } else {
            self.budget.word.fetch_add(word.0 - self.seen.0, Release);
        }
        self.seen = word;
    }

    #[inline]
    pub(super) fn show_rationed(&self, is_rationed: bool) {
        // Producers read this for each run, so it is written only when it changes.
        if self.budget.is_rationed() != is_rationed {
            self.budget.is_rationed.store(is_rationed, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_issuer_learns_what_was_taken_whenever_it_looks() {
        let mut issuer = Issuer::default();
        let budget = issuer.budget();
        issuer.issue(Amount::new(2, 10), false);
        assert_eq!(budget.try_acquire(Amount::one(7)), Ok(()));
        assert_eq!(budget.try_acquire(Amount::one(4)), Err(Miss::Short));
        issuer.issue(Amount::new(3, 11), false);
        assert_eq!(budget.try_acquire(Amount::one(4)), Ok(()));
        assert_eq!(issuer.look(), Amount::new(2, 11));
        assert_eq!(budget.try_acquire(Amount::one(0)), Ok(()));
        assert_eq!(issuer.withdraw(), Amount::one(0));
        issuer.issue(Amount::ZERO, true);
        assert_eq!(budget.try_acquire(Amount::one(0)), Err(Miss::Full));
        assert_eq!(budget.miss(Amount::one(0)), Some(Miss::Full));
    }

    #[test]
    fn producers_see_whether_it_is_rationed() {
        let issuer = Issuer::default();
        for is_rationed in [true, false] {
            issuer.show_rationed(is_rationed);
            assert_eq!(issuer.budget().is_rationed(), is_rationed);
        }
    }

    #[test]
    fn the_largest_amount_fits_the_word() {
        assert_eq!(Word::pack(Word::MAX).amount(), Word::MAX);
    }
}
