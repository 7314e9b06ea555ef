//! Several consumers.

use modelled::model::advance;

use super::*;

#[test]
fn two_consumers_get_contiguous_batches() {
    check(|| {
        let (producer, consumer) = by_count(4, 2).build().unwrap();
        producer.enqueue(1).unwrap();
        producer.enqueue_batch(&mut vec![2, 3]).unwrap();
        producer.enqueue(4).unwrap();
        let worker = spawn(&consumer, poll);
        assert_eq!(
            sorted(vec![poll(&consumer), worker.join()]),
            [[1, 2], [3, 4]]
        );
    });
}

#[test]
fn two_sleeping_consumers_are_both_served() {
    large().check(|| {
        let (producer, consumer) = by_count(2, 1).build().unwrap();
        let workers = [spawn(&consumer, poll), spawn(&consumer, poll)];
        producer.enqueue_batch(&mut vec![1, 2]).unwrap();
        assert_eq!(sorted(workers.map(Worker::join).concat()), [1, 2]);
    });
}

#[test]
fn try_poll_waits_for_the_turn_rather_than_miss_a_record() {
    check(|| {
        let (producer, consumer) = by_count(2, 1).build().unwrap();
        producer.enqueue_batch(&mut vec![1, 2]).unwrap();
        let worker = spawn(&consumer, |consumer| consumer.try_poll().unwrap().len());
        assert_eq!((consumer.try_poll().unwrap().len(), worker.join()), (1, 1));
    });
}

/// The first record starts the timer of `next_batch`, but a poll may take it away.
#[test]
fn next_batch_goes_idle_while_another_consumer_polls() {
    check(|| {
        let (producer, consumer) = by_count(4, 2).build().unwrap();
        let idler = spawn(&consumer, |consumer| {
            consumer.next_batch().unwrap().into_vec()
        });
        producer.enqueue(1).unwrap();
        assert_eq!(*consumer.try_poll().unwrap(), [1]);
        advance(INTERVAL);
        producer.enqueue_batch(&mut vec![2, 3]).unwrap();
        assert_eq!(idler.join(), [2, 3]);
    });
}

#[test]
fn an_idle_next_batch_is_woken_by_the_first_record() {
    check(|| {
        let builder = by_count(4, 4).poll_interval(Duration::ZERO);
        let (producer, consumer) = builder.build().unwrap();
        let worker = enqueue(&producer, &[1]);
        assert_eq!(*consumer.next_batch().unwrap(), [1]);
        worker.join();
    });
}
