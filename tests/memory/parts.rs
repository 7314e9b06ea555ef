//! Parts and delayed batches take memory for their own records, and none once they are settled.

use super::*;

const SLOTS: usize = 256;

type Wide = Inline<64>;

#[test]
fn a_small_part_does_not_keep_the_buffer_of_its_batch() {
    watchdog(|| {
        for way in 0..4 {
            let meter = Meter::start();
            let (producer, consumer) = builder::<Wide>(SLOTS).acknowledged().build().unwrap();
            let _parts = Vec::from_iter((0..200).map(|_| {
                fill(&producer, [7; 64], SLOTS);
                let mut batch = consumer.try_poll().unwrap();
                let part = match way {
                    0 => batch.split_off(1),
                    1 => batch.split_off(SLOTS - 1),
                    2 => batch.split_off_if(|index, _| index == 9),
                    _ => batch.split_off_if(|index, _| index != 9),
                };
                let mut sides = [batch, part];
                sides.sort_by_key(|side| side.len());
                let [small, large] = sides;
                large.ack();
                small
            }));
            let added = out::<Wide>(200) + listed(200 * SLOTS);
            assert_within(meter.bytes(), worst_case::<Wide>(SLOTS, 200) + added);
        }
    });
}

#[test]
fn a_queue_that_is_full_of_delayed_parts() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder(8192)
            .max_batch_size(8192)
            .redeliver()
            .build()
            .unwrap();
        let built = meter.bytes();
        fill(&producer, 7_u8, 8192);
        let mut batch = consumer.try_poll().unwrap();
        (0..8192)
            .rev()
            .for_each(|at| batch.split_off(at).retry_after(DAY));
        assert_within(
            meter.peak(),
            built + 8192 * KIB + out::<u8>(8192) + listed(8192),
        );
        assert_eq!(consumer.drain().len(), 8192);
        assert_within(meter.bytes(), when_empty::<u8>(8192));
    });
}

#[test]
fn a_batch_that_comes_back_to_a_limit_of_one() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder(2048).redeliver().build().unwrap();
        let built = meter.bytes();
        fill(&producer, 7_u64, 2048);
        drop(consumer.try_poll());
        consumer.limits().set_max_batch_size(1).unwrap();
        take_all(&consumer);
        assert_within(
            meter.peak(),
            built + 2048 * KIB + out::<u64>(2048) + listed(2048),
        );
        assert_within(meter.bytes(), when_empty::<u64>(2048));
    });
}

#[test]
fn parts_that_pass_a_delayed_one_leave_nothing_behind() {
    watchdog(|| {
        let meter = Meter::start();
        let (producer, consumer) = builder(SLOTS).redeliver().build().unwrap();
        let watermark = consumer.watermark();
        for number in 0..10_000_u64 {
            fill(&producer, number, 4);
            let mut batch = consumer.try_poll().unwrap();
            let odd = batch.split_off_if(|index, _| index % 2 == 1);
            watermark.ack(batch.split().1, number).unwrap();
            odd.retry_after(if number == 0 { DAY } else { Duration::ZERO });
            take_all(&consumer);
        }
        assert_within(meter.peak(), when_empty::<u64>(SLOTS));
    });
}

#[test]
fn splitting_off_tracked_records_one_by_one_seldom_moves_the_other_tickets() {
    let (producer, consumer) = builder::<u8>(2048).acknowledged().build().unwrap();
    let _tickets = Vec::from_iter((0..2048).map(|_| producer.enqueue_tracked(0)));
    let mut batch = consumer.try_poll().unwrap();
    let split = || (1..2048).rev().for_each(|at| batch.split_off(at).ack());
    // Each part has one block for its record, and one for its ticket.
    assert_within(common::allocator::usage(split).allocations, 2 * 2048 + 64);
}
