//! Dividing the room that is left when the whole line has been served.
//!
//! A waiter is granted little more than one record, since it may have no other. Without shares,
//! the first of them to run, or the one that sends in bulk, would take all the rest, each time.
//! So serving the line starts a *round*, in which:
//!
//! - half a share stays out of the budget for each waiter that has not run yet;
//! - runs and leases take one share on each thread.
//!
//! Shares hold no room. A producer that has had its share only lets the others go first, and ends
//! the round if they take nothing. One that may not wait takes whatever is free.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::amount::Amount;
use crate::sys::{Instant, LONGEST_CALL, LONGEST_WAKE};

/// A round ends after this many releases that have found nobody in line.
const RELEASES: u32 = 16;

/// A sink that takes no batch for this long is slow.
const SLOW: Duration = Duration::from_millis(1);

/// A thread keeps count for this many queues apart.
const QUEUES: usize = 8;

/// These number the queues, and the rounds of all of them. They order nothing.
static NEXT_QUEUE: AtomicUsize = AtomicUsize::new(0);
static NEXT_ROUND: AtomicU64 = AtomicU64::new(1);

thread_local! {
    /// A round, and what this thread has taken in bulk during it. Tasks that share a thread run one
    /// after the other, and each starts the count again when it collects its grant.
    static TAKEN: [Cell<(u64, Amount)>; QUEUES] = const { [const { Cell::new((0, Amount::ZERO)) }; QUEUES] };
}

struct Round {
    number: u64,
    producers: u64,
    share: Amount,
    /// How far admission had got when it was first seen to stand still, and when that was.
    lull: Option<(u64, Instant)>,
    first_lull: Option<Instant>,
}

pub(super) struct Shares {
    /// Its index in `TAKEN`.
    queue: usize,
    round: Option<Round>,
    /// It counts down from the last time that the line was served.
    releases_left: u32,
    /// When the latest batch left, and whether the sink has been slow since room was last plentiful.
    last_batch: Option<Instant>,
    was_slow: bool,
    /// So many granted tasks have been waited for in vain.
    written_off: u64,
    version: u8,
}

impl Shares {
    pub(super) fn new() -> Self {
        Self {
            queue: NEXT_QUEUE.fetch_add(1, Relaxed) % QUEUES,
            round: None,
            releases_left: 0,
            last_batch: None,
            was_slow: false,
            written_off: 0,
            version: 0,
        }
    }

    /// Divides `room` among `producers`, unless this is the first line in a while.
    pub(super) fn start_round(&mut self, room: Amount, producers: u64) {
        let is_contended = std::mem::replace(&mut self.releases_left, RELEASES) > 0;
        self.round = is_contended.then(|| Round {
            number: NEXT_ROUND.fetch_add(1, Relaxed),
            producers,
            share: room.divided_by(producers) + Amount::new(1, 1),
            lull: None,
            first_lull: None,
        });
    }

    /// A number that changes when the shares grow or end.
    pub(super) fn version(&self) -> u8 {
        self.version
    }

    pub(super) fn end_round(&mut self) {
        self.version = self.version.wrapping_add(1);
        self.round = None;
    }

    #[inline]
    pub(super) fn note_batch(&mut self, now: Instant) {
        let last = self.last_batch.replace(now).unwrap_or(now);
        self.was_slow |= now.saturating_duration_since(last) >= SLOW;
    }

    /// Ends the round, and has the next line count as the first in a while. A slow sink may be idle
    /// only because the `granted` producers have not run yet, and then this does nothing.
    pub(super) fn note_idle_sink(&mut self, granted: u64) {
        if granted == 0 || !self.was_slow {
            self.releases_left = 0;
            self.was_slow = false;
            self.end_round();
        }
    }

    /// Whether others may still come for their shares, although admission stands at `admitted`.
    /// Of the `granted` tasks, some may never be polled again, so each is waited for once.
    pub(super) fn may_yet_be_taken(&mut self, admitted: u64, granted: u64, now: Instant) -> bool {
        let Some(round) = &mut self.round else {
            return false;
        };
        round.lull.take_if(|(at, _)| *at != admitted);
        let (_, since) = *round.lull.get_or_insert((admitted, now));
        // Admissions do not restart this wait, or a trickle of records would prolong it for seconds.
        if now.saturating_duration_since(*round.first_lull.get_or_insert(now)) >= LONGEST_WAKE {
            self.written_off = granted;
        }
        granted > self.written_off || now.saturating_duration_since(since) < LONGEST_CALL
    }

    /// Notes that a waiter has left, and that only so many are still `granted`.
    #[inline]
    pub(super) fn note_leaving(&mut self, granted: u64) {
        self.written_off = self.written_off.min(granted);
    }

    /// Adds released room to the shares.
    pub(super) fn add(&mut self, released: Amount) {
        self.version = self.version.wrapping_add(1);
        self.releases_left = self.releases_left.saturating_sub(1);
        match &mut self.round {
            Some(round) if self.releases_left > 0 => {
                round.share += released.divided_by(round.producers);
            }
            _ => self.end_round(),
        }
    }

