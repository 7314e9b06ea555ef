//! Group commit: each request inserts one row and awaits its own commit, while a few workers write
//! the rows in batches. This file is the requests' side, and `worker.rs` the workers'.

pub mod connection;
pub mod table;
mod worker;

use std::{sync::Arc, time::Duration};

use change_event_queue::{Builder, Failure, FlushError, Permit, Producer, Ticket, TryEnqueueError};
use tokio::sync::Notify;
use tokio_postgres::{Config, error::DbError};

use crate::table::{Row, Table};

/// Why a request has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the row was refused: {0}")]
    Refused(Box<DbError>),
    #[error("the store has no room")]
    Busy,
    #[error("the workers have stopped")]
    Closed,
    #[error("the store has failed: {0}")]
    Failed(Failure),
    /// It is safe to send the row again.
    #[error("the row may or may not be committed: {0}")]
    InDoubt(FlushError),
}

/// The way into the tables. The workers finish what is queued and stop when this is dropped.
pub struct Store {
    producer: Producer<(Table, Row)>,
    kill: Arc<Notify>,
}

impl Store {
    /// Starts `workers` workers, which must be at least one.
    pub fn start(database: &Config, workers: usize) -> Self {
        let (producer, consumer) = Builder::new()
            .max_queue_size(2048 * workers)
            .max_batch_size(1024)
            .max_queue_size_in_bytes(workers * (16 << 20))
            .sizer(|(_, row): &(Table, Row)| row.key.len())
            .batch_by(|(table, _)| table.clone())
            // No row waits for company: a batch is what arrived during the commit before it.
            .poll_interval(Duration::ZERO)
            .redeliver()
            .ignore_producer_panics()
            .on_tokio()
            .build()
            .expect("there is a worker");
        let kill = Arc::new(Notify::new());
        for _ in 0..workers {
            let worker = worker::supervise(consumer.clone(), database.clone(), kill.clone());
            tokio::spawn(worker);
        }
        Self { producer, kill }
    }

    /// Queues `row` behind the earlier rows of `table`, and waits while the queue is full.
    pub async fn submit(&self, table: &Table, row: Row) -> Result<Pending, Error> {
        let ticket = self.producer.enqueue_tracked_async((table.clone(), row));
        ticket.await.map(Pending).map_err(|_| self.why_closed())
    }

    /// Takes room for a request whose key has at most `bytes`, or turns it away at once. Call this
    /// before the request is parsed.
    pub fn admit(&self, bytes: usize) -> Result<Admitted<'_>, Error> {
        let permit = self.producer.try_reserve(bytes);
        Ok(Admitted(self, permit.map_err(|error| self.why(error))?))
    }

    fn why<T>(&self, error: TryEnqueueError<T>) -> Error {
        match error {
            TryEnqueueError::Full(_) => Error::Busy,
            _ => self.why_closed(),
        }
    }

    fn why_closed(&self) -> Error {
        self.producer.failure().map_or(Error::Closed, Error::Failed)
    }

    /// Aborts one worker's task wherever it is, and starts another. Its batch comes back.
    pub fn kill_worker(&self) {
        self.kill.notify_one();
    }
}

/// Room for one row. Dropping this gives it back.
pub struct Admitted<'s>(&'s Store, Permit<(Table, Row)>);

impl Admitted<'_> {
    /// Like [`Store::submit`], but never waits.
    pub fn submit(self, table: &Table, row: Row) -> Result<Pending, Error> {
        let ticket = self.1.enqueue_tracked((table.clone(), row));
        ticket.map(Pending).map_err(|error| self.0.why(error))
    }
}

/// A row that has its place in its table's order. Dropping this does not withdraw the row.
pub struct Pending(Ticket);

impl Pending {
    /// Waits until the row is committed, or has failed.
    pub async fn committed(self) -> Result<(), Error> {
        self.0.await.map_err(|error| match &error {
            FlushError::Rejected(cause) => match cause.downcast_ref::<DbError>() {
                Some(refusal) => Error::Refused(Box::new(refusal.clone())),
                None => Error::InDoubt(error),
            },
            _ => Error::InDoubt(error),
        })
    }
}
