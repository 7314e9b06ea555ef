//! The queue that is in use. With `--reconnect`, each connection gets a new one.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use change_event_queue::{Consumer, Metrics};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::event::Event;

#[derive(Default)]
pub struct Current {
    state: Mutex<State>,
    interrupted: Condvar,
}

#[derive(Default)]
struct State {
    consumer: Option<Consumer<Event>>,
    has_handler: bool,
    is_interrupted: bool,
}

impl Current {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set(&self, consumer: &Consumer<Event>) {
        let mut state = self.lock();
        if state.is_interrupted {
            consumer.close();
        }
        state.consumer = Some(consumer.clone());
    }

    pub fn metrics(&self) -> Metrics {
        self.lock()
            .consumer
            .as_ref()
            .map(Consumer::metrics)
            .unwrap_or_default()
    }

    /// A closed queue refuses the reader's next change, and still gives the sink its backlog.
    pub fn close_on_signal(self: &Arc<Self>) -> Result<()> {
        if std::mem::replace(&mut self.lock().has_handler, true) {
            return Ok(());
        }
        let current = Arc::clone(self);
        // SIGHUP is left alone, because a handler for it would undo `nohup`.
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        thread::spawn(move || {
            for _ in signals.forever() {
                let mut state = current.lock();
                state.is_interrupted = true;
                state.consumer.iter().for_each(Consumer::close);
                current.interrupted.notify_all();
            }
        });
        Ok(())
    }

    /// Returns false, and at once, if a signal has come.
    pub fn pause(&self, time: Duration) -> bool {
        let waited = self
            .interrupted
            .wait_timeout_while(self.lock(), time, |state| !state.is_interrupted);
        !waited
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .is_interrupted
    }
}
