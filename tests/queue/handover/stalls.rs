//! A producer that stops in the middle of a call holds up no call that must not block.
//!
//! A timer's signal stops the producer at a random instruction, and its handler keeps it there until
//! the other call has returned. That instruction may be one of the few that do hold others up, so some
//! stalls are allowed to.

use std::cell::Cell;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use futures::executor::block_on;

use super::*;
use crate::common::poll_once;

const STALLS: usize = 100;
/// A call that has not returned after this long counts as held up.
const PATIENCE: Duration = millis(250);
const NAP: Duration = Duration::from_micros(50);

#[derive(Default)]
struct Stall {
    begun: AtomicBool,
    released: AtomicBool,
}

thread_local! {
    static STALL: Cell<*const Stall> = const { Cell::new(std::ptr::null()) };
}

extern "C" fn hold(_: i32) {
    // SAFETY: `Stall::during` clears the pointer before its borrow ends.
    if let Some(stall) = unsafe { STALL.get().as_ref() } {
        stall.begun.store(true, SeqCst);
        while !stall.released.load(SeqCst) {
            thread::sleep(4 * NAP);
        }
    }
}

impl Stall {
    /// Repeats `step` until this thread has been stalled, after `delay`, and released.
    fn during(&self, delay: Duration, mut step: impl FnMut()) {
        STALL.set(self);
        let mut timer = std::ptr::null_mut();
        // SAFETY: these structs are valid when zeroed, the signal goes to this thread alone, and
        // the handler only uses atomics and sleeps.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = hold as *const () as usize;
            libc::sigaction(libc::SIGUSR2, &action, std::ptr::null_mut());
            let mut event: libc::sigevent = std::mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGUSR2;
            event.sigev_notify_thread_id = libc::gettid();
            let created = libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer);
            assert_eq!(created, 0);
            let mut time: libc::itimerspec = std::mem::zeroed();
            time.it_value.tv_nsec = delay.subsec_nanos() as _;
            libc::timer_settime(timer, 0, &time, std::ptr::null_mut());
        }
        while !self.released.load(SeqCst) {
            (0..16).for_each(|_| step());
        }
        // SAFETY: the timer was created above.
        unsafe { libc::timer_delete(timer) };
        STALL.set(std::ptr::null());
    }
}

/// The call that is stalled.
#[derive(Clone, Copy)]
enum Stalled {
    Lane,
    Tracked,
    /// A plain enqueue, whose record another producer tries to evict.
    Evicted,
}

/// The call that must not wait for it.
#[derive(Clone, Copy, Debug)]
enum Probe {
    EnqueueOrDrop,
    TryEnqueueBatch,
    OtherLane,
    EnqueueTimeoutAsync,
    EnqueueTrackedAsync,
    FlushTimeout,
    FlushAsync,
    PollAsync,
}

/// Polls a future often enough to get past its yields, reports that, and then waits for it.
fn poll_then_finish(future: impl Future, returned: impl FnOnce()) {
    let mut future = pin!(future);
    let is_ready = (0..200).any(|_| poll_once(&mut future).is_ready());
    returned();
    if !is_ready {
        block_on(future);
    }
}

impl Probe {
    /// Enqueues go on until the queue is full, so that they need the room of the stalled call.
    fn run(self, producer: &Producer<u8>, consumer: &Consumer<u8>, returned: impl FnOnce()) {
        match self {
            Self::EnqueueOrDrop => while producer.enqueue_or_drop(1).unwrap() {},
            Self::TryEnqueueBatch => while producer.try_enqueue_batch(&mut vec![1; 64]).is_ok() {},
            Self::OtherLane => {
                let mut lane = producer.lane();
                while lane.try_enqueue(1).is_ok() {}
            }
            Self::EnqueueTimeoutAsync => {
                let fill = async {
                    for _ in 0..8192 {
                        producer.enqueue_timeout_async(1, HOUR).await?;
                    }
                    Ok::<_, TryEnqueueError<u8>>(())
                };
                return poll_then_finish(fill, returned);
            }
            Self::EnqueueTrackedAsync => {
                return poll_then_finish(producer.enqueue_tracked_async(1), returned);
            }
            Self::FlushTimeout => _ = producer.flush_timeout(Duration::ZERO),
            Self::FlushAsync => return poll_then_finish(producer.flush_async(), returned),
            Self::PollAsync => {
                return poll_then_finish(consumer.poll_timeout_async(Duration::ZERO), returned);
            }
        }
        returned();
    }
}

