//! Room for a record that is not built yet: getting it, filling it, and giving it back.

use std::time::Duration;

use super::enqueue::{self, Verdict, try_budget};
use super::offer::{Leftover, Offer, Record};
use super::parts::Queue;
use crate::amount::Amount;
use crate::capacity::{Miss, PLENTY, Refusal, Request, Semaphore};
use crate::state::State;
use crate::storage::Store;

/// An offer of no record, which waits for room as any other does.
pub(crate) struct Reservation(Option<Amount>);

impl Reservation {
    pub(crate) fn new(room: Amount) -> Self {
        Self(Some(room))
    }
}

impl<T> Offer<T> for Reservation {
    #[inline]
    fn request(&self) -> Option<Request> {
        self.0.map(Request::single)
    }

    #[inline]
    fn push(&mut self, _store: &Store<T>, _room: Amount) -> Amount {
        self.0.take().unwrap_or_default()
    }

    #[inline]
    fn acquire_unlocked(queue: &Queue<T>, room: Amount) -> Result<(), Miss> {
        if queue.standby.take(room) {
            return Ok(());
        }
        Err(queue.budget.miss(room).unwrap_or(Miss::Rationed))
    }

    fn charge(capacity: &mut Semaphore, room: Amount, _in_bulk: bool) {
        capacity.reserve(room);
    }
}

/// Without the lock, a record and its permit both count for a moment, which must not fill the queue.
#[inline]
fn is_plentiful<T>(queue: &Queue<T>, reserved: Amount, record: Amount) -> bool {
    reserved
        .max(record)
        .times(PLENTY)
        .within(queue.budget.left())
}

/// The fast path of `fill`. The permit ends only if this succeeds.
#[inline(always)]
pub(crate) fn try_fast<T>(
    queue: &Queue<T>,
    reserved: &mut Option<Amount>,
    record: T,
) -> Result<(), Leftover<T>> {
    let room = reserved.unwrap_or_default();
    let (record, size) = queue.measure(record);
    if !is_plentiful(queue, room, Amount::one(size)) {
        return Err(Leftover::new(record, size));
    }
    enqueue::try_measured(queue, record, size, Duration::ZERO)?;
    *reserved = None;
    release(queue, room);
    Ok(())
}

/// Enqueues a record in place of a permit that has `reserved` room. The permit ends either way.
#[inline]
pub(crate) fn fill<T>(queue: &Queue<T>, reserved: Amount, record: &mut Record<'_, T>) -> Verdict {
    if is_plentiful(queue, reserved, record.amount()) && try_budget(queue, record).is_ok() {
        release(queue, reserved);
        return Ok(());
    }
    let state = &mut *queue.lock();
    let verdict = admit(queue, state, reserved, record);
    state.end_permit(reserved, false);
    if verdict == Err(Refusal::Full) {
        state.readiness.note_refusal();
    }
    verdict
}

fn admit<T>(
    queue: &Queue<T>,
    state: &mut State,
    reserved: Amount,
    record: &mut Record<'_, T>,
) -> Verdict {
    if state.capacity.is_closed() {
        return Err(Refusal::Closed);
    }
    let amount = record.amount();
    if !state.capacity.fits_in_place(amount, reserved) {
        queue.recall(state, &mut None);
        if !state.capacity.fits_in_place(amount, reserved) {
            return Err(Refusal::Full);
        }
    }
    record.push(&queue.store, amount);
    state.capacity.admit(amount, false);
    Ok(())
}

/// Ends a permit that has `reserved` room.
#[inline]
pub(crate) fn release<T>(queue: &Queue<T>, reserved: Amount) {
    if !queue.standby.give(reserved) {
        queue.lock().end_permit(reserved, true);
    }
}
