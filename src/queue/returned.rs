//! Handing out a batch that has come back.

use super::handout::Handout;
use super::parts::Queue;
use crate::amount::Amount;
use crate::state::{Locked, Shared};

/// Takes the first batch that is due, within the batch limits that are in effect.
pub(super) fn take<T>(queue: &Queue<T>, mut state: Locked<'_>) -> Option<Handout<T>> {
    let (contents, claim) = queue.origin.take_due(&mut state)?;
    let whole = Amount::new(contents.positions.len(), contents.size as u64);
    let limit = state.capacity.limits().batch();
    let charge = claim.return_charge();
    let handout = Handout::new(contents, claim, &queue.origin);
    if whole.count == 1 || whole.within(limit) {
        state.capacity.release_returned(charge);
        return Some(handout);
    }
    // Splitting runs the sizer, and so needs the lock released.
    drop(state);
    let _charge = Charge(&queue.shared, charge);
    Some(handout.trimmed_to(limit))
}

/// The room of a batch that is being split. It stays charged until the other parts are back, so
/// that no producer gets it and the stream does not end.
struct Charge<'s>(&'s Shared, Amount);

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        self.0.lock().capacity.release_returned(self.1);
    }
}
