//! What only the parts show: their memory, and their shortcuts.

use super::buffer::Buffer;
use super::pile::{Item, Note, Stamp};
use super::ranks::{Ranks, Standing};
use super::schedule::Schedule;
use super::*;
use crate::amount::Amount;
use crate::list::List;
use crate::storage::{Epoch, Store};
use crate::sys::Instant;
use crate::wait::Deadline;

fn item(position: u64) -> Item<u8> {
    let note = Note { position, size: 0 };
    Item {
        record: 0,
        note,
        ticket: None,
    }
}

fn stamp(epoch: Epoch) -> Stamp {
    let due_at = Deadline::Never;
    Stamp { epoch, due_at }
}

#[test]
fn the_record_that_fills_a_key_is_not_taken_quietly_even_behind_a_cut() {
    let (mut buffer, limit) = (Buffer::default(), Amount::new(3, u64::MAX));
    buffer.expect(3);
    buffer.push(item(0), stamp(0), limit);
    assert!(buffer.quiet_pile(0, 0).is_some());
    buffer.push(item(1), stamp(1), limit);
    assert!(buffer.quiet_pile(0, 1).is_none());
}

#[test]
fn a_short_batch_does_not_keep_the_memory_of_a_full_one() {
    let mut buffer = Buffer::default();
    buffer.expect(100);
    buffer.push(item(0), stamp(0), Amount::UNLIMITED);
    assert_eq!(
        buffer
            .take_batch(Amount::UNLIMITED)
            .contents
            .records
            .capacity(),
        1
    );
}

#[test]
fn a_key_that_has_shrunk_does_not_lead_by_what_it_held() {
    let mut keys = List::default();
    let [shrunk, other] = [0, 1].map(|oldest| Standing {
        amount: Amount::new(1 + oldest, 1 + oldest),
        oldest,
        key: keys.push_back(()),
    });
    let (mut ranks, amount) = (Ranks::default(), Amount::new(9, 9));
    ranks.extend([Standing { amount, ..shrunk }, shrunk, other]);
    assert_eq!(ranks.len(), 3);
    let now = |key| [shrunk, other].into_iter().find(|own| own.key == key);
    assert!(ranks.leaders(now).eq([other; 2]));
}

#[test]
fn a_key_that_gets_a_record_is_no_longer_idle() {
    let mut schedule = Schedule::new(1);
    let key = schedule.new_buffer();
    assert!(schedule.is_mostly_idle());
    schedule.add(key, item(0), stamp(0));
    assert!(!schedule.is_mostly_idle());
}

#[test]
fn a_sort_leaves_the_records_that_were_not_counted_yet() {
    let store = Store::new(600);
    (0..600).for_each(|_| store.push(&mut Some(0u8), 0, None));
    let arrivals = Arrivals {
        first: 0,
        count: 300,
        due_at: Deadline::Never,
        are_ripe: true,
    };
    let demand = Demand {
        now: Instant::now(),
        due_until: 0,
        lacks_room: false,
    };
    let (popped, _) = Sorter::new(key_map(|_| ()), 600).sort(&store, &arrivals, &demand);
    assert_eq!(popped.count, 300);
}
