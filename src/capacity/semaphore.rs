//! The accounts of all room in the queue.

use std::sync::Arc;
use std::time::Duration;

use super::budget::{Budget, Issuer, Word};
use super::limits::LimitValues;
use super::waiters::{Request, Waiters};
use crate::amount::{Amount, MAX_WEIGHT};
use crate::lanes::lease::{Lease, Leases};
use crate::list::Key;
use crate::wait::{Waiter, Wakeups};

/// Why records were not admitted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    Full,
    Closed,
}

/// The semaphore's part of the metrics.
pub(crate) struct Gauges {
    /// The records in the ring and in lanes.
    pub(crate) records: Amount,
    pub(crate) held_bytes: u64,
    pub(crate) peak: Amount,
    pub(crate) blocked_producers: usize,
    pub(crate) blocked_time: Duration,
}

pub(crate) struct Semaphore {
    limits: LimitValues,
    /// The records that are in the ring or about to be pushed, as of the last look at the budget.
    queued: Amount,
    /// The bytes of batches that await acknowledgement.
    held_bytes: u64,
    /// The most records that there have been, and the most bytes charged for records.
    peak: Amount,
    issuer: Issuer,
    waiters: Waiters,
    leases: Leases,
    /// How many threads are recalling leases. No new lease starts meanwhile.
    recalls: usize,
    closed: bool,
}

impl Semaphore {
    pub(crate) fn new(limits: LimitValues) -> Self {
        Self {
            limits,
            queued: Amount::ZERO,
            held_bytes: 0,
            peak: Amount::ZERO,
            issuer: Issuer::default(),
            waiters: Waiters::default(),
            leases: Leases::default(),
            recalls: 0,
            closed: false,
        }
    }

    pub(crate) fn budget(&self) -> Arc<Budget> {
        self.issuer.budget()
    }

    pub(crate) fn limits(&self) -> &LimitValues {
        &self.limits
    }

    pub(crate) fn queued(&self) -> Amount {
        self.queued
    }

    /// Whether there is a record in the ring or in a lane.
    pub(crate) fn has_records(&self) -> bool {
        self.queued.count > 0 || self.has_leases()
    }

    pub(crate) fn has_leases(&self) -> bool {
        !self.leases.is_empty()
    }

