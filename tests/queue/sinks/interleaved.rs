//! Parts of one key that come back.

use super::*;

fn one_key(rows: usize) -> (Producer<usize>, Consumer<usize>) {
    let builder = by_count(rows, rows).sizer(|&row| row).batch_by(|_| ());
    builder.redeliver().build().unwrap()
}

#[test]
fn odd_and_even_rows_that_are_retried_leave_in_order_with_their_tickets() {
    for is_odd_first in [true, false] {
        let (producer, consumer) = one_key(4);
        let tickets = track(&producer, [1, 2, 3, 4]);
        let mut first = due(&consumer);
        let second = first.split_off_if(|_, row| (row % 2 == 0) == is_odd_first);
        first.retry_after(Duration::ZERO);
        assert!(consumer.try_poll().unwrap().is_empty());
        second.retry_after(Duration::ZERO);

        let mut again = due(&consumer);
        assert_eq!(
            (&*again, again.bytes(), again.attempt()),
            (&[1, 2, 3, 4][..], 10, 2)
        );
        again.split_off_if(|_, &row| row == 2).reject("bad");
        again.ack();
        assert_eq!(
            tickets.map(|ticket| answer(&ticket).is_ok()),
            [true, false, true, true]
        );
        let metrics = producer.metrics();
        assert_eq!((metrics.settled_records, metrics.held_bytes), (4, 0));
        producer.close();
        assert_eq!(consumer.try_poll().unwrap_err(), PollError::Closed);
    }
}

#[test]
fn a_part_goes_on_when_the_rows_between_its_own_are_settled() {
    let (producer, consumer) = one_key(3);
    fill(&producer, [1, 2, 3]);
    let mut outer = due(&consumer);
    let inner = outer.split_off_if(|_, &row| row == 2);
    drop(outer);
    let sleeper = Task::waiting(consumer.poll_async());
    inner.ack();
    assert_eq!(*sleeper.finish().unwrap(), [1, 3]);
}

#[test]
fn interleaved_parts_wait_for_the_longest_delay() {
    let (producer, consumer) = one_key(3);
    fill(&producer, [1, 2, 3]);
    let mut outer = due(&consumer);
    outer.split_off_if(|_, &row| row == 2).retry_after(HOUR);
    drop(outer);
    assert!(consumer.try_poll().unwrap().is_empty());
    assert_eq!(consumer.drain(), [1, 2, 3]);
}

#[test]
fn halves_stay_apart_and_the_first_does_not_wait_for_the_second() {
    let (producer, consumer) = one_key(4);
    fill(&producer, [1, 2, 3, 4]);
    let mut first = due(&consumer);
    let second = first.split_off(2);
    drop(first);
    drop((due(&consumer), second));
    for half in [[1, 2], [3, 4]] {
        let batch = due(&consumer);
        assert_eq!(*batch, half);
        batch.ack();
    }
}

#[test]
fn a_sorted_part_that_is_merged_vouches_for_no_single_row() {
    let (producer, consumer) = one_key(4);
    let tickets = track(&producer, [1, 2, 3, 4]);
    let mut odd = due(&consumer);
    let mut even = odd.split_off_if(|_, row| row % 2 == 0);
    even.reverse();
    drop((odd, even));
    let mut again = due(&consumer);
    assert_eq!(*again, [1, 4, 3, 2]);
    again.split_off(3).reject("2 is bad");
    again.ack();
    assert!(answer(&tickets[1]).is_err());
}

#[test]
fn the_cost_of_a_merge_grows_with_its_parts_and_no_faster() {
    watchdog(|| {
        const ROWS: usize = 100_000;
        let (producer, consumer) = one_key(ROWS);
        fill(&producer, 0..ROWS);
        let mut outer = due(&consumer);
        let mut inner = outer.split_off_if(|_, &row| row != 0 && row != ROWS - 1);
        let parts = Vec::from_iter((1..ROWS - 2).rev().map(|at| inner.split_off(at)));
        drop((outer, inner));
        parts.into_iter().rev().for_each(drop);
        assert_eq!(*due(&consumer), Vec::from_iter(0..ROWS));
    });
}

#[test]
fn parts_that_come_back_as_one_batch_still_tell_of_the_drops_before_it() {
    for is_odd_first in [true, false] {
        let (producer, consumer) = one_key(4);
        fill(&producer, [1, 2, 3, 4]);
        assert_eq!(producer.enqueue_or_drop(5), Ok(false));
        let mut first = due(&consumer);
        let second = first.split_off_if(|_, row| (row % 2 == 0) == is_odd_first);
        assert_eq!(first.dropped() + second.dropped(), 1);
        drop((first, second));
        let again = due(&consumer);
        assert_eq!((again.len(), again.dropped()), (4, 1));
    }
}
