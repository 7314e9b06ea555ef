//! Records that have left the ring, and are still queued.

use std::collections::VecDeque;

use super::chunk::Epoch;
use super::entry::Entry;
use super::tickets::Numbered;
use crate::amount::Amount;
use crate::delivery::Tickets;

/// The totals of the records that were popped for a batch.
#[derive(Default)]
pub(crate) struct Popped {
    pub(crate) amount: Amount,
    /// The sum of the records' sizes, which unlike their charges have no upper bound.
    pub(crate) size: usize,
    pub(crate) tickets: Tickets,
    /// This is set when the batch is finished.
    pub(crate) epoch: Epoch,
}

impl Popped {
    pub(super) fn add(&mut self, amount: Amount, size: usize) {
        self.amount += amount;
        self.size = self.size.saturating_add(size);
    }
}

pub(super) struct Front<T> {
    /// The start of the next batch.
    pub(super) records: Vec<T>,
    /// The size of each of them, if the batch is left unfinished.
    pub(super) sizes: Vec<usize>,
    pub(super) popped: Popped,
    pub(super) epoch: Epoch,
    /// What comes after them. That is usually one entry that did not fit, since the ring cannot peek.
    pub(super) entries: VecDeque<Entry<T>>,
    pub(super) early_tickets: Vec<Numbered>,
}

impl<T> Default for Front<T> {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            sizes: Vec::new(),
            popped: Popped::default(),
            epoch: 0,
            entries: VecDeque::with_capacity(1),
            early_tickets: Vec::new(),
        }
    }
}

impl<T> Front<T> {
    /// Takes the batch out.
    pub(super) fn finish(&mut self) -> (Vec<T>, Popped) {
        self.sizes.clear();
        if self.entries.len() <= 1 {
            self.entries.shrink_to(1);
        }
        self.popped.epoch = self.epoch;
        let records = std::mem::take(&mut self.records);
        (records, std::mem::take(&mut self.popped))
    }

    /// Turns an unfinished batch back into entries.
    #[cold]
    pub(super) fn undo(&mut self) {
        let mut tickets = std::mem::take(&mut self.popped).tickets;
        let records = std::mem::take(&mut self.records).into_iter();
        for (index, (record, size)) in records.zip(self.sizes.drain(..)).enumerate().rev() {
            let is_own = tickets.last().is_some_and(|(own, _)| *own == index);
            let ticket = is_own.then(|| tickets.pop()).flatten();
            let entry = Entry::new(record, size, self.epoch, ticket.map(|(_, ticket)| ticket));
            self.entries.push_front(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_that_is_undone_leaves_each_ticket_with_its_record() {
        let mut front = Front {
            records: vec![(); 3],
            sizes: vec![0; 3],
            ..Front::default()
        };
        front.popped.tickets.push((1, Default::default()));
        front.undo();
        let has_ticket = |entry: &Entry<()>| matches!(entry, Entry::Boxed(_));
        assert!(
            front
                .entries
                .iter()
                .map(has_ticket)
                .eq([false, true, false])
        );
    }
}
