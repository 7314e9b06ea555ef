//! The two locks, and what happens each time that one is released.

use std::ops::{Deref, DerefMut};
use std::sync::{OnceLock, Weak};

use crossbeam_utils::CachePadded;

use super::accounts::Accounts;
use super::counters::Counters;
use super::outlook::Outlook;
use super::settings::Settings;
use crate::delivery::RejectionCount;
use crate::error::ConfigError;
use crate::inlet::{Bell, Budget, Inlet};
use crate::limits::LimitValues;
use crate::sys::{Instant, Mutex, MutexGuard, Yielder};
use crate::wait::{Jobs, Wakeups};

/// The most records in a lease.
const LONGEST_LEASE: u64 = 512;

pub(crate) struct Shared {
    settings: Settings,
    pub(crate) budget: Budget,
    inlet: CachePadded<Mutex<Inlet>>,
    accounts: CachePadded<Mutex<Accounts>>,
    pub(crate) outlook: Outlook,
    pub(super) rejections: RejectionCount,
    pub(crate) yielder: CachePadded<Yielder>,
    pub(crate) counters: CachePadded<Counters>,
    /// The queue that producers fill, if a layer stands between that and this one.
    pub(super) upstream: OnceLock<Weak<Shared>>,
}

impl Shared {
    pub(crate) fn new(settings: Settings, limits: LimitValues) -> Self {
        let accounts = Accounts::new(settings, limits);
        let shared = Self {
            settings,
            budget: Budget::default(),
            inlet: CachePadded::default(),
            outlook: Outlook::default(),
            rejections: accounts.progress.rejection_count(),
            accounts: Mutex::new(accounts).into(),
            yielder: Yielder::new(limits.batch().count).into(),
            counters: CachePadded::default(),
            upstream: OnceLock::new(),
        };
        _ = shared.change_limits(|_| Ok(()));
        shared
    }

    #[inline]
    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    #[inline]
    pub(crate) fn inlet(&self) -> InletGuard<'_> {
        InletGuard(self, Some(self.lock_inlet()))
    }

    /// Locks the inlet and takes the budget away. The caller has to publish that again.
    #[inline]
    fn lock_inlet(&self) -> MutexGuard<'_, Inlet> {
        let mut inlet = self.inlet.lock();
        inlet.withdraw(&self.budget);
        inlet
    }

    #[inline]
    pub(crate) fn accounts(&self) -> AccountsGuard<'_> {
        AccountsGuard(self, Some(self.accounts.lock()))
    }

    /// Applies `change` to the limits, unless it fails.
    pub(crate) fn change_limits(
        &self,
        change: impl FnOnce(&mut LimitValues) -> Result<(), ConfigError>,
    ) -> Result<(), ConfigError> {
        let mut accounts = self.accounts();
        change(&mut accounts.limits)?;
        accounts.with_inlet(|inlet, Accounts { limits, .. }| {
            inlet.set_limit(limits.queue(), limits.batch().count.min(LONGEST_LEASE));
        });
        accounts.wake_consumers();
        Ok(())
    }

    /// The time is read under the inlet's lock, so that no second record has come before it.
    fn time_of(&self, bell: Bell) -> Option<Instant> {
        (bell == Bell::FirstRecord).then(|| self.settings.runtime.now())
    }
}

/// Unlocks, and runs the wakers.
#[inline]
fn unlock<'m, S>(
    mutex: &'m Mutex<S>,
    mut guard: MutexGuard<'m, S>,
    wakeups: fn(&mut S) -> &mut Wakeups,
) {
    while !wakeups(&mut guard).is_empty() {
        let mut group = Jobs::default();
        let is_last = wakeups(&mut guard).fill(&mut group);
        drop(guard);
        group.run();
        if is_last {
            return;
        }
        guard = mutex.lock();
    }
}

/// The locked inlet. Dropping this serves the line, fills the budget, and wakes whom that concerns.
pub(crate) struct InletGuard<'s>(&'s Shared, Option<MutexGuard<'s, Inlet>>);

impl Drop for InletGuard<'_> {
    fn drop(&mut self) {
        let (shared, Some(mut inlet)) = (self.0, self.1.take()) else {
            return;
        };
        let bell = inlet.publish(&shared.budget);
        let rung = bell.map(|bell| shared.time_of(bell));
        unlock(&shared.inlet, inlet, |inlet| &mut inlet.wakeups);
        if let Some(first_record_at) = rung {
            shared.accounts().hear(first_record_at);
        }
    }
}

