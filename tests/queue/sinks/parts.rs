//! A part of a batch is a batch like any other.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::*;

/// A queue that holds the records `0..count`, each of its own size, and their one batch.
fn whole(
    builder: fn(Builder<usize>) -> Builder<usize>,
    count: usize,
) -> (Producer<usize>, Consumer<usize>, Batch<usize>) {
    let (producer, consumer) = builder(by_count(1000, 1000).sizer(|&size| size))
        .build()
        .unwrap();
    fill(&producer, 0..count);
    let batch = consumer.try_poll().unwrap();
    (producer, consumer, batch)
}

#[test]
fn one_refused_row_of_100_fails_one_ticket() {
    for refused in [0, 37, 99] {
        let (producer, consumer) = by_count(100, 100).acknowledged().build().unwrap();
        let tickets = Vec::from_iter((0..100).map(|row| producer.enqueue_tracked(row).unwrap()));
        let mut batch = due(&consumer);
        batch.split_off_if(|_, &row| row == refused).reject("bad");
        assert_eq!(rejection(tickets[refused].wait()), "bad");
        let other = tickets[50].wait_timeout(Duration::ZERO);
        assert_eq!(other, Err(FlushError::Timeout));
        batch.ack();
        let delivered = tickets.iter().filter(|ticket| ticket.wait().is_ok());
        assert_eq!(delivered.count(), 99);
        let metrics = producer.metrics();
        assert_eq!(
            (metrics.delivered_records, metrics.rejected_records),
            (99, 1)
        );
        assert_eq!(rejection(flush_now(&producer)), "bad");
    }
}

#[test]
fn tickets_follow_their_records_through_any_splits() {
    let (producer, consumer) = by_count(100, 100).acknowledged().build().unwrap();
    let mut tickets = Vec::new();
    for row in 0..100 {
        match row % 3 {
            0 => producer.enqueue(row).unwrap(),
            _ => tickets.push((row, producer.enqueue_tracked(row).unwrap())),
        }
    }
    let mut parts = vec![due(&consumer)];
    while let Some(mut part) = parts.pop() {
        let other = match part.len() {
            1 => {
                let row = part[0];
                assert_eq!(part.offset(), row);
                part.reject(row.to_string());
                continue;
            }
            len if len % 2 == 0 => part.split_off(len / 2),
            _ => part.split_off_if(|index, _| index % 3 == 0),
        };
        parts.extend([part, other]);
    }
    for (row, ticket) in tickets {
        assert_eq!(rejection(ticket.wait()), row.to_string());
    }
}

#[test]
fn each_part_has_its_own_bytes_offset_and_fate() {
    let (producer, _consumer, mut batch) = whole(Builder::acknowledged, 10);
    let mut odd = batch.split_off_if(|_, row| row % 2 == 1);
    let late_odd = odd.split_off(3);
    let seen = [&batch, &odd, &late_odd].map(|part| (part.to_vec(), part.offset(), part.bytes()));
    assert_eq!(seen[0], (vec![0, 2, 4, 6, 8], 0, 20));
    assert_eq!(seen[1], (vec![1, 3, 5], 1, 9));
    assert_eq!(seen[2], (vec![7, 9], 7, 16));

    let gauges = || {
        let metrics = producer.metrics();
        (metrics.held_bytes, metrics.delivered_records)
    };
    odd.reject("bad");
    assert_eq!(gauges(), (36, 0));
    batch.ack();
    assert_eq!(gauges(), (16, 4));
    assert_eq!(flush_now(&producer), Err(FlushError::Timeout));
    late_odd.ack();
    assert_eq!(gauges(), (0, 7));
    assert_eq!(producer.metrics().batches, 1);
}

#[test]
fn an_empty_part_needs_no_fate() {
    type Split = fn(&mut Batch<usize>) -> Batch<usize>;
    let splits: [(Split, usize); 5] = [
        (|batch| batch.split_off(4), 0),
        (|batch| batch.split_off(usize::MAX), 0),
        (|batch| batch.split_off_if(|_, _| false), 0),
        (|batch| batch.split_off(0), 4),
        (|batch| batch.split_off_if(|_, _| true), 4),
    ];
    for (split, len) in splits {
        let (producer, consumer, mut batch) = whole(Builder::redeliver, 4);
        let part = split(&mut batch);
        assert_eq!((part.len(), batch.len()), (len, 4 - len));
        let (full, mut empty) = if len == 0 {
            (batch, part)
        } else {
            (part, batch)
        };
        assert_eq!((full.bytes(), empty.bytes()), (6, 0));
        assert!(split(&mut empty).is_empty());
        drop(empty);
        assert!(consumer.is_empty());
        full.ack();
        assert_eq!(flush_now(&producer), Ok(()));
    }
}

