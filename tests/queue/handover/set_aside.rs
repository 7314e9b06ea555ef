//! Futures that are never polled again hold a record each, and half the queue besides, together.

use futures::executor::block_on;
use futures::future::join_all;

use super::*;

const CAPACITY: usize = 8192;

/// Starts a run on a full queue.
fn waiting_run(producer: &Producer<usize>, length: usize, by_lane: bool) -> Task<'_, ()> {
    Task::waiting(send_run(producer, length, by_lane))
}

async fn send_run(producer: &Producer<usize>, length: usize, by_lane: bool) {
    let mut run = vec![1; length];
    if by_lane {
        producer.lane().enqueue_batch_async(&mut run).await.unwrap();
    } else {
        producer.enqueue_batch_async(&mut run).await.unwrap();
    }
}

fn empty(consumer: &Consumer<usize>) {
    while !consumer.try_poll().unwrap().is_empty() {}
}

#[test]
fn runs_that_are_set_aside_leave_half_the_queue_usable() {
    for_each_bound(|bound| {
        for (count, length) in [(1, 20_000), (4, 2048), (4, 20_000), (100, 100)] {
            for by_lane in [false, true] {
                let (producer, consumer) = bound.queue(CAPACITY, 2048).build().unwrap();
                assert_eq!(room(&producer, 0), CAPACITY);
                let runs = (0..count).map(|_| waiting_run(&producer, length, by_lane));
                let runs = Vec::from_iter(runs);
                // Later releases must not add to what they hold.
                for _ in 0..2 {
                    empty(&consumer);
                    let usable = room(&producer, 0);
                    let least = CAPACITY / 2 - count;
                    assert!(usable >= least, "{usable} beside {count} runs of {length}");
                }
                drop(runs);
                consumer.drain();
                assert_eq!(room(&producer, 0), CAPACITY);
            }
        }
    });
}

#[test]
fn lanes_and_runs_that_are_set_aside_share_that_half() {
    for_each_bound(|bound| {
        let (producer, consumer) = bound.queue(CAPACITY, 2048).build().unwrap();
        let mut lanes = Vec::from_iter((0..20).map(|_| producer.lane()));
        for lane in &mut lanes {
            // This grows the lease.
            (0..1000).for_each(|_| lane.enqueue(0).unwrap());
            empty(&consumer);
        }
        assert_eq!(room(&producer, 0), CAPACITY);
        let records = lanes.iter_mut().map(|lane| lane.enqueue_async(1));
        let _records = Vec::from_iter(records.map(Task::waiting));
        let _runs = [(); 4].map(|()| waiting_run(&producer, CAPACITY, false));
        empty(&consumer);
        let usable = room(&producer, 0);
        assert!(usable >= CAPACITY / 2 - 24, "{usable}");
    });
}

#[test]
fn a_thread_gets_through_behind_runs_that_are_set_aside_and_they_can_go_on_later() {
    for_each_bound(|bound| {
        let (producer, consumer) = bound.queue(64, 16).build().unwrap();
        assert_eq!(room(&producer, 0), 64);
        let mut runs = [(); 4].map(|()| Box::pin(send_run(&producer, 100, false)));
        runs.iter_mut().for_each(|run| drop(Task::waiting(run)));
        let sink = spawn(&consumer, |consumer| to_the_end(&consumer).0);
        (0..200).for_each(|_| producer.enqueue(2).unwrap());
        producer.enqueue_batch(&mut vec![2; 200]).unwrap();
        block_on(join_all(runs));
        producer.close();
        let mut counts = [0; 3];
        flood::tally(&mut counts, &sink.join().unwrap());
        assert_eq!(counts, [64, 400, 400]);
    });
}

#[test]
fn the_last_in_line_recalls_leases_if_the_first_is_set_aside() {
    watchdog(|| {
        let (producer, consumer) = by_count(64, 16).build().unwrap();
        fill(&producer, 0..64);
        let mut lanes = [producer.lane(), producer.lane()];
        let served = (lanes.each_mut()).map(|lane| Task::waiting(lane.enqueue_async(0)));
        consumer.try_poll().unwrap();
        // Each leases half of the batch's room, and stays idle.
        served.into_iter().for_each(|task| task.finish().unwrap());
        let _first = Task::waiting(producer.enqueue_async(1));
        futures::executor::block_on(producer.enqueue_async(2)).unwrap();
    });
}
