//! The state under the queue's lock, and what happens each time that the lock is released.

use std::ops::{Deref, DerefMut};

use crossbeam_utils::CachePadded;

use crate::capacity::{LimitValues, Semaphore};
use crate::delivery::Progress;
use crate::error::ConfigError;
use crate::state::close::Handles;
use crate::state::consumers::Consumers;
use crate::state::due::Readiness;
use crate::state::metrics::Counters;
use crate::state::settings::Settings;
use crate::sys::{Mutex, MutexGuard, Yielder};
use crate::wait::{Round, Wakeups};

/// Each part has its own rules and private fields. This only holds them under one lock.
pub(crate) struct State {
    pub(crate) capacity: Semaphore,
    pub(crate) progress: Progress,
    pub(crate) readiness: Readiness,
    pub(crate) consumers: Consumers,
    pub(crate) handles: Handles,
    pub(crate) wakeups: Wakeups,
}

impl State {
    /// Serves whoever the state now has something for, and refills the budget.
    fn settle(&mut self) {
        self.capacity.serve(&mut self.wakeups);
        (self.progress).answer(self.readiness.is_turn_taken(), &mut self.wakeups);
        loop {
            let unnoticed = self.wake_consumers();
            if self
                .capacity
                .publish(unnoticed, self.readiness.was_refused())
            {
                return;
            }
        }
    }
}

/// The part of a queue that holds no records.
pub(crate) struct Shared {
    settings: Settings,
    state: CachePadded<Mutex<State>>,
    pub(crate) yielder: CachePadded<Yielder>,
    pub(crate) counters: CachePadded<Counters>,
}

impl Shared {
    pub(crate) fn new(settings: Settings, limits: LimitValues) -> Self {
        let state = State {
            capacity: Semaphore::new(limits),
            progress: Progress::default(),
            readiness: Readiness::new(&settings),
            consumers: Consumers::default(),
            handles: Handles::new(),
            wakeups: Wakeups::new(),
        };
        Self {
            settings,
            state: Mutex::new(state).into(),
            yielder: Yielder::new().into(),
            counters: CachePadded::default(),
        }
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub(crate) fn lock(&self) -> Locked<'_> {
        let mut state = self.state.lock();
        state.capacity.catch_up();
        Locked {
            shared: self,
            guard: Some(state),
        }
    }

    #[inline(never)]
    fn run_wakeups<'s>(&'s self, mut state: MutexGuard<'s, State>) {
        let mut round = Round::default();
        loop {
            state.wakeups.fill(&mut round);
            let is_last = state.wakeups.is_empty();
            drop(state);
            round.run();
            if is_last {
                return;
            }
            state = self.state.lock();
        }
    }

    /// Applies `change` to the limits, unless it fails.
    pub(crate) fn change_limits(
        &self,
        change: impl FnOnce(&mut LimitValues) -> Result<(), ConfigError>,
    ) -> Result<(), ConfigError> {
        let mut state = self.lock();
        let mut limits = *state.capacity.limits();
        change(&mut limits)?;
        state.capacity.set_limits(limits);
        Ok(())
    }
}

/// The locked state. Dropping this settles it, unlocks it, and then runs the wakers.
pub(crate) struct Locked<'s> {
    shared: &'s Shared,
    guard: Option<MutexGuard<'s, State>>,
}

impl Locked<'_> {
    /// Unlocks without settling, so that none of the host program's code runs. The caller has to
    /// lock again soon.
    pub(crate) fn unlock_quietly(mut self) {
        self.guard = None;
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let Some(mut state) = self.guard.take() else {
            return;
        };
        state.settle();
        if !state.wakeups.is_empty() {
            self.shared.run_wakeups(state);
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        self.guard
            .as_ref()
            .expect("it is locked until it is dropped")
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        self.guard
            .as_mut()
            .expect("it is locked until it is dropped")
    }
}