    /// The room that is kept for `granted` waiters that have not run yet.
    #[inline]
    pub(super) fn kept_for(&self, granted: u64) -> Amount {
        let kept = |round: &Round| round.share.divided_by(2).times(granted);
        self.round.as_ref().map_or(Amount::ZERO, kept)
    }

    #[inline]
    fn rationed_round(&self) -> Option<&Round> {
        self.round.as_ref().filter(|round| round.producers > 1)
    }

    /// Whether runs and leases have to be counted.
    #[inline]
    pub(super) fn is_rationed(&self) -> bool {
        self.rationed_round().is_some()
    }

    /// What this thread may still take in bulk.
    pub(super) fn ration(&self) -> Amount {
        let left = |round: &Round| round.share - self.taken(round);
        self.rationed_round().map_or(Amount::UNLIMITED, left)
    }

    pub(super) fn take_ration(&self, amount: Amount) {
        self.set_taken(|taken| taken + amount);
    }

    pub(super) fn renew_ration(&self) {
        self.set_taken(|_| Amount::ZERO);
    }

    fn taken(&self, round: &Round) -> Amount {
        match TAKEN.with(|all| all[self.queue].get()) {
            (number, taken) if number == round.number => taken,
            _ => Amount::ZERO,
        }
    }

    fn set_taken(&self, change: impl FnOnce(Amount) -> Amount) {
        if let Some(round) = self.rationed_round() {
            let taken = change(self.taken(round));
            TAKEN.with(|all| all[self.queue].set((round.number, taken)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_a_round() -> Shares {
        let mut shares = Shares::new();
        for _ in 0..2 {
            shares.start_round(Amount::new(100, 0), 2);
        }
        shares
    }

    #[test]
    fn a_lull_is_timed_from_the_latest_admission() {
        let (mut shares, start) = (in_a_round(), Instant::now());
        assert!(shares.may_yet_be_taken(7, 0, start));
        assert!(shares.may_yet_be_taken(8, 0, start + LONGEST_CALL));
        assert!(!shares.may_yet_be_taken(8, 0, start + 2 * LONGEST_CALL));
    }

    #[test]
    fn a_task_that_is_not_polled_is_waited_for_once() {
        let (mut shares, now) = (in_a_round(), Instant::now());
        let mut waits_long_for = |granted| {
            shares.note_leaving(granted);
            shares.start_round(Amount::new(100, 0), 2);
            assert!(shares.may_yet_be_taken(0, granted, now));
            let waits = shares.may_yet_be_taken(0, granted, now + LONGEST_CALL);
            assert!(!shares.may_yet_be_taken(0, granted, now + LONGEST_WAKE));
            waits
        };
        let waits = [1, 1, 2, 2, 0, 1].map(&mut waits_long_for);
        assert_eq!(waits, [true, false, true, false, false, true]);
    }

    #[test]
    fn a_trickle_of_records_does_not_prolong_the_wait_for_a_task() {
        let (mut shares, start) = (in_a_round(), Instant::now());
        assert!(shares.may_yet_be_taken(7, 1, start));
        assert!(shares.may_yet_be_taken(8, 1, start + LONGEST_WAKE / 2));
        assert!(!shares.may_yet_be_taken(8, 1, start + LONGEST_WAKE));
    }

    #[test]
    fn a_producer_that_is_alone_has_no_ration_and_another_round_has_a_new_one() {
        let mut shares = in_a_round();
        shares.take_ration(Amount::new(50, 0));
        shares.start_round(Amount::new(100, 0), 2);
        assert_eq!(shares.ration().count, 51);
        shares.start_round(Amount::new(100, 0), 1);
        assert!(!shares.is_rationed());
    }

    #[test]
    fn a_round_ends_when_the_line_stays_away() {
        let mut shares = in_a_round();
        for _ in 0..RELEASES {
            assert!(shares.is_rationed());
            shares.add(Amount::ZERO);
        }
        assert!(!shares.is_rationed());
    }

    #[test]
    fn a_slow_sink_is_not_idle_while_granted_producers_have_yet_to_run() {
        for (gap, granted, lasts) in [(SLOW, 1, true), (SLOW, 0, false), (SLOW / 2, 1, false)] {
            let (mut shares, start) = (in_a_round(), Instant::now());
            shares.note_batch(start);
            shares.note_batch(start + gap);
            shares.note_idle_sink(granted);
            assert_eq!(shares.is_rationed(), lasts);
        }
    }

    #[test]
    fn a_task_that_was_late_once_is_waited_for_again() {
        let (mut shares, now) = (in_a_round(), Instant::now());
        assert!(shares.may_yet_be_taken(0, 1, now));
        assert!(!shares.may_yet_be_taken(0, 1, now + LONGEST_WAKE));
        shares.note_leaving(0);
        shares.start_round(Amount::new(100, 0), 2);
        assert!(shares.may_yet_be_taken(0, 1, now));
        assert!(shares.may_yet_be_taken(0, 1, now + LONGEST_CALL));
    }
}
