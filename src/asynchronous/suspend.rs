//! Turns an attempt that never waits into a future, as `wait::block` turns it into a blocking call.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::admission::{Admission, Verdict};
use crate::ledger::Caller;
use crate::signal::Ticket;
use crate::state::State;
use crate::sync::{Delay, EventListener, Instant};
use crate::wait::{Deadline, Step};

/// Repeats `attempt` until it is done. All work is in the attempts, so cancelling undoes nothing.
pub(super) async fn suspend<'q, R>(mut attempt: impl FnMut() -> Step<'q, R>) -> R {
    let mut announced: Option<(Ticket<'q>, EventListener)> = None;
    let mut alarm = Alarm(None);
    loop {
        let (signal, deadline) = match attempt() {
            Step::Done(result) => return result,
            Step::Wait(signal, deadline) => (signal, deadline),
        };
        match announced.take() {
            // The attempt came after the announcement, so a later change will wake us.
            Some((ticket, mut listener)) if ticket.is_for(signal) => {
                poll_fn(|cx| match Pin::new(&mut listener).poll(cx) {
                    Poll::Pending => alarm.poll(deadline, cx),
                    ready => ready,
                })
                .await;
            }
            _ => announced = Some(signal.announce_task()),
        }
    }
}

/// Offers until it is accepted, the queue closes or the time is up.
pub(super) async fn admit(
    state: &State,
    timeout: Duration,
    mut offer: impl FnMut(Caller) -> Verdict,
) -> Verdict {
    let mut admission = Admission::new(state, timeout);
    suspend(|| admission.attempt(&mut offer)).await
}

/// Lets other tasks run. A call that times out does this before it returns: with a timeout of zero
/// it has never been pending, and a loop around it would keep the other end off a shared thread.
pub(super) async fn step_aside() {
    let mut stepped = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut stepped, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// A timer that is set only when it is needed, and again only when the deadline moves.
struct Alarm(Option<(Instant, Delay)>);

impl Alarm {
    /// The longest single delay. The timer adds it to its clock unchecked.
    const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

    fn poll(&mut self, deadline: Deadline, cx: &mut Context<'_>) -> Poll<()> {
        if self.0.as_ref().map(|(at, _)| *at) != deadline.instant() {
            self.cancel();
        }
        let Some(at) = deadline.instant() else {
            return Poll::Pending;
        };
        let (_, delay) = self.0.get_or_insert_with(|| {
            let left = at.saturating_duration_since(Instant::now());
            (at, Delay::new(left.min(Self::LONGEST)))
        });
        Pin::new(delay).poll(cx).map(|()| self.cancel())
    }

    fn cancel(&mut self) {
        if let Some((_, mut delay)) = self.0.take() {
            // The timer's thread frees a dropped delay in its own time. Take the waker back now.
            _ = Pin::new(&mut delay).poll(&mut Context::from_waker(Waker::noop()));
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.cancel();
    }
}