fn is_held_up(stalled: Stalled, probe: Probe, delay: Duration) -> bool {
    let (producer, consumer) = by_count(4096, 4096).build().unwrap();
    let sinks_ends =
        (!matches!(stalled, Stalled::Lane)).then(|| (producer.clone(), consumer.clone()));
    let own_consumer = consumer.clone();
    let stall = Arc::new(Stall::default());
    let own = Arc::clone(&stall);
    let victim = spawn(&producer, move |producer| {
        let mut lane = producer.lane();
        match stalled {
            Stalled::Lane => {
                // This grows the lease.
                (0..512).for_each(|_| lane.enqueue(0).unwrap());
                own.during(delay, || _ = lane.enqueue(0));
            }
            Stalled::Tracked => own.during(delay, || _ = producer.enqueue_tracked(0)),
            Stalled::Evicted => own.during(delay, || _ = producer.enqueue(0)),
        }
    });
    let (returned, has_returned) = mpsc::channel();
    while !stall.begun.load(SeqCst) {
        thread::sleep(NAP);
    }
    // This call may have to wait for the stalled record, and must not pass that wait on.
    let sink = sinks_ends.map(|(producer, consumer)| {
        let sink = thread::spawn(move || match stalled {
            Stalled::Evicted => (0..8192).for_each(|_| _ = producer.force_enqueue(2)),
            _ => drop(consumer.try_poll()),
        });
        let start = Instant::now();
        while !sink.is_finished() && start.elapsed() < millis(5) {
            thread::sleep(NAP);
        }
        sink
    });
    let prober = thread::spawn(move || {
        probe.run(&producer, &own_consumer, || returned.send(()).unwrap());
    });
    let held_up = has_returned.recv_timeout(PATIENCE).is_err();
    stall.released.store(true, SeqCst);
    if held_up {
        // An enqueue that goes on until the queue is full must not race the drain below.
        has_returned.recv().unwrap();
    }
    while !(prober.is_finished() && victim.is_finished()) {
        consumer.drain();
        thread::sleep(NAP);
    }
    sink.into_iter().for_each(|sink| sink.join().unwrap());
    prober.join().unwrap();
    victim.join().unwrap();
    held_up
}

fn assert_not_held_up(stalled: Stalled, probe: Probe) {
    let mut rng = fastrand::Rng::with_seed(1);
    let allowed = match (stalled, probe) {
        // A flush pops the ring, and frees memory of the stalled thread's. A tracked enqueue spends a
        // tenth of its time in the midst of a push or in the allocator, and both of those then wait.
        (Stalled::Tracked, Probe::FlushAsync) => STALLS / 4,
        // These stalls are under the queue's lock.
        _ => STALLS / 10,
    };
    let mut held_up = 0;
    for stalls in 1..=STALLS {
        let delay = Duration::from_nanos(rng.u64(30_000..150_000));
        held_up += usize::from(watchdog(move || is_held_up(stalled, probe, delay)));
        assert!(
            held_up <= allowed,
            "{probe:?} waited in {held_up} of {stalls} stalls"
        );
    }
}

#[test]
fn enqueue_or_drop_does_not_wait_for_a_stalled_lane() {
    assert_not_held_up(Stalled::Lane, Probe::EnqueueOrDrop);
}

#[test]
fn try_enqueue_batch_does_not_wait_for_a_stalled_lane() {
    assert_not_held_up(Stalled::Lane, Probe::TryEnqueueBatch);
}

#[test]
fn another_lanes_try_enqueue_does_not_wait_for_a_stalled_lane() {
    assert_not_held_up(Stalled::Lane, Probe::OtherLane);
}

#[test]
fn an_async_enqueue_does_not_hold_its_thread_for_a_stalled_lane() {
    assert_not_held_up(Stalled::Lane, Probe::EnqueueTimeoutAsync);
}

#[test]
fn an_async_flush_does_not_hold_its_thread_for_a_stalled_lane() {
    assert_not_held_up(Stalled::Lane, Probe::FlushAsync);
}

#[test]
fn a_flush_that_is_out_of_time_does_not_wait_for_a_stalled_lane() {
    assert_not_held_up(Stalled::Lane, Probe::FlushTimeout);
}

#[test]
fn an_async_poll_does_not_hold_its_thread_for_a_stalled_lane() {
    assert_not_held_up(Stalled::Lane, Probe::PollAsync);
}

#[test]
fn enqueue_or_drop_does_not_wait_for_a_stalled_tracked_enqueue() {
    assert_not_held_up(Stalled::Tracked, Probe::EnqueueOrDrop);
}

#[test]
fn an_async_enqueue_does_not_hold_its_thread_for_a_stalled_tracked_enqueue() {
    assert_not_held_up(Stalled::Tracked, Probe::EnqueueTimeoutAsync);
}

#[test]
fn an_async_flush_does_not_hold_its_thread_for_a_stalled_tracked_enqueue() {
    assert_not_held_up(Stalled::Tracked, Probe::FlushAsync);
}

#[test]
fn an_async_tracked_enqueue_does_not_hold_its_thread_for_a_stalled_one() {
    assert_not_held_up(Stalled::Tracked, Probe::EnqueueTrackedAsync);
}

#[test]
fn enqueue_or_drop_does_not_wait_for_an_eviction_that_meets_a_stalled_enqueue() {
    assert_not_held_up(Stalled::Evicted, Probe::EnqueueOrDrop);
}
