//! Handing out a batch that has come back.

use super::handout::Handout;
use super::parts::Queue;
use crate::amount::Amount;
use crate::state::Locked;

/// Takes the first batch that is due, within the batch limits that are in effect.
pub(super) fn take<'q, T>(queue: &'q Queue<T>, mut state: Locked<'q>) -> Option<Handout<T>> {
    let (contents, claim) = queue.origin.take_due(&mut state)?;
    let whole = Amount::new(contents.positions.len(), contents.size as u64);
    let limit = state.capacity.limits().batch();
    let mut handout = Handout::new(contents, claim, &queue.origin);
    if whole.count > 1 && !whole.within(limit) {
        // Splitting runs the sizer, and so needs the lock released. All of the batch stays charged
        // meanwhile, so no producer gets its room and the stream does not end.
        drop(state);
        handout = handout.trimmed_to(limit);
        state = queue.lock();
    }
    state.release_returned(handout.return_charge());
    Some(handout)
}
