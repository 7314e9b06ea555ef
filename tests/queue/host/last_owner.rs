//! The queue holds the last reference to a waker or an error, whose drop calls back.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::{fmt, pin::pin};

use super::*;

#[derive(Debug)]
struct PollsInDrop(Consumer<u8>);

impl Drop for PollsInDrop {
    fn drop(&mut self) {
        assert!(self.0.try_poll().unwrap().is_empty());
    }
}

impl Wake for PollsInDrop {
    fn wake(self: Arc<Self>) {}
}

impl fmt::Display for PollsInDrop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it polls")
    }
}

impl std::error::Error for PollsInDrop {}

#[test]
fn the_waker_of_a_poll_that_times_out_with_a_record() {
    watchdog(|| {
        let (producer, consumer) = by_count(4, 4).build().unwrap();
        fill(&producer, [1]);
        let owner = Arc::new(PollsInDrop(consumer.clone()));
        let left = Arc::downgrade(&owner);
        let mut poll = pin!(consumer.poll_timeout_async(Duration::from_millis(50)));
        if poll
            .as_mut()
            .poll(&mut Context::from_waker(&Waker::from(Arc::clone(&owner))))
            .is_pending()
        {
            drop(owner);
            // The timer has the other.
            until(|| left.strong_count() == 1);
            assert_eq!(*common::task::at_once(poll).unwrap(), [1]);
            assert_eq!(left.strong_count(), 0);
        }
    });
}

#[test]
fn a_rejection_that_a_later_one_replaces() {
    watchdog(|| {
        let (producer, consumer) = by_count(1, 1).acknowledged().build().unwrap();
        for _ in 0..2 {
            fill(&producer, [1]);
            consumer
                .try_poll()
                .unwrap()
                .reject(PollsInDrop(consumer.clone()));
        }
        assert_eq!(consumer.metrics().rejected_records, 2);
    });
}
