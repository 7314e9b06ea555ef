//! The line of producers that wait for room, first come, first served.

use std::time::Duration;

use crate::amount::Amount;
use crate::list::{Id, List};
use crate::sys::Instant;
use crate::wait::{Notifier, Waiter, Wakeups};

/// At most one in this many waiters is counted from before it joined.
const UNTIMED_SHARE: usize = 32;

/// The room that a producer asks for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// It waits until there is this much.
    pub(crate) least: Amount,
    /// It has records for this much.
    pub(crate) most: Amount,
    /// How many records its call began with.
    pub(crate) records: u32,
    /// For a lane or a run, how many records are left of its share. It would fill those of others faster than they do.
    pub(crate) share: Option<u64>,
}

impl Request {
    /// The request for one record.
    #[inline]
    pub(crate) fn single(amount: Amount) -> Self {
        Self {
            least: amount,
            most: amount,
            records: 1,
            share: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Standing {
    InLine,
    /// It lets others pass, and has this place among those that do.
    Aside(Id),
    /// It has been granted this room, which has this number.
    Served(Amount, u64),
}

struct Entry {
    request: Request,
    standing: Standing,
    notifier: Option<Notifier>,
}

/// Room that a waiter was given before it was woken.
pub(super) struct Grant {
    pub(super) room: Amount,
    /// The part of it that is for more than the waiter's first record.
    pub(super) extra: Amount,
    /// How many grants there were before it.
    pub(super) number: u64,
}

#[derive(Default)]
pub(crate) struct Line {
    entries: List<Entry>,
    aside: List<Id>,
    /// The least that those in line ask for, together.
    pub(super) needed: Amount,
    /// The waiter with the fewest records, of those that have joined since the last such was served.
    shortest: Option<Id>,
    /// How many grants there have been.
    pub(super) served: u64,
    /// The grants that have not been collected: how many, their room, and their extra room.
    pub(super) grants: u64,
    pub(super) granted: Amount,
    pub(super) extra: Amount,
    written_off: u64,
    /// The time that all producers together had waited at `counted_at`.
    waited: Duration,
    counted_at: Option<Instant>,
    /// How many have joined since then.
    untimed: usize,
}

impl Line {
    /// How many wait, with those who have stood aside.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len() + self.aside.len()
    }

    /// The first in line. One who has stood aside comes before it, unless its request `is_blocked`.
    #[inline]
    pub(super) fn first(&self, is_blocked: impl Fn(Amount) -> bool) -> Option<(Id, Request)> {
        let with_request = |id| (id, self.entries[id].request);
        let aside = self.aside.front().map(|at| with_request(self.aside[at]));
        let aside = aside.filter(|(_, request)| !is_blocked(request.least));
        aside.or_else(|| self.entries.front().map(with_request))
    }

    pub(super) fn last(&self) -> Option<Id> {
        self.entries.back()
    }

    pub(crate) fn is_first(&self, id: Id) -> bool {
        self.entries.front() == Some(id)
    }

    #[inline]
    pub(crate) fn is_waiting(&self, id: Id) -> bool {
        !matches!(self.entries[id].standing, Standing::Served(..))
    }

    /// While some grants are likely to be collected soon, this changes with each that is made or collected.
    pub(crate) fn progress(&self) -> Option<u64> {
        (self.grants > self.written_off).then(|| 2 * self.served - self.grants)
    }

    /// Stops expecting the grants that there are. Their futures have probably been set aside.
    pub(crate) fn write_off(&mut self) {
        self.written_off = self.grants;
    }

    /// The length of the shortest call that waits.
    pub(super) fn fewest_records(&self) -> u64 {
        let records = |id| self.entries[id].request.records;
        self.shortest.map_or(u32::MAX, records).into()
    }

    #[inline]
    pub(crate) fn join(&mut self, request: Request) -> Id {
        // Without a reading of the clock, a newcomer is counted from the last one. So a long line
        // skips some readings, which makes blocked tasks 10 to 20% faster.
        self.untimed += 1;
        if self.untimed > self.len() / UNTIMED_SHARE {
            self.waited();
        }
        self.needed += request.least;
        let id = self.entries.push_back(Entry {
            request,
            standing: Standing::InLine,
            notifier: None,
        });
        if u64::from(request.records) <= self.fewest_records() {
            self.shortest = Some(id);
        }
        id
    }

    #[inline]
    pub(super) fn register(&mut self, id: Id, waiter: &mut Waiter, wakeups: &mut Wakeups) {
        wakeups.register(&mut self.entries[id].notifier, waiter);
    }

    /// Has a waiter make another attempt, although it has no room.
    pub(super) fn nudge(&mut self, id: Id, wakeups: &mut Wakeups) {
        wakeups.wake(&mut self.entries[id].notifier);
    }

    pub(super) fn stand_aside(&mut self, id: Id) {
        let standing = Standing::Aside(self.aside.push_back(id));
        self.move_to(standing, id);
    }

    /// Of those who stand aside, puts the ones that are still oversized behind the others.
    pub(super) fn sort_aside(&mut self, is_oversized: impl Fn(Amount) -> bool) {
        for id in Vec::from_iter(self.aside.iter().copied()) {
            if is_oversized(self.entries[id].request.least) {
                self.stand_aside(id);
            }
        }
    }

    #[inline]
    fn move_to(&mut self, standing: Standing, id: Id) -> &mut Entry {
        let entry = self.entries.unlink(id);
        match std::mem::replace(&mut entry.standing, standing) {
            Standing::InLine => self.needed -= entry.request.least,
            Standing::Aside(place) => _ = self.aside.remove(place),
            Standing::Served(..) => {}
        }
        self.shortest.take_if(|shortest| *shortest == id);
        entry
    }

    /// Call `waited` first.
    #[inline]
    pub(super) fn grant(&mut self, id: Id, room: Amount, wakeups: &mut Wakeups) {
        let entry = self.move_to(Standing::Served(room, self.served), id);
        wakeups.wake(&mut entry.notifier);
        let least = entry.request.least;
        self.extra += room - least;
        self.granted += room;
        self.grants += 1;
        self.served += 1;
    }

    /// Removes a waiter, and returns its grant if it has one.
    #[inline]
    pub(super) fn leave(&mut self, id: Id, wakeups: &mut Wakeups) -> Option<Grant> {
        if self.is_waiting(id) {
            self.waited();
            wakeups.discard(self.move_to(Standing::InLine, id).notifier.take());
        }
        let entry = self.entries.remove(id);
        let Standing::Served(room, number) = entry.standing else {
            return None;
        };
        let extra = room - entry.request.least;
        self.grants -= 1;
        self.written_off = self.written_off.min(self.grants);
        self.granted -= room;
        self.extra -= extra;
        Some(Grant {
            room,
            extra,
            number,
        })
    }

    /// The time that all producers together have waited, up to now. It has to be brought up
    /// to date before the length of the line changes.
    pub(crate) fn waited(&mut self) -> Duration {
        let now = Instant::now();
        let each = now.saturating_duration_since(self.counted_at.replace(now).unwrap_or(now));
        let all = each.saturating_mul(self.len() as u32);
        self.untimed = 0;
        self.waited = self.waited.saturating_add(all);
        self.waited
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_never_repeats_while_grants_are_made_and_collected() {
        let (mut line, mut wakeups) = (Line::default(), Wakeups::default());
        let (mut places, mut seen) = (Vec::new(), Vec::new());
        for step in 0..30 {
            if step % 3 == 2 {
                line.leave(places.remove(0), &mut wakeups);
            } else {
                let place = line.join(Request::single(Amount::one(1)));
                line.grant(place, Amount::one(1), &mut wakeups);
                places.push(place);
            }
            assert!(!seen.contains(&line.progress()), "{step}");
            seen.push(line.progress());
        }
    }
}
