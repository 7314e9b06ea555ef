//! What the server's errors mean for the pipeline.

use std::fmt;

use anyhow::Error;
use change_event_queue::Failure;

const ER_SOURCE_FATAL_ERROR_READING_BINLOG: u16 = 1236;

/// The server has too many connections, is shutting down, or has ended this one.
const GOING_AWAY: [u16; 6] = [1040, 1053, 1317, 3032, 3169, 4031];

/// The context of an error that connecting again may mend.
#[derive(Debug)]
pub struct Lost;

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("lost the connection to the server")
    }
}

/// Adds to a driver's error what it means for the pipeline.
pub fn explain(error: Error) -> Error {
    match error.downcast_ref::<mysql::Error>() {
        Some(e) if code(e) == Some(ER_SOURCE_FATAL_ERROR_READING_BINLOG) => error.context(
            "the server cannot send its binlog from the checkpoint on. If it was purged or \
                 reset, those changes are gone: take a new snapshot with a new --output",
        ),
        Some(e)
            if e.is_connectivity_error()
                || code(e).is_some_and(|code| GOING_AWAY.contains(&code)) =>
        {
            error.context(Lost)
        }
        _ => error,
    }
}

/// The number of the error, if it is one that the server sent.
pub fn code(error: &mysql::Error) -> Option<u16> {
    match error {
        mysql::Error::MySqlError(error) => Some(error.code),
        _ => None,
    }
}

/// The reader's error, on its way through the queue.
#[derive(Debug)]
pub struct ReadError {
    message: String,
    is_lost: bool,
}

impl ReadError {
    pub fn new(error: Error) -> Self {
        let (message, is_lost) = (format!("{error:#}"), error.is::<Lost>());
        Self { message, is_lost }
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ReadError {}

pub fn is_lost(error: &Error) -> bool {
    let read_error = error
        .downcast_ref::<Failure>()
        .and_then(Failure::downcast_ref::<ReadError>);
    read_error.map_or(error.is::<Lost>(), |error| error.is_lost)
}
