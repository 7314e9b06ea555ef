//! The room that permits hold.
//!
//! A permit cannot come from the budget, because consumers wait for each record that the budget
//! admits. So the first permits take the lock. While room is plentiful, those that end leave theirs
//! on *standby*, in atomic words from which the next ones take it.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::budget::Word;
use crate::amount::Amount;
use crate::sys::Ordering::Relaxed;
use crate::sys::{AtomicU64, SHARDS, thread_number};

/// Room is plentiful while there is enough for this many more records.
pub(crate) const PLENTY: u64 = 64;

/// It is relaxed, because no record is pushed on the strength of it: the budget or the lock admits
/// a permit's record. Spreading threads over several words is worth 12 to 15% to two of them.
#[derive(Default)]
pub(crate) struct Standby([CachePadded<AtomicU64>; SHARDS]);

impl Standby {
    /// Returns whether there was that much. Permits may end on other threads than they begin on.
    #[inline]
    pub(crate) fn take(&self, room: Amount) -> bool {
        let own = thread_number();
        (own..own + SHARDS).any(|index| self.change(index, |word| word.less(room)))
    }

    /// Returns whether it was open, and has kept the room.
    #[inline]
    pub(crate) fn give(&self, room: Amount) -> bool {
        self.change(thread_number(), |word| {
            word.more(room).filter(|_| word.is_flagged())
        })
    }

    #[inline]
    fn change(&self, index: usize, change: impl Fn(Word) -> Option<Word>) -> bool {
        let change = |word| change(Word(word)).map(|word| word.0);
        self.0[index % SHARDS]
            .fetch_update(Relaxed, Relaxed, change)
            .is_ok()
    }
}

/// The semaphore's side of permits.
#[derive(Default)]
pub(super) struct Reservations {
    /// That of all permits, and what is on standby.
    room: Amount,
    standby: Arc<Standby>,
    is_standby_open: bool,
}

impl Reservations {
    pub(super) fn standby(&self) -> Arc<Standby> {
        Arc::clone(&self.standby)
    }

    #[inline]
    pub(super) fn room(&self) -> Amount {
        self.room
    }

    #[inline]
    pub(super) fn is_standby_open(&self) -> bool {
        self.is_standby_open
    }

    pub(super) fn begin(&mut self, room: Amount) {
        self.room += room;
    }

    /// Frees the room of a permit, unless it `may_stand_by`.
    pub(super) fn end(&mut self, room: Amount, may_stand_by: bool) {
        if may_stand_by && !self.is_standby_open {
            self.is_standby_open = true;
            for word in &self.standby.0 {
                word.store(Word::FLAG.0, Relaxed);
            }
        }
        if !(may_stand_by && self.standby.give(room)) {
            self.room -= room;
        }
    }

    /// Frees what is on standby. From here on, permits begin and end under the lock.
    #[inline]
    pub(super) fn close_standby(&mut self) {
        if self.is_standby_open {
            self.is_standby_open = false;
            for word in &self.standby.0 {
                self.room -= Word(word.swap(0, Relaxed)).amount();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_open_standby_passes_room_from_any_thread_to_any_other() {
        let (mut reservations, one) = (Reservations::default(), Amount::one(5));
        let standby = reservations.standby();
        reservations.begin(one.times(21));
        assert!(!standby.give(one) && !reservations.is_standby_open());
        reservations.end(one, true);
        assert!(reservations.is_standby_open() && standby.take(one) && !standby.take(one));
        for _ in 0..20 {
            assert!(std::thread::scope(|scope| scope
                .spawn(|| standby.give(one))
                .join()
                .unwrap()));
            assert!(standby.take(one));
        }
        reservations.end(one, true);
        reservations.end(one, true);
        assert_eq!(reservations.room(), one.times(21));
        reservations.close_standby();
        assert_eq!(reservations.room(), one.times(19));
    }
}
