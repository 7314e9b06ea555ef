//! `Receipt::fork`: one batch, shared among workers.

use std::sync::{Mutex, mpsc};

use super::*;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Acknowledged,
    Rejected,
    Abandoned,
}

impl Fate {
    const ALL: [Self; 3] = [Self::Acknowledged, Self::Rejected, Self::Abandoned];

    fn settle(self, receipt: Receipt) {
        match self {
            Self::Acknowledged => receipt.ack(),
            Self::Rejected => receipt.reject("503"),
            Self::Abandoned => drop(receipt),
        }
    }

    fn of(answer: Result<(), FlushError>) -> Self {
        match answer {
            Ok(()) => Self::Acknowledged,
            Err(FlushError::Rejected(_)) => Self::Rejected,
            Err(FlushError::Abandoned) => Self::Abandoned,
            Err(other) => panic!("{other}"),
        }
    }
}

#[test]
fn a_batch_settles_with_its_last_share_as_the_worst_of_them() {
    watchdog(|| {
        for n in 0..27 {
            let fates = [n % 3, n / 3 % 3, n / 9].map(|index| Fate::ALL[index]);
            let (producer, consumer) = one_by_one().build().unwrap();
            let ticket = Task::waiting(producer.enqueue_tracked(7).unwrap());
            let flush = Task::waiting(producer.flush_async());
            let [receipt] = receipts(&consumer);
            let share = receipt.fork();
            for (share, fate) in [share.fork(), receipt, share].into_iter().zip(fates) {
                assert_eq!(producer.metrics().held_bytes, 7);
                assert!(!ticket.is_woken() && !flush.is_woken(), "{fates:?}");
                fate.settle(share);
            }
            let worst = fates.into_iter().max().unwrap();
            assert_eq!([ticket.finish(), flush.finish()].map(Fate::of), [worst; 2]);
            let metrics = producer.metrics();
            assert_eq!(metrics.current_queue_size_in_bytes, 0);
            assert_eq!(
                metrics.delivered_records,
                u64::from(worst == Fate::Acknowledged)
            );
            assert_eq!(metrics.rejected_records, u64::from(worst == Fate::Rejected));
        }
    });
}

#[test]
fn a_watermark_waits_for_the_last_of_a_hundred_thousand_shares() {
    watchdog(|| {
        let (producer, consumer) = one_by_one().build().unwrap();
        let watermark = consumer.watermark();
        fill(&producer, [1, 2]);
        let [first, second] = receipts(&consumer);
        for share in Vec::from_iter((0..100_000).map(|_| first.fork())) {
            watermark.ack(share, 1).unwrap();
        }
        assert_eq!(watermark.get(), None);
        first.ack();
        assert_eq!(watermark.get(), Some(1));
        watermark.ack(second.fork(), 2).unwrap();
        drop(second);
        assert_eq!(watermark.get(), Some(1));
    });
}

#[test]
fn a_share_of_a_blank_receipt_is_blank() {
    let (producer, consumer) = by_count(1, 1).build().unwrap();
    fill(&producer, [1]);
    let [receipt] = receipts(&consumer);
    drop(receipt.fork());
    assert_eq!(flush_now(&producer), Ok(()));
}

/// One consumer deals rows out by key, and each worker retries in place.
#[test]
fn four_workers_that_retry_keep_each_keys_order() {
    const ROWS: usize = 20_000;
    const KEYS: usize = 50;
    watchdog(|| {
        let builder = by_count(1024, 64).sizer(|_| 1).max_queue_size_in_bytes(512);
        let (producer, consumer) = builder.acknowledged().build().unwrap();
        let table = &Mutex::new(vec![Vec::new(); KEYS]);
        thread::scope(|scope| {
            let workers = [1, 2, 3, 4].map(|seed| {
                let (send, shares) = mpsc::channel::<(Vec<usize>, Receipt)>();
                let mut rng = fastrand::Rng::with_seed(seed);
                scope.spawn(move || {
                    for (rows, share) in shares {
                        until(|| rng.u8(..10) > 0);
                        let mut table = table.lock().unwrap();
                        rows.into_iter().for_each(|row| table[row % KEYS].push(row));
                        share.ack();
                    }
                });
                send
            });
            scope.spawn(move || {
                for (rows, receipt) in consumer.iter().flatten().map(Batch::split) {
                    for (id, worker) in workers.iter().enumerate() {
                        let own = rows.iter().copied().filter(|row| row % KEYS % 4 == id);
                        worker.send((own.collect(), receipt.fork())).unwrap();
                    }
                    receipt.ack();
                }
            });
            (0..ROWS).for_each(|row| producer.enqueue(row).unwrap());
            let flushed = producer.flush();
            let table = table.lock().unwrap().clone();
            drop(producer);
            assert_eq!(flushed, Ok(()));
            for (key, rows) in table.into_iter().enumerate() {
                assert_eq!(rows, Vec::from_iter((key..ROWS).step_by(KEYS)));
            }
        });
    });
}

#[test]
fn of_two_shares_that_are_rejected_the_first_gives_the_error() {
    let (producer, consumer) = by_count(1, 1).acknowledged().build().unwrap();
    let ticket = producer.enqueue_tracked(1).unwrap();
    let (_, receipt) = consumer.try_poll().unwrap().split();
    receipt.fork().reject("first");
    receipt.reject("second");
    assert!(ticket.wait().unwrap_err().to_string().ends_with("first"));
}
