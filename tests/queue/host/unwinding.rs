//! Handles and panics.

use std::panic::{RefUnwindSafe, UnwindSafe};

use change_event_queue::{
    Buffered, Lane, Limits, Monitor, Permit, Pool, Receipt, Ticket, Watermark,
};

use super::*;
use crate::common::panic_quietly;

/// Runs its closure when it is dropped.
struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

type Handle = fn(&Producer<u8>) -> Box<dyn Send>;

/// Each makes a handle that counts as a producer, and enqueues a 1 through it.
const HANDLES: &[Handle] = &[
    |producer| {
        let clone = producer.clone();
        clone.enqueue(1).unwrap();
        Box::new(clone)
    },
    |producer| {
        let mut lane = producer.lane();
        lane.enqueue(1).unwrap();
        Box::new(lane)
    },
    |producer| {
        let mut buffered = producer.buffered();
        buffered.enqueue(1).unwrap();
        buffered.flush_buffer(|_| {}).unwrap();
        Box::new(buffered)
    },
    #[cfg(feature = "async")]
    |producer| {
        let mut sink = producer.clone().into_sink();
        futures::executor::block_on(futures::SinkExt::send(&mut sink, 1)).unwrap();
        Box::new(sink)
    },
];

#[test]
fn a_handle_that_is_made_and_dropped_during_a_panic_does_not_fail_the_stream() {
    watchdog(|| {
        for make in HANDLES {
            let (producer, consumer) = by_count(4, 4).build().unwrap();
            assert!(panics(|| {
                let _last_word = OnDrop(|| drop(make(&producer)));
                panic_quietly()
            }));
            drop(producer);
            assert_eq!(to_the_end(&consumer), (vec![1], PollError::Closed));
        }
    });
}

#[test]
fn a_handle_that_a_later_panic_drops_fails_the_stream_unless_that_is_ignored() {
    watchdog(|| {
        for make in HANDLES {
            for (builder, ignored) in [
                (by_count(4, 4), false),
                (by_count(4, 4).ignore_producer_panics(), true),
            ] {
                let (producer, consumer) = builder.build().unwrap();
                assert!(panics(|| {
                    let _handle = make(&producer);
                    panic_quietly()
                }));
                fill(&producer, [2]);
                drop(producer);
                let (mut records, end) = to_the_end(&consumer);
                records.sort();
                assert_eq!((records, end == PollError::Closed), (vec![1, 2], ignored));
            }
        }
    });
}

#[test]
fn ignoring_panics_does_not_hide_a_record_that_a_hold_back_lost() {
    watchdog(|| {
        let (producer, consumer) = by_count(1, 1).ignore_producer_panics().build().unwrap();
        assert!(panics(move || {
            let mut buffered = producer.buffered();
            (1..=2).for_each(|record| buffered.enqueue(record).unwrap());
            panic_quietly()
        }));
        assert!(failure(to_the_end(&consumer).1).contains("hold-back"));
    });
}

#[test]
fn a_hold_back_that_a_panic_drops_does_not_panic_again_in_the_sizer() {
    watchdog(|| {
        let (producer, consumer) = by_count::<u8>(4, 4)
            .sizer(|_| panic_quietly())
            .build()
            .unwrap();
        assert!(panics(move || {
            let mut buffered = producer.buffered();
            buffered.enqueue(1).unwrap();
            buffered.enqueue(2)
        }));
        assert_ne!(to_the_end(&consumer).1, PollError::Closed);
    });
}

#[test]
fn handles_are_unwind_safe() {
    fn safe<H: UnwindSafe + RefUnwindSafe>() {}
    safe::<(
        Producer<String>,
        Consumer<String>,
        Lane<String>,
        Buffered<String>,
    )>();
    safe::<(Batch<String>, Receipt, Ticket, Watermark<u64>)>();
    safe::<(Limits, Monitor, Pool<String>, Permit<String>)>();

    let (producer, consumer) = by_count(1, 1).sizer(|_| 1).build().unwrap();
    catch_unwind(|| producer.enqueue(1).unwrap()).unwrap();
    assert_eq!(catch_unwind(move || consumer.drain()).unwrap(), [1]);
}
