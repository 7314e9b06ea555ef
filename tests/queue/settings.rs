//! Bad settings.

use super::*;

fn refusal<T>(builder: Builder<T>) -> String {
    builder.build().unwrap_err().to_string()
}

#[test]
fn each_error_names_the_setting_its_value_and_the_range() {
    let unsized_records = Builder::<u8>::new;
    for (message, expected) in [
        (
            refusal(by_count::<u8>(0, 1)),
            "max_queue_size: 0 is out of range: it must be from 1 to 16777216",
        ),
        (
            refusal(by_count::<u8>((1 << 24) + 1, 1)),
            "max_queue_size: 16777217 is out of range: it must be from 1 to 16777216",
        ),
        (
            refusal(by_count::<u8>(4, 0)),
            "max_batch_size: 0 is out of range: it must be from 1 to 4, the queue's size",
        ),
        (
            refusal(by_count::<u8>(4, 5)),
            "max_batch_size: 5 is out of range: it must be from 1 to 4, the queue's size",
        ),
        (
            refusal(by_bytes(10).max_batch_size_in_bytes(11)),
            "max_batch_size_in_bytes: 11 is out of range: it must be from 0 to 10, the queue's byte limit",
        ),
        (
            refusal(unsized_records().max_queue_size_in_bytes(1)),
            "max_queue_size_in_bytes: 1 needs a sizer: without one it must be 0",
        ),
        (
            refusal(unsized_records().max_batch_size_in_bytes(1)),
            "max_batch_size_in_bytes: 1 needs a sizer: without one it must be 0",
        ),
    ] {
        assert_eq!(message, expected);
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn more_than_64_gib_is_refused() {
    for bytes in [(64 << 30) + 1, usize::MAX] {
        let cause = format!("in_bytes: {bytes} is out of range: it must be from 0 to 68719476736");
        assert_eq!(refusal(by_bytes(bytes)), format!("max_queue_size_{cause}"));
        let batch = by_bytes(0).max_batch_size_in_bytes(bytes);
        assert_eq!(refusal(batch), format!("max_batch_size_{cause}"));
    }
}

#[test]
fn a_ring_that_cannot_be_allocated_is_an_error() {
    let message = refusal(by_count::<[u8; 64 << 20]>(1 << 24, 1));
    assert!(message.starts_with("max_queue_size: 16777216") && message.contains("allocated"));
}

#[test]
fn the_default_batch_is_2048_or_the_whole_queue() {
    for (builder, batch) in [
        (Builder::default(), 2048),
        (Builder::new().max_queue_size(5), 5),
    ] {
        let (producer, consumer) = builder.build().unwrap();
        while producer.try_enqueue(()).is_ok() {}
        assert_eq!(poll(&consumer).len(), batch);
    }
}

#[test]
fn the_largest_queue_counts_to_the_top() {
    let (producer, consumer) = by_count(1 << 24, 1 << 24).build().unwrap();
    producer.enqueue_batch(&mut vec![(); 1 << 24]).unwrap();
    assert_eq!(producer.try_enqueue(()), Err(TryEnqueueError::Full(())));
    assert_eq!(producer.metrics().remaining_capacity, 0);
    assert_eq!(poll(&consumer).len(), 1 << 24);
}
