//! How long a call goes on without sleeping.

use crate::sys::{YIELDS, Yielder};

/// How often a call may still yield before it sleeps. While batches follow each other closely, the
/// other side is about to act, and a yield costs less than a sleep and its wake.
pub(crate) struct Yields {
    left: u8,
    all: u8,
}

impl Yields {
    pub(crate) const ALL: Self = Self {
        left: YIELDS,
        all: YIELDS,
    };
    /// A task has none, because it must not hold its thread.
    pub(crate) const NONE: Self = Self { left: 0, all: 0 };

    #[inline]
    pub(crate) fn any_left(&self) -> bool {
        self.left > 0
    }

    #[inline]
    pub(crate) fn any_spent(&self) -> bool {
        self.left < self.all
    }

    /// Yields, if it may, and returns whether it did.
    #[inline]
    pub(crate) fn spend(&mut self, yielder: &Yielder) -> bool {
        let has_yielded = self.any_left() && yielder.pause(self.all - self.left);
        self.left = if has_yielded { self.left - 1 } else { 0 };
        has_yielded
    }

    /// Starts again, for a call that has made progress.
    #[inline]
    pub(crate) fn refill(&mut self) {
        self.left = self.all;
    }
}

/// Bounds the retries of a call that lets others go first, since those may never run again.
#[derive(Default)]
pub(crate) struct Patience {
    /// The low bits of the progress that it has last seen.
    seen: u16,
    retries: u8,
}

impl Patience {
    /// Whether to retry once more. `progress` is any number that changes when the others get on.
    pub(crate) fn lasts(&mut self, progress: u64) -> bool {
        if std::mem::replace(&mut self.seen, progress as u16) != progress as u16 {
            self.retries = 0;
        }
        self.retries = self.retries.saturating_add(1);
        self.retries <= YIELDS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_starts_again_when_the_others_get_on() {
        let mut patience = Patience::default();
        for progress in [7, 8] {
            let retries = (0..1000).take_while(|_| patience.lasts(progress)).count();
            assert_eq!(retries, usize::from(YIELDS));
        }
    }
}
