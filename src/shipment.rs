//! One call of `enqueue_batch`: the caller's records on their way in, piece by piece.

use crate::admission::Verdict;
use crate::entry::Entry;
use crate::ledger::Caller;
use crate::queue::Queue;
use crate::run::Run;

/// When this is dropped, the records that were not accepted are back in the caller's vector.
pub(crate) struct Shipment<'a, T> {
    queue: &'a Queue<T>,
    home: &'a mut Vec<T>,
    /// The records still to go. Meanwhile `home` has the run's own buffer.
    rest: Option<Box<Run<T>>>,
}

impl<'a, T> Shipment<'a, T> {
    /// Sizes all records before any is admitted, so a panicking sizer leaves the queue as it was.
    pub(crate) fn new(queue: &'a Queue<T>, home: &'a mut Vec<T>) -> Self {
        let rest = (!home.is_empty()).then(|| queue.stock.take_run());
        // Built first, so that its drop returns the run to the stock if the sizer panics.
        let mut shipment = Self { queue, home, rest };
        if let Some(run) = &mut shipment.rest {
            run.load(shipment.home, &*queue.sizer);
        }
        shipment
    }

    pub(crate) fn is_done(&self) -> bool {
        self.rest.as_ref().is_none_or(|rest| rest.len() == 0)
    }

    /// Admits and pushes as many of the records as there is room for.
    pub(crate) fn offer(&mut self, caller: Caller) -> Verdict {
        let Some(rest) = &mut self.rest else {
            return Ok(());
        };
        let Queue { state, stock, .. } = self.queue;
        let admitted = (state.ledger).admit(caller, |present, limit| rest.front(present, limit))?;
        let count = admitted.load.count as usize;
        let run = if count == rest.len() && rest.is_snug() {
            // The caller's buffer goes along uncopied, and it keeps one as good.
            self.home.reserve_exact(rest.capacity());
            self.rest.take()
        } else {
            let mut piece = stock.take_run();
            rest.split_into(admitted.load, &mut piece);
            Some(piece)
        };
        if let Some(run) = run {
            let epoch = self.queue.epoch();
            self.queue.push(Entry::Run(run, epoch), admitted.queued);
        }
        Ok(())
    }
}

impl<T> Drop for Shipment<'_, T> {
    fn drop(&mut self) {
        if let Some(mut rest) = self.rest.take() {
            // After a panic in the sizer, the records have never left.
            if self.home.is_empty() {
                rest.swap_records(self.home);
            }
            self.queue.stock.put_run(rest);
        }
    }
}
