//! Getting into the queue: the one attempt behind blocking, timed and async enqueues.
//!
//! An offer is a closure that admits and pushes a record or a piece of a run, or is refused.

use std::time::Duration;

use crate::ledger::{Caller, Refusal};
use crate::line::Place;
use crate::state::State;
use crate::wait::{self, Deadline, Step};

pub(crate) type Verdict = Result<(), Refusal>;

/// A timeout that never comes.
pub(crate) const FOREVER: Duration = Duration::MAX;

/// Offers once.
#[inline]
pub(crate) fn now(state: &State, offer: impl FnOnce(Caller) -> Verdict) -> Verdict {
    let verdict = offer(Caller::NonBlocking);
    if verdict == Err(Refusal::Full) {
        // Or a queue that is full by bytes, yet short of a batch, would stay so until a timeout.
        state.refused();
    }
    verdict
}

/// Offers until it is accepted, the queue closes or the time is up.
#[inline]
pub(crate) fn blocking(
    state: &State,
    timeout: Duration,
    mut offer: impl FnMut(Caller) -> Verdict,
) -> Verdict {
    match offer(Caller::Blocking) {
        Err(Refusal::Full) => block(state, timeout, &mut offer),
        verdict => verdict,
    }
}

#[cold]
fn block(state: &State, timeout: Duration, offer: &mut dyn FnMut(Caller) -> Verdict) -> Verdict {
    let mut admission = Admission::new(state, Caller::Blocking, timeout);
    wait::block(|| admission.attempt(offer))
}

/// One producer's wait for room. Dropping it gives up.
pub(crate) struct Admission<'q> {
    state: &'q State,
    caller: Caller,
    timeout: Duration,
    place: Option<Place<'q>>,
}

impl<'q> Admission<'q> {
    pub(crate) fn new(state: &'q State, caller: Caller, timeout: Duration) -> Self {
        Self {
            state,
            caller,
            timeout,
            place: None,
        }
    }

    pub(crate) fn attempt(
        &mut self,
        offer: &mut dyn FnMut(Caller) -> Verdict,
    ) -> Step<'q, Verdict> {
        let mut verdict = offer(self.caller);
        if verdict == Err(Refusal::Full) && self.place.as_ref().is_some_and(Place::claim_gate) {
            verdict = offer(Caller::Starving);
        }
        if verdict != Err(Refusal::Full) {
            return Step::Done(verdict);
        }
        let state = self.state;
        let round = state.refused();
        let place = self.place.get_or_insert_with(|| Place::join(state, round));
        place.refused(round);
        let deadline = Deadline::from(place.since, self.timeout);
        if deadline.has_come() {
            return Step::Done(verdict);
        }
        // Woken by a release, by the gate opening, and by close.
        Step::Wait(&state.room, deadline)
    }
}
