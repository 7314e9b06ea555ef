//! The budget: one atomic word of permits, from which producers help themselves.
//!
//! ```text
//!  63                        26   25   24               0
//! ┌────────────────────────────┬──────┬──────────────────┐
//! │           bytes            │ full │      count       │
//! └────────────────────────────┴──────┴──────────────────┘
//! ```
//!
//! Producers only ever subtract. The [`Issuer`], under the queue's lock, remembers what it last
//! saw in the word, so the difference tells it what has been admitted since.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::amount::{Amount, MAX_BYTES, MAX_RECORDS};
use crate::sys::Ordering::{Acquire, Relaxed, Release};
use crate::sys::{AtomicBool, AtomicU64};

/// An amount in one word.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Word(pub(crate) u64);

impl Word {
    /// The most that a word holds.
    pub(crate) const MAX: Amount = Amount::new(MAX_RECORDS, MAX_BYTES);

    /// The queue has no room for any record, and a refusal has already made a batch due. Another
    /// producer can then be refused without the lock.
    const FULL: u64 = 1 << 25;
    const BYTES_SHIFT: u32 = 26;

    #[inline]
    pub(crate) fn pack(amount: Amount) -> Self {
        debug_assert!(amount.within(Self::MAX));
        Self(amount.count + (amount.bytes << Self::BYTES_SHIFT))
    }

    #[inline]
    pub(crate) fn amount(self) -> Amount {
        Amount::new(self.0 % Self::FULL, self.0 >> Self::BYTES_SHIFT)
    }

    #[inline]
    fn miss(self) -> Miss {
        match self.0 & Self::FULL {
            0 => Miss::Short,
            _ => Miss::Full,
        }
    }

    /// What is left after `amount` is taken, if there is that much.
    #[inline]
    pub(crate) fn less(self, amount: Amount) -> Option<Self> {
        (amount.within(self.amount())).then(|| Self(self.0 - Self::pack(amount).0))
    }
}

/// Why the budget gave no permits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Miss {
    /// Another producer was quicker. Try again.
    Raced,
    /// There were too few. Ask the semaphore.
    Short,
    /// The queue is full.
    Full,
}

#[derive(Default)]
pub(crate) struct Budget {
    word: CachePadded<AtomicU64>,
    /// Whether producers wait in line. It is relaxed, because it only decides whether to spin.
    has_line: AtomicBool,
}

impl Budget {
    /// Makes one try at taking permits. Each instruction here shows in the throughput.
    #[inline]
    pub(crate) fn try_acquire(&self, amount: Amount) -> Result<(), Miss> {
        let word = Word(self.word.load(Relaxed));
        let Some(left) = word.less(amount) else {
            return Err(word.miss());
        };
        // Acquire pairs with `Issuer::issue`, so that the push finds the popped slots free.
        let swapped = self.word.compare_exchange(word.0, left.0, Acquire, Relaxed);
        swapped.map(drop).map_err(|_| Miss::Raced)
    }

    /// Tries until it has the permits, or there are too few.
    #[inline]
    pub(crate) fn acquire(&self, amount: Amount) -> Result<(), Miss> {
        loop {
            match self.try_acquire(amount) {
                Err(Miss::Raced) => {}
                outcome => return outcome,
            }
        }
    }

    /// What a producer learns without asking for permits.
    #[inline]
    pub(crate) fn miss(&self) -> Miss {
        Word(self.word.load(Relaxed)).miss()
    }

    pub(crate) fn count(&self) -> u64 {
        Word(self.word.load(Relaxed)).amount().count
    }

    pub(crate) fn has_line(&self) -> bool {
        self.has_line.load(Relaxed)
    }
}

/// The semaphore's side of the budget.
///
/// Its reads are relaxed. An enqueue that has returned, or whose record was popped, happened
/// before them by other means, and one that races them is counted the next time.
#[derive(Default)]
pub(crate) struct Issuer {
    budget: Arc<Budget>,
    /// The word as it was last seen or written. While its count is zero, nobody else changes it.
    seen: Word,
    has_line: bool,
}

impl Issuer {
    pub(crate) fn budget(&self) -> Arc<Budget> {
        Arc::clone(&self.budget)
    }

    pub(crate) fn is_withdrawn(&self) -> bool {
        self.seen.amount().count == 0
    }

    /// Returns what producers have taken since the last look.
    #[inline]
    pub(crate) fn look(&mut self) -> Amount {
        if self.is_withdrawn() {
            return Amount::ZERO;
        }
        let before = std::mem::replace(&mut self.seen, Word(self.budget.word.load(Relaxed)));
        before.amount() - self.seen.amount()
    }

    /// Takes all permits back, and returns what producers have taken since the last look.
    #[inline]
    pub(crate) fn withdraw(&mut self) -> Amount {
        if self.is_withdrawn() {
            return Amount::ZERO;
        }
        let left = Word(self.budget.word.swap(0, Relaxed));
        std::mem::take(&mut self.seen).amount() - left.amount()
    }

    /// Whether `issue` can get to `permits` by adding to the word.
    pub(crate) fn can_grow_to(&self, permits: Amount) -> bool {
        self.is_withdrawn() || self.seen.amount().within(permits)
    }

    /// Makes the budget `permits`, less whatever producers have taken since the last look.
    #[inline]
    pub(crate) fn issue(&mut self, permits: Amount, full: bool) {
        debug_assert!(self.can_grow_to(permits) && (!full || permits.count == 0));
        let word = Word(Word::pack(permits).0 | if full { Word::FULL } else { 0 });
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

    pub(crate) fn show_line(&mut self, has_line: bool) {
        if std::mem::replace(&mut self.has_line, has_line) != has_line {
            self.budget.has_line.store(has_line, Relaxed);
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
    }

    #[test]
    fn the_largest_amount_fits_the_word() {
        assert_eq!(Word::pack(Word::MAX).amount(), Word::MAX);
    }
}
