//! The tickets of the records in the ring.
//!
//! A slot has no room for a ticket, so that goes through a list of its own, just before its record.
//! Two producers can reach the list in one order and the ring in the other, so both carry a number.
//! No lock keeps them in step, because a producer that stalled anywhere between the two pushes
//! would hold up all others.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::chunk::Epoch;
use crate::delivery::Completion;
use crate::sys::Unbounded;

pub(super) struct Numbered {
    number: u32,
    /// The record's epoch, in whose place its header has the number.
    pub(super) epoch: Epoch,
    pub(super) ticket: Arc<Completion>,
}

#[derive(Default)]
pub(super) struct TicketList {
    list: Unbounded<Numbered>,
    /// It only has to give different numbers to the tickets that are queued, so it is relaxed.
    next_number: CachePadded<AtomicU32>,
}

impl TicketList {
    /// Returns the ticket's number.
    #[inline]
    pub(super) fn push(&self, ticket: &Arc<Completion>, epoch: Epoch) -> u32 {
        let number = self.next_number.fetch_add(1, Relaxed);
        let ticket = Arc::clone(ticket);
        self.list.push(Numbered {
            number,
            epoch,
            ticket,
        });
        number
    }

    /// Takes the ticket of a record that has been popped. Those that come `early`, before their
    /// records, wait there. They are at most one for each thread.
    #[inline]
    pub(super) fn take(&self, number: u32, early: &mut Vec<Numbered>) -> Numbered {
        if let Some(index) = early.iter().position(|other| other.number == number) {
            return early.swap_remove(index);
        }
        loop {
            let next = self.list.pop();
            let next = next.expect("a ticket is pushed before its record");
            if next.number == number {
                return next;
            }
            early.push(next);
        }
    }
}
