//! What a poll returns, and what can become of it: it is split, sent back or dropped.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::origin::Origin;
use crate::amount::Amount;
use crate::delivery::{Fate, Loss};
use crate::pick::Pick;
use crate::state::Claim;
use crate::storage::Contents;
use crate::wait::Deadline;

/// All that a batch is made of. An empty one has only its contents.
pub(crate) struct Handout<T> {
    pub(crate) contents: Contents<T>,
    pub(crate) claim: Option<Claim>,
    origin: Option<Arc<Origin<T>>>,
}

impl<T> Handout<T> {
    pub(super) fn new(contents: Contents<T>, claim: Claim, origin: &Arc<Origin<T>>) -> Self {
        Self {
            contents,
            claim: Some(claim),
            origin: Some(Arc::clone(origin)),
        }
    }

    pub(super) fn empty(offset: u64, dropped: u64) -> Self {
        Self {
            contents: Contents::empty(offset, dropped),
            claim: None,
            origin: None,
        }
    }

    /// An empty batch with this one's attempt.
    fn blank(&self, offset: u64) -> Self {
        let mut blank = Self::empty(offset, 0);
        blank.contents.attempt = self.contents.attempt;
        blank
    }

    /// The sum of the records' sizes, even if that is more than a batch shows.
    fn exact_size(&self) -> u128 {
        match &self.origin {
            Some(origin) if self.contents.size == usize::MAX => {
                let records = self.contents.records.iter();
                records.map(|own| origin.sizer.size(own) as u128).sum()
            }
            _ => self.contents.size as u128,
        }
    }

    /// Makes a batch of the picked records.
    pub(crate) fn split_off(&mut self, pick: Pick<'_>) -> Self {
        self.split_off_from(&mut self.exact_size(), pick)
    }

    /// Keeping each record's size would cost every poll, so the sizer is asked again. Whatever it
    /// says, the two parts add up to the `whole`, which then has the size of what is left.
    fn split_off_from(&mut self, whole: &mut u128, pick: Pick<'_>) -> Self {
        let Contents {
            records, positions, ..
        } = &self.contents;
        let count = pick.among(records).count();
        let Some(origin) = self.origin.as_ref().filter(|_| count > 0) else {
            let last = (!records.is_empty()).then(|| positions.last());
            return self.blank(last.map_or(positions.first(), |last| last + 1));
        };
        if count == records.len() {
            let mut rest = self.blank(positions.first());
            rest.contents.dropped = mem::take(&mut self.contents.dropped);
            return mem::replace(self, rest);
        }
        let mut size = 0;
        let mut charge = Amount::ZERO;
        for own in pick.among(records).map(|record| origin.sizer.size(record)) {
            size += own as u128;
            charge += Amount::one(own);
        }
        size = size.min(*whole);
        *whole -= size;
        let sizes = [*whole, size].map(|size| size.try_into().unwrap_or(usize::MAX));
        let contents = self.contents.split_off(pick, sizes);
        let positions = [&self.contents.positions, &contents.positions];
        let split = |claim: &mut Claim| claim.split_off(pick, positions, charge.bytes);
        Self {
            claim: self.claim.as_mut().map(split),
            origin: Some(Arc::clone(origin)),
            contents,
        }
    }

    /// Sends back, in batches, what is beyond `limit`.
    pub(super) fn trimmed_to(self, limit: Amount) -> Self {
        let mut whole = Unseen(self);
        let mut starts = Vec::new();
        if let Some(origin) = &whole.0.origin {
            let mut filled = Amount::ZERO;
            for (index, record) in whole.0.contents.records.iter().enumerate() {
                let next = Amount::one(origin.sizer.size(record));
                if filled.room_for(next, limit).is_none() {
                    starts.push(index);
                    filled = Amount::ZERO;
                }
                filled += next;
            }
        }
        // From the back, each record is moved once. They go back from the front, to stay in order.
        let mut size = whole.0.exact_size();
        let split = |&start: &usize| Unseen(whole.0.split_off_from(&mut size, Pick::From(start)));
        let parts = Vec::from_iter(starts.iter().rev().map(split));
        parts.into_iter().rev().for_each(drop);
        mem::replace(&mut whole.0, Self::empty(0, 0))
    }

    /// Has the batch handed out again after `delay`, if it still has its claim.
    pub(crate) fn retry_after(&mut self, delay: Duration) {
        if let Some(claim) = &self.claim {
            let not_before = claim.shared().settings().runtime.deadline(delay);
            self.contents.attempt = self.contents.attempt.saturating_add(1);
            self.send_back(not_before, self.return_charge());
        }
    }

    pub(super) fn return_charge(&self) -> Amount {
        self.claim
            .as_ref()
            .map_or(Amount::ZERO, Claim::return_charge)
    }

    fn send_back(&mut self, not_before: Deadline, charge: Amount) {
        if let (Some(claim), Some(origin)) = (self.claim.take(), self.origin.take()) {
            let contents = mem::replace(&mut self.contents, Contents::empty(0, 0));
            origin.send_back(contents, claim, not_before, charge);
        }
    }
}

impl<T> Drop for Handout<T> {
    fn drop(&mut self) {
        if self.claim.as_ref().is_some_and(Claim::may_return) {
            self.retry_after(Duration::ZERO);
        } else if let Some(origin) = &self.origin {
            let _abandon = Abandon(self.claim.take());
            origin.recycle(mem::take(&mut self.contents.records));
        }
    }
}

/// A batch that has come back, and is still charged for that. It goes back even if the sizer panics.
struct Unseen<T>(Handout<T>);

impl<T> Drop for Unseen<T> {
    fn drop(&mut self) {
        self.0.send_back(Deadline::Passed, Amount::ZERO);
    }
}

/// Abandons a batch after its records are dropped, even if one of them panics.
struct Abandon(Option<Claim>);

impl Drop for Abandon {
    fn drop(&mut self) {
        if let Some(claim) = self.0.take() {
            claim.settle(&Fate::Lost(Loss::Abandoned));
        }
    }
}
