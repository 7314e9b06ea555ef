//! Polls.

use std::task::Poll;

use change_event_queue::PollError;

use super::delivering::Out;
use super::*;

pub(super) type Polled = Result<Batch<Record>, PollError>;

impl Pair {
    fn is_due(&self) -> Promise {
        self.model.is_due(self.blocked() > 0)
    }

    fn has_ended(&self) -> Promise {
        let whole = self.out.iter().any(|(_, out)| matches!(out, Out::Whole(_)));
        self.model.has_ended(whole)
    }

    /// Whether a waiting poll has its answer.
    fn is_ready(&self) -> Promise {
        self.is_due().max(self.has_ended())
    }

    pub(super) fn new_poll(&self) -> Task<'static, Polled> {
        let consumer = self.consumer.clone();
        Task::new(async move { consumer.poll_async().await })
    }

    /// Gives the task back if it has to wait.
    pub(super) fn poll(
        &mut self,
        mut task: Task<'static, Polled>,
    ) -> Option<Task<'static, Polled>> {
        let (promise, outcome) = (self.is_ready(), task.poll());
        assert!(
            promise.allows(outcome.is_ready()),
            "{promise:?}: {outcome:?}"
        );
        let Poll::Ready(polled) = outcome else {
            return Some(task);
        };
        let empty = polled
            .as_ref()
            .is_ok_and(|batch| batch.is_empty() && batch.dropped() == 0);
        assert!(!empty, "a poll returned early with nothing");
        self.compare_poll(polled);
        None
    }

    pub(super) fn try_poll(&mut self) {
        let polled = self.consumer.try_poll();
        let queued = Promise::new(self.model.len() > 0 && !self.model.settings.dispatch, false);
        if let Ok(batch) = &polled {
            let promise = self.is_due().max(queued);
            assert!(promise.allows(!batch.is_empty()), "{promise:?}: {batch:?}");
        }
        self.compare_poll(polled);
    }

    pub(super) fn check_idle_poll(&self) {
        let asleep = self.idle_poll.as_ref().is_some_and(|task| !task.is_woken());
        assert!(
            !asleep || self.is_ready() != Promise::Yes,
            "a poll sleeps through its batch"
        );
    }

    fn compare_poll(&mut self, polled: Polled) {
        let (ended, unreported) = (self.has_ended(), self.drops - self.drops_reported);
        let model = &mut self.model;
        let reports_end = model.failed || unreported == 0;
        let batch = match polled {
            Ok(batch) => batch,
            Err(end) => {
                assert!(ended.allows(true) && reports_end, "{end:?} too soon");
                return assert_eq!(end != PollError::Closed, model.failed);
            }
        };
        assert!(
            ended.allows(false) || !reports_end,
            "{batch:?} after the end"
        );
        let size = batch
            .iter()
            .fold(0usize, |sum, record| sum.saturating_add(record.size));
        assert_eq!(batch.bytes(), size);
        let first_attempt = !batch.is_empty() && batch.attempt() == 1;
        // A batch that comes back repeats what it first reported.
        if batch.is_empty() || first_attempt {
            let reports = Promise::new(first_attempt, false).max(ended);
            assert!(unreported == 0 || reports.allows(batch.dropped() > 0));
            assert!([0, unreported].contains(&batch.dropped()));
            self.drops_reported += batch.dropped();
        }
        if batch.is_empty() {
            return assert_eq!(batch.offset(), model.taken() as u64);
        }
        let index = model.take_batch(&batch);
        let handout = &model.handouts[index];
        assert_eq!(
            (batch.offset(), batch.attempt()),
            (handout.offset as u64, handout.attempts)
        );
        self.batches += u64::from(first_attempt);
        if model.settings.acknowledged {
            self.out.push((index, Out::Whole(batch)));
        }
    }
}