    pub(crate) fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub(crate) fn is_recalling(&self) -> bool {
        self.recalls > 0
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    /// All room that is taken, apart from grants and the budget.
    #[inline]
    fn occupied(&self) -> Amount {
        self.queued + self.held() + self.leases.total()
    }

    fn held(&self) -> Amount {
        Amount::new(0, self.held_bytes)
    }

    /// All room that a newcomer cannot have: what is taken, and what those in line need.
    #[inline]
    fn unavailable(&self) -> Amount {
        let taken = self.occupied() + self.waiters.granted();
        if !self.has_waiters() {
            return taken;
        }
        let (mut unavailable, limit) = (taken + self.waiters.needed(), self.limits.queue());
        // Waiters that lack bytes have no use for the spare slots, so a record of no bytes may
        // pass them. But an oversized record needs the queue to itself.
        if self.waiters.first_needs().bytes <= limit.bytes {
            unavailable.bytes = unavailable.bytes.min(limit.bytes.max(taken.bytes));
        }
        unavailable
    }

    /// The slots that are neither taken nor granted. A queue is most often full by count, and this
    /// finds that out quickly.
    #[inline]
    fn free_slots(&self) -> u64 {
        let taken = self.queued.count + self.waiters.granted().count;
        self.limits.queue().count.saturating_sub(taken)
    }

    /// The room that a newcomer may take.
    #[inline]
    fn spare(&self) -> Amount {
        if self.free_slots() == 0 {
            return Amount::ZERO;
        }
        let (unavailable, limit) = (self.unavailable(), self.limits.queue());
        match unavailable.within(limit) {
            true => limit - unavailable,
            false => Amount::ZERO,
        }
    }

    /// Counts the records that producers have admitted from the budget.
    #[inline]
    pub(crate) fn catch_up(&mut self) {
        self.queued += self.issuer.look();
    }

    /// Takes the budget back, so that nothing is admitted but under the lock.
    #[inline]
    fn withdraw_budget(&mut self) {
        self.queued += self.issuer.withdraw();
    }

    /// Puts the spare room into the budget, but no more than `most`.
    ///
    /// If the budget is larger than that, this takes it back and returns false. More records may
    /// have been admitted by then, so the caller has to decide again.
    #[inline]
    pub(crate) fn publish(&mut self, most: Amount, refused: bool) -> bool {
        let spare = self.spare();
        if self.has_waiters() {
            self.issuer.issue(Amount::ZERO, refused && spare.count == 0);
            self.issuer.show_line(true);
            return true;
        }
        let permits = match self.closed {
            true => Amount::ZERO,
            false => spare.min(most).min(Word::MAX),
        };
        if !self.issuer.can_grow_to(permits) {
            self.withdraw_budget();
            return false;
        }
        let full = refused && spare.count == 0 && !self.closed && !self.has_leases();
        self.issuer.issue(permits, full);
        self.issuer.show_line(false);
        true
    }

    /// The room that a producer may fill now, which is at least `least`. A producer that has
    /// waited gives its `place`, and loses it if it has been served.
    #[inline]
    pub(crate) fn acquire(
        &mut self,
        least: Amount,
        place: &mut Option<Key>,
        wakeups: &mut Wakeups,
    ) -> Result<Amount, Refusal> {
        if self.closed {
            return Err(Refusal::Closed);
        }
        self.withdraw_budget();
        let room = match *place {
            None if self.free_slots() == 0 => None,
            None => self.unavailable().room_for(least, self.limits.queue()),
            Some(key) if self.waiters.is_waiting(key) => None,
            Some(_) => Some(self.spare() + self.leave(place, wakeups)),
        };
        room.ok_or(Refusal::Full)
    }

    /// Counts records for which `acquire` has just returned the room.
    pub(crate) fn admit(&mut self, amount: Amount) {
        debug_assert!(self.issuer.is_withdrawn());
        self.queued += amount;
    }

    /// Puts a producer that `acquire` has just refused in line, unless it is there already.
    #[inline]
    pub(crate) fn wait(
        &mut self,
        request: Request,
        place: &mut Option<Key>,
        waiter: &mut Waiter,
        wakeups: &mut Wakeups,
    ) {
        debug_assert!(self.issuer.is_withdrawn() && !self.has_leases());
        let key = *place.get_or_insert_with(|| self.waiters.join(request));
        self.waiters.register(key, waiter, wakeups);
    }

    /// Gives up a place in line, and returns the grant that it had.
    #[inline]
    pub(crate) fn leave(&mut self, place: &mut Option<Key>, wakeups: &mut Wakeups) -> Amount {
        match place.take() {
            Some(key) => self.waiters.leave(key, wakeups),
            None => Amount::ZERO,
        }
    }

    /// Grants room to those at the front of the line, as far as it goes.
    #[inline]
    pub(crate) fn serve(&mut self, wakeups: &mut Wakeups) {
        if !self.has_waiters() || self.free_slots() == 0 {
            return;
        }
        debug_assert!(self.issuer.is_withdrawn() && !self.has_leases());
        let (occupied, limit) = (self.occupied(), self.limits.queue());
        self.waiters.serve(wakeups, |request, granted| {
            let room = (occupied + granted).room_for(request.least, limit)?;
            // A future may never be polled again, so even a long run leaves half for the others.
            let share = request.least + limit.divided_by(2);
            let grant = room.min(request.most).min(share);
            Some(grant.min(Amount::new(grant.count, grant.count * MAX_WEIGHT)))
        });
    }

    /// Gives back the room of records that have been popped. If they await acknowledgement, their
    /// bytes stay charged.
    pub(crate) fn release(&mut self, popped: Amount, hold_bytes: bool) {
        self.note_peak(self.queued);
        self.queued -= popped;
        if hold_bytes {
            self.held_bytes = self.held_bytes.saturating_add(popped.bytes);
        }
    }

    pub(crate) fn release_held(&mut self, bytes: u64) {
        self.note_peak(self.queued);
        self.held_bytes = self.held_bytes.saturating_sub(bytes);
    }

    /// Every peak ends at a release, so an enqueue need not look for one.
    fn note_peak(&mut self, records: Amount) {
        self.peak = self.peak.max(records + self.held());
    }

    /// The largest lease that a lane may have now, out of the room that `acquire` returned.
    ///
    /// Each lane gets a quarter of what the others leave of half the queue. So leases together
    /// stay well under the limits, and many lanes come to have equal shares.
    pub(crate) fn largest_lease(&self, room: Amount) -> Amount {
        if self.is_recalling() || self.has_waiters() {
            return Amount::ZERO;
        }
        let unleased = self.limits.queue().divided_by(2) - self.leases.total();
        room.min(unleased.divided_by(4)).min(Word::MAX)
    }

    /// Starts a lease of `size`, of which `first` is used already.
    pub(crate) fn start_lease(&mut self, lease: &Arc<Lease>, size: Amount, first: Amount) -> Key {
        debug_assert!(self.issuer.is_withdrawn() && first.within(size));
        self.leases.start(lease, size, first)
    }

    /// Counts the records of a lease as queued, frees the rest of it, and returns their amount.
    pub(crate) fn end_lease(&mut self, key: Key) -> Amount {
        let used = self.leases.end(key);
        self.queued += used;
        used
    }

    /// Stops lanes from staging more records, until `end_recall`.
    pub(crate) fn begin_recall(&mut self) {
        self.recalls += 1;
        self.leases.revoke_all();
    }

    pub(crate) fn end_recall(&mut self) {
        self.recalls -= 1;
    }

    /// A lower limit evicts nothing. Nothing more is admitted until there is room under it.
    pub(crate) fn set_limits(&mut self, limits: LimitValues) {
        self.leases.revoke_all();
        self.limits = limits;
    }

    /// Stops all admission, and returns whether the queue was open until now.
    pub(crate) fn close(&mut self, wakeups: &mut Wakeups) -> bool {
        // From here on the count of queued records is final, but for what lanes hand in.
        self.withdraw_budget();
        self.leases.revoke_all();
        self.waiters.serve(wakeups, |_, _| Some(Amount::ZERO));
        !std::mem::replace(&mut self.closed, true)
    }

    pub(crate) fn gauges(&mut self) -> Gauges {
        let records = self.queued + self.leases.staged();
        self.note_peak(records);
        Gauges {
            records,
            held_bytes: self.held_bytes,
            peak: self.peak,
            blocked_producers: self.waiters.len(),
            blocked_time: self.waiters.waited(),
        }
    }
}