/// The locked accounts. Dropping this gives back the room that was released, and answers flushes.
pub(crate) struct AccountsGuard<'s>(&'s Shared, Option<MutexGuard<'s, Accounts>>);

impl AccountsGuard<'_> {
    /// Runs `work` with the inlet locked too, and the two in agreement on who has which room.
    pub(crate) fn with_inlet<R>(&mut self, work: impl FnOnce(&mut Inlet, &mut Accounts) -> R) -> R {
        let shared = self.0;
        let mut inlet = shared.lock_inlet();
        self.tell(&mut inlet);
        let result = work(&mut inlet, self);
        let bell = inlet.publish(&shared.budget);
        self.wakeups.take_over(&mut inlet.wakeups);
        if let Some(bell) = bell {
            self.hear(shared.time_of(bell));
        }
        result
    }

    /// Unlocks without running any of the host program's code. Nothing may have changed.
    pub(crate) fn unlock_quietly(mut self) {
        self.1 = None;
    }
}

impl Drop for AccountsGuard<'_> {
    fn drop(&mut self) {
        let shared = self.0;
        if self.1.is_some() && !self.try_tell(&shared.budget) {
            self.with_inlet(|_, _| {});
        }
        if let Some(mut accounts) = self.1.take() {
            accounts.answer_flushes();
            if accounts.is_ending() {
                accounts.wake_consumers();
            }
            shared.outlook.show(&accounts);
            unlock(&shared.accounts, accounts, |accounts| &mut accounts.wakeups);
        }
    }
}

macro_rules! deref_to {
    ($guard:ident, $state:ty) => {
        impl Deref for $guard<'_> {
            type Target = $state;

            #[inline]
            fn deref(&self) -> &$state {
                self.1.as_ref().expect("it is locked until it is dropped")
            }
        }

        impl DerefMut for $guard<'_> {
            #[inline]
            fn deref_mut(&mut self) -> &mut $state {
                self.1.as_mut().expect("it is locked until it is dropped")
            }
        }
    };
}

deref_to!(InletGuard, Inlet);
deref_to!(AccountsGuard, Accounts);

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;
    use std::time::Duration;

    use crate::{Builder, Producer};

    /// Fails if `work` waits for the inlet's lock.
    fn without_the_inlet(producer: &Producer<u32>, work: impl FnOnce() + Send) {
        let (done, is_done) = mpsc::channel();
        thread::scope(|scope| {
            let _inlet = producer.queue().shared.inlet.lock();
            scope.spawn(move || {
                work();
                done.send(())
            });
            is_done.recv_timeout(Duration::from_secs(10)).unwrap();
        });
    }

    #[test]
    fn calls_that_find_room_or_a_full_batch_do_not_need_the_inlet() {
        let builder = Builder::new().max_queue_size(4096).max_batch_size(16);
        let (producer, consumer) = builder.build().unwrap();
        let lap = || {
            (0..16).for_each(|n| producer.enqueue(n).unwrap());
            producer.enqueue_batch(&mut vec![0; 8]).unwrap();
            (0..8).for_each(|n| producer.try_reserve(0).unwrap().enqueue(n).unwrap());
            (0..2).for_each(|_| assert_eq!(consumer.poll().unwrap().len(), 16));
        };
        // The first permit, each new peak and a lane's first lease do need it.
        lap();
        without_the_inlet(&producer, || (0..10).for_each(|_| lap()));
        let mut lane = producer.lane();
        lane.enqueue(0).unwrap();
        without_the_inlet(&producer, || {
            (0..1000).for_each(|n| lane.enqueue(n).unwrap())
        });
    }

    #[test]
    fn nor_do_those_that_a_full_queue_refuses_after_the_first() {
        let (producer, _consumer) = Builder::new().max_queue_size(4).build().unwrap();
        while producer.try_enqueue(0).is_ok() {}
        let mut lane = producer.lane();
        without_the_inlet(&producer, || {
            assert!(producer.try_enqueue(0).is_err() && lane.try_enqueue(0).is_err());
            assert!(producer.try_enqueue_batch(&mut vec![0, 0]).is_err());
        });
    }
}
