//! A worker takes a batch of any table, and gives each of its rows a fate.

use std::{sync::Arc, time::Duration};

use change_event_queue::{Batch, Consumer};
use tokio::sync::Notify;
use tokio_postgres::error::{DbError, SqlState};
use tokio_postgres::{Client, Config, Error};

use crate::connection::connect_worker;
use crate::table::{Row, Table, insert};

/// The pauses between these attempts double from 50 ms, and add up to 51 seconds.
const ATTEMPTS: u32 = 11;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// SQLSTATE classes: bad data, a violated constraint, a bad table, and a value that is too large.
const BAD_ROWS: [&str; 4] = ["22", "23", "42", "54"];
/// SQLSTATE classes: a bad option, a bad login, no such database, and no right to connect.
const BAD_SETUP: [&str; 4] = ["22", "28", "3D", "42"];

/// Keeps one task at work until the stream ends. Its own `consumer` keeps the queue open meanwhile.
pub async fn supervise(consumer: Consumer<(Table, Row)>, database: Config, kill: Arc<Notify>) {
    loop {
        let mut task = tokio::spawn(work(consumer.clone(), database.clone()));
        tokio::select! {
            end = &mut task => if end.is_ok() { return },
            () = kill.notified() => task.abort(),
        }
    }
}

async fn work(consumer: Consumer<(Table, Row)>, database: Config) {
    let mut client = None;
    while let Ok(batch) = consumer.next_batch_async().await {
        let attempt = batch.attempt();
        if attempt > ATTEMPTS {
            batch.reject("workers keep dying on this batch");
            continue;
        }
        let mut parts = vec![batch];
        let Err(error) = write(&mut client, &database, &mut parts).await else {
            continue;
        };
        // Only a lock's timeout leaves no doubt about the connection.
        client.take_if(|_| error.code() != Some(&SqlState::LOCK_NOT_AVAILABLE));
        if let Some(cause) = of_class(&error, BAD_SETUP) {
            return consumer.fail(cause.clone());
        }
        let cause = format!("{:#}", anyhow::Error::from(error));
        eprintln!("attempt {attempt} at {}: {cause}", parts[0][0].0);
        for part in parts {
            match attempt {
                ATTEMPTS => part.reject(cause.clone()),
                _ => part.retry_after(FIRST_PAUSE * 2_u32.pow(attempt - 1)),
            }
        }
    }
}

/// Commits the good rows in order, and rejects the bad ones. An error leaves the rest in `parts`.
async fn write(
    client: &mut Option<Client>,
    database: &Config,
    parts: &mut Vec<Batch<(Table, Row)>>,
) -> Result<(), Error> {
    let client = match client {
        Some(client) => client,
        None => client.insert(connect_worker(database).await?),
    };
    while let Some(mut part) = parts.pop() {
        let Err(error) = insert(client, &part).await else {
            part.ack();
            continue;
        };
        let Some(refusal) = of_class(&error, BAD_ROWS) else {
            parts.push(part);
            return Err(error);
        };
        if part.len() == 1 || *refusal.code() == SqlState::UNDEFINED_TABLE {
            part.reject(refusal.clone());
        } else {
            // One bad row fails its whole statement, so halve until it stands alone.
            parts.extend([part.split_off(part.len() / 2), part]);
        }
    }
    Ok(())
}

fn of_class<'e>(error: &'e Error, classes: [&str; 4]) -> Option<&'e DbError> {
    let class = error.code()?.code().get(..2)?;
    error.as_db_error().filter(|_| classes.contains(&class))
}
