//! Batches that a sink has reordered, or could have.

use super::*;

type Queue = fn(Builder<usize>) -> Builder<usize>;

const QUEUES: [Queue; 3] = [
    |queue| queue,
    Builder::redeliver,
    |queue| queue.batch_by(|_| ()),
];

#[test]
fn no_ticket_is_ok_for_a_record_that_a_sort_has_moved() {
    for queue in QUEUES {
        let (producer, consumer) = queue(by_count(3, 3)).build().unwrap();
        let tickets = track(&producer, [30, 20, 10]);
        let mut batch = due(&consumer);
        batch.sort();
        consumer.limits().set_max_batch_size(1).unwrap();
        batch.retry_after(Duration::ZERO);
        for record in [10, 20] {
            let part = due(&consumer);
            assert_eq!(*part, [record]);
            part.ack();
            assert!(tickets.iter().all(|ticket| answer(ticket) == WAITING));
        }
        due(&consumer).reject("30 is bad");
        assert_eq!(
            tickets.map(|ticket| rejection(answer(&ticket))),
            ["30 is bad"; 3]
        );
        assert_eq!(producer.metrics().rejected_records, 1);
    }
}

#[test]
fn lending_a_slice_makes_parts_share_a_fate_and_editing_does_not() {
    type Touch = fn(&mut Batch<usize>);
    let touches: [(Touch, bool); 7] = [
        (|batch| batch.swap(0, 1), true),
        (|batch| batch[..].reverse(), true),
        (|batch| batch[0..2].reverse(), true),
        (|batch| batch[0] += 1, false),
        (|batch| batch.iter_mut().for_each(|row| *row += 1), false),
        (|batch| batch.into_iter().for_each(|row| *row += 1), false),
        (|batch| assert_eq!(batch[1..], [2]), false),
    ];
    for (touch, is_shared) in touches {
        for queue in QUEUES {
            let (producer, consumer) = queue(by_count(2, 2)).build().unwrap();
            let tickets = track(&producer, [1, 2]);
            let mut batch = due(&consumer);
            touch(&mut batch);
            let second = batch.split_off(1);
            batch.ack();
            assert_eq!(answer(&tickets[0]) == WAITING, is_shared);
            second.ack();
            assert_eq!(tickets.map(|ticket| answer(&ticket)), [Ok(()), Ok(())]);
        }
    }
}

#[test]
fn parts_that_are_split_before_a_sort_keep_their_own_fates() {
    let (producer, consumer) = by_count(4, 4).acknowledged().build().unwrap();
    let tickets = track(&producer, [4, 3, 2, 1]);
    let mut first = due(&consumer);
    let mut second = first.split_off(2);
    first.sort();
    second.sort();
    drop(second.split_off(1));
    first.split_off(1).ack();
    [first, second].into_iter().for_each(Batch::ack);
    assert_eq!(
        tickets.map(|ticket| answer(&ticket)),
        [Ok(()), Ok(()), ABANDONED, ABANDONED]
    );
    assert_eq!(producer.metrics().settled_records, 2);
}

#[test]
fn a_watermark_waits_for_all_parts_and_for_the_other_keys_among_them() {
    let (producer, consumer) = by_count(3, 2).batch_by(|row| row % 2).build().unwrap();
    fill(&producer, [0, 1, 2]);
    let (watermark, mut even) = (consumer.watermark(), due(&consumer));
    even.reverse();
    let oldest = even.split_off(1);
    assert_eq!((&*even, &*oldest), (&[2][..], &[0][..]));
    watermark.ack(even, 2).unwrap();
    assert_eq!(
        (watermark.get(), producer.metrics().settled_records),
        (None, 0)
    );
    oldest.ack();
    assert_eq!(
        (watermark.get(), producer.metrics().settled_records),
        (None, 1)
    );
    consumer.try_poll().unwrap().ack();
    assert_eq!(watermark.get(), Some(2));
}

#[test]
fn a_failure_or_a_loss_reaches_a_part_that_is_sorted_and_split_afterwards() {
    for is_lost in [false, true] {
        let (producer, consumer) = by_count(4, 4).batch_by(|_| ()).build().unwrap();
        let [ticket, _] = track(&producer, [1, 2]);
        let mut flush = Task::waiting(producer.flush_async());
        fill(&producer, [3, 4]);
        let mut first = due(&consumer);
        let mut second = first.split_off(2);
        second.reverse();
        if is_lost {
            drop(second.split_off(1).split());
        } else {
            second.split_off(1).retry_after(HOUR);
            consumer.fail("disk full");
        }
        assert!(flush.poll().is_pending());
        first.reverse();
        first.split_off(1).ack();
        assert!(flush.finish().is_err());
        assert_eq!(answer(&ticket) == WAITING, is_lost);
    }
}

#[test]
fn the_cost_of_a_sorted_batch_grows_with_its_parts_and_no_faster() {
    watchdog(|| {
        const ROWS: usize = 200_000;
        let (producer, consumer) = by_count(ROWS, ROWS).redeliver().build().unwrap();
        let tickets = Vec::from_iter((0..ROWS).map(|row| producer.enqueue_tracked(row).unwrap()));
        let mut batch = due(&consumer);
        batch.reverse();
        consumer.limits().set_max_batch_size(1).unwrap();
        drop(batch);
        (0..ROWS).for_each(|_| due(&consumer).ack());
        assert!(tickets.iter().all(|ticket| answer(ticket).is_ok()));
    });
}

#[test]
fn a_part_that_is_abandoned_takes_the_count_of_the_whole_sorted_batch_with_it() {
    let (producer, consumer) = by_count(3, 3).acknowledged().build().unwrap();
    fill(&producer, [3, 2, 1]);
    let mut batch = due(&consumer);
    batch.sort();
    drop(batch.split_off(2));
    batch.ack();
    let metrics = producer.metrics();
    assert_eq!((metrics.abandoned_records, metrics.settled_records), (3, 0));
}
