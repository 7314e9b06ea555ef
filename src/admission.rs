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

/// Offers until it is accepted, the queue closes or the time is up.
pub(crate) fn block(
    state: &State,
    timeout: Duration,
    mut offer: impl FnMut(Caller) -> Verdict,
) -> Verdict {
    let mut admission = Admission::new(state, timeout);
    wait::block(&state.yielder, || admission.attempt(&mut offer))
}

/// One producer's wait for room. Dropping it gives up.
pub(crate) struct Admission<'q> {
    state: &'q State,
    timeout: Duration,
    place: Option<Place<'q>>,
}

impl<'q> Admission<'q> {
    pub(crate) fn new(state: &'q State, timeout: Duration) -> Self {
        Self {
            state,
            timeout,
            place: None,
        }
    }

    pub(crate) fn attempt(
        &mut self,
        offer: &mut impl FnMut(Caller) -> Verdict,
    ) -> Step<'q, Verdict> {
        let mut verdict = offer(Caller::Anyone);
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
