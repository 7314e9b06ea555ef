//! The starvation gate. A future that is polled by hand puts a waiter into a known state.

use std::pin::Pin;

use modelled::EnqueueError;
use modelled::model::block_on;

use super::*;

type Waiter = Pin<Box<dyn Future<Output = Result<(), EnqueueError<Record>>> + Send>>;

fn waiter(producer: &Producer<Record>, record: Record) -> Waiter {
    let producer = producer.clone();
    let mut waiter: Waiter = Box::pin(async move { producer.enqueue_async(record).await });
    look(&mut waiter);
    waiter
}

fn look(waiter: &mut Waiter) {
    assert!(poll_once(waiter).is_pending());
}

/// A queue of ten bytes with a record of 1 in it, and a record of 10 that has shut the gate.
fn gated() -> (Producer<Record>, Consumer<Record>, Waiter) {
    let (producer, consumer) = by_bytes(10).build().unwrap();
    producer.enqueue(1).unwrap();
    let mut large = waiter(&producer, 10);
    assert_eq!(poll(&consumer), [1]);
    producer.enqueue(1).unwrap();
    look(&mut large);
    assert!(producer.try_enqueue(1).is_err());
    (producer, consumer, large)
}

#[test]
fn a_starving_record_goes_before_newcomers() {
    large().check(|| {
        let (producer, consumer, large) = gated();
        let newcomer = enqueue(&producer, &[2]);
        assert_eq!(poll(&consumer), [1]);
        block_on(large).unwrap();
        assert_eq!(poll(&consumer), [10]);
        newcomer.join();
    });
}

#[test]
fn a_waiter_that_abandons_the_gate_strands_nobody() {
    check(|| {
        let (producer, consumer, large) = gated();
        let newcomer = enqueue(&producer, &[2]);
        drop(large);
        newcomer.join();
        assert_eq!(consumer.drain(), [1, 2]);
    });
}

#[test]
fn an_older_waiter_takes_the_gate_from_a_younger() {
    check(|| {
        let (producer, consumer) = by_bytes(10).build().unwrap();
        producer.enqueue(2).unwrap();
        let (older, mut younger) = (waiter(&producer, 10), waiter(&producer, 9));
        assert_eq!(poll(&consumer), [2]);
        producer.enqueue(2).unwrap();
        look(&mut younger);
        // The younger holds the gate, and is not polled again until the older is in.
        let worker = thread::spawn(move || block_on(older).unwrap());
        assert_eq!(poll(&consumer), [2]);
        worker.join().unwrap();
        assert_eq!(poll(&consumer), [10]);
        block_on(younger).unwrap();
    });
}