#[test]
fn a_batch_that_is_too_large_passes_in_halves() {
    let (producer, consumer, batch) = whole(Builder::redeliver, 100);
    drop(batch);
    producer.close();
    let mut written = Vec::new();
    while let Ok(mut batch) = consumer.poll() {
        if batch.len() > 20 {
            let half = batch.split_off(batch.len() / 2);
            assert_eq!(half.attempt(), batch.attempt());
        } else {
            written.extend_from_slice(&batch);
            batch.ack();
        }
    }
    assert_eq!(written, Vec::from_iter(0..100));
    assert_eq!(flush_now(&producer), Ok(()));
}

#[test]
fn a_batch_that_comes_back_obeys_the_limits_in_effect() {
    for bound in [Bound::Count, Bound::Bytes] {
        let builder = by_count(10, 10).sizer(|_| 10).redeliver();
        let (producer, consumer) = builder.build().unwrap();
        let tickets = Vec::from_iter((0..10).map(|row| producer.enqueue_tracked(row).unwrap()));
        drop(due(&consumer));
        match bound {
            Bound::Count => consumer.limits().set_max_batch_size(4).unwrap(),
            Bound::Bytes => consumer.limits().set_max_batch_size_in_bytes(45).unwrap(),
        }
        for (offset, len) in [(0, 4), (4, 4), (8, 2)] {
            let part = due(&consumer);
            assert_eq!((part.offset(), part.len()), (offset as u64, len));
            assert_eq!((part.bytes(), part.attempt()), (10 * len, 2));
            assert_eq!(consumer.len(), 10 - offset - len);
            part.ack();
            assert_eq!(tickets[offset + len - 1].wait(), Ok(()));
        }
    }
}

#[test]
fn an_abandoned_part_stops_the_prefix_at_its_first_record() {
    let (producer, _consumer, mut batch) = whole(Builder::acknowledged, 10);
    drop(batch.split_off_if(|_, &row| row == 6 || row == 8));
    batch.ack();
    let metrics = producer.metrics();
    assert_eq!((metrics.delivered_records, metrics.held_bytes), (6, 0));
    assert_eq!(flush_now(&producer), Err(FlushError::Abandoned));
}

#[test]
fn a_watermark_takes_a_part_once_all_before_its_last_record_is_settled() {
    let (_producer, consumer, mut batch) = whole(Builder::acknowledged, 10);
    let watermark = consumer.watermark();
    let ack = |part: Batch<usize>| {
        let (rows, receipt) = part.split();
        watermark.ack(receipt, rows[rows.len() - 1]).unwrap();
        watermark.get()
    };
    let mut odd = batch.split_off_if(|_, row| row % 2 == 1);
    let late_even = batch.split_off(2);
    let late_odd = odd.split_off(2);
    assert_eq!(ack(batch), None);
    assert_eq!(ack(late_odd), None);
    assert_eq!(ack(odd), Some(3));
    assert_eq!(ack(late_even), Some(9));
}

#[test]
fn the_parts_add_up_whatever_the_sizer_says_the_second_time() {
    for later in [0, usize::MAX] {
        let size = Arc::new(AtomicUsize::new(10));
        let sizer = Arc::clone(&size);
        let builder = by_count(4, 4).sizer(move |_| sizer.load(Relaxed));
        let (producer, consumer) = builder.acknowledged().build().unwrap();
        fill(&producer, 0..4);
        size.store(later, Relaxed);
        let mut batch = due(&consumer);
        let part = batch.split_off(2);
        assert_eq!(batch.bytes() + part.bytes(), 40);
        [batch, part].into_iter().for_each(Batch::ack);
        assert_eq!(producer.metrics().held_bytes, 0);
    }
}

#[test]
fn a_panicking_test_leaves_the_batch_whole() {
    let (producer, _consumer, mut batch) = whole(Builder::acknowledged, 4);
    let picky = |index, _: &usize| index < 2 || crate::common::panic_quietly();
    assert!(panics(|| batch.split_off_if(picky)));
    assert_eq!(*batch, [0, 1, 2, 3]);
    batch.ack();
    assert_eq!(flush_now(&producer), Ok(()));
}

#[test]
fn a_batch_splits_without_acknowledgement_and_without_its_receipt() {
    let (_producer, _consumer, mut plain) = whole(|builder| builder, 4);
    let part = plain.split_off(3);
    assert_eq!((part.offset(), part.bytes(), plain.bytes()), (3, 3, 3));

    let (producer, _consumer, batch) = whole(Builder::redeliver, 4);
    let (mut records, receipt) = batch.split();
    assert_eq!(records.split_off(1).offset(), 1);
    receipt.ack();
    assert_eq!(flush_now(&producer), Ok(()));
}

#[test]
fn the_stream_stays_open_for_the_last_part() {
    let (producer, consumer, mut batch) = whole(Builder::redeliver, 4);
    drop(producer);
    let part = batch.split_off(2);
    batch.ack();
    let waiting = Task::waiting(consumer.next_batch_async());
    part.ack();
    assert_eq!(waiting.finish().unwrap_err(), PollError::Closed);
}

#[test]
fn an_empty_part_begins_where_its_batch_ends() {
    let (producer, consumer) = by_count(4, 4).build().unwrap();
    fill(&producer, 0..3);
    assert_eq!(consumer.try_poll().unwrap().split_off(3).offset(), 3);
}
