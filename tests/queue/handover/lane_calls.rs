//! A lane's runs and tracked records, which keep the lane's order.

use change_event_queue::{FlushError, Lane, Ticket};
use futures::executor::block_on;

use super::*;

#[derive(Clone, Copy)]
enum Form {
    Blocking,
    Async,
}

impl Form {
    const ALL: [Self; 2] = [Self::Blocking, Self::Async];

    fn batch(self, lane: &mut Lane<usize>, run: &mut Vec<usize>) -> bool {
        match self {
            Self::Blocking => lane.enqueue_batch(run).is_ok(),
            Self::Async => block_on(lane.enqueue_batch_async(run)).is_ok(),
        }
    }

    fn tracked(self, lane: &mut Lane<usize>, record: usize) -> Result<Ticket, usize> {
        let result = match self {
            Self::Blocking => lane.enqueue_tracked(record),
            Self::Async => block_on(lane.enqueue_tracked_async(record)),
        };
        result.map_err(|error| error.into_inner())
    }
}

#[test]
fn a_commit_with_a_ticket_comes_out_after_the_lanes_rows() {
    for form in Form::ALL {
        for rows in [0, 1, 3, 50, 1500] {
            watchdog(move || {
                let (producer, consumer) = by_count(8192, 2048).acknowledged().build().unwrap();
                let mut lane = producer.lane();
                (0..rows).for_each(|row| lane.enqueue(row).unwrap());
                let mut ticket = Task::waiting(form.tracked(&mut lane, rows).unwrap());
                lane.enqueue(rows + 1).unwrap();
                let batch = consumer.try_poll().unwrap();
                assert_eq!(*batch, Vec::from_iter(0..rows + 2));
                assert!(ticket.poll().is_pending());
                batch.ack();
                ticket.finish().unwrap();
            });
        }
    }
}

#[test]
fn a_ticket_follows_its_own_record_among_those_of_other_lanes() {
    for form in Form::ALL {
        watchdog(move || {
            let (producer, consumer) = by_count(8192, 7).acknowledged().build().unwrap();
            let mut lanes = [(); 3].map(|()| producer.lane());
            let mut tickets = Vec::new();
            for n in 0..300 {
                let lane = &mut lanes[n % 3];
                if n % 10 == 0 {
                    tickets.push((n, form.tracked(lane, n).unwrap()));
                } else {
                    lane.enqueue(n).unwrap();
                }
            }
            let mut rejected = Vec::new();
            producer.close();
            while let Ok(batch) = consumer.poll() {
                if batch.offset() % 2 == 0 {
                    batch.ack();
                } else {
                    rejected.extend_from_slice(&batch);
                    batch.reject("on purpose");
                }
            }
            for (record, ticket) in tickets {
                match ticket.wait() {
                    Ok(()) => assert!(!rejected.contains(&record)),
                    Err(FlushError::Rejected(_)) => assert!(rejected.contains(&record)),
                    Err(error) => panic!("{error}"),
                }
            }
        });
    }
}

#[test]
fn all_calls_keep_the_lanes_order_under_back_pressure() {
    for_each_bound(|bound| {
        for form in Form::ALL {
            let (producer, consumer) = bound.queue(512, 128).build().unwrap();
            let sink = thread::spawn(move || to_the_end(&consumer).0);
            let mut lane = producer.lane();
            let mut next = 0;
            for length in [0, 1, 2, 30, 511, 512, 513, 2000].repeat(2) {
                (next..next + 20).for_each(|n| lane.enqueue(n).unwrap());
                next += 20;
                let mut run = Vec::from_iter(next..next + length);
                assert!(form.batch(&mut lane, &mut run) && run.is_empty());
                next += length;
                form.tracked(&mut lane, next).unwrap();
                next += 1;
            }
            producer.close();
            assert_eq!(sink.join().unwrap(), Vec::from_iter(0..next));
        }
    });
}

#[test]
fn a_close_gives_back_what_was_not_accepted() {
    for_each_bound(|bound| {
        for form in Form::ALL {
            let (producer, consumer) = bound.queue(100, 100).build().unwrap();
            let thread = spawn(&producer, move |producer| {
                let mut lane = producer.lane();
                (0..10).for_each(|n| lane.enqueue(n).unwrap());
                let mut run = Vec::from_iter(10..300);
                assert!(!form.batch(&mut lane, &mut run));
                assert_eq!(form.tracked(&mut lane, 7).err(), Some(7));
                run
            });
            until(|| producer.metrics().blocked_producers == 1);
            consumer.close();
            assert_eq!(thread.join().unwrap(), Vec::from_iter(100..300));
            assert_eq!(to_the_end(&consumer).0, Vec::from_iter(0..100));
        }
    });
}

#[test]
fn cancelled_calls_leave_the_rest_of_the_run_and_hold_no_room() {
    for_each_bound(|bound| {
        let (producer, consumer) = bound.queue(100, 100).build().unwrap();
        let mut lane = producer.lane();
        (0..10).for_each(|n| lane.enqueue(n).unwrap());
        let mut run = Vec::from_iter(10..200);
        drop(Task::waiting(lane.enqueue_batch_async(&mut run)));
        assert_eq!(run, Vec::from_iter(100..200));
        let tracked = Task::waiting(lane.enqueue_tracked_async(7));
        assert_eq!(consumer.drain(), Vec::from_iter(0..100));
        drop(tracked);
        at_once(lane.enqueue_batch_async(&mut run)).unwrap();
        assert_eq!(consumer.drain(), Vec::from_iter(100..200));
    });
}
