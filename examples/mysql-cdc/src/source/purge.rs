//! Noticing early that the binlog which a snapshot has to be followed by is gone.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use change_event_queue::Producer;

use super::server::Server;
use crate::event::{Event, Position};

const PERIOD: Duration = Duration::from_secs(2);

/// The watch ends when this is dropped.
pub struct Watch(#[expect(dead_code, reason = "it is only dropped")] Sender<()>);

/// Fails the queue if the server purges the file of `position`. That also frees readers that wait for room.
pub fn watch(server: &Server, position: &Position, producer: &Producer<Event>) -> Result<Watch> {
    let (mut server, file, producer) = (server.another()?, position.file.clone(), producer.clone());
    let (sender, receiver) = mpsc::channel();
    let is_wanted = move |wait| receiver.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    thread::spawn(move || {
        while is_wanted(PERIOD) {
            // A lost connection is for the readers to report.
            let Ok(files) = server.binlog_files() else {
                return;
            };
            if !files.iter().any(|other| **other == *file) && is_wanted(Duration::ZERO) {
                return producer.fail(format!(
                    "{file} was purged during the snapshot, so the changes since are gone: raise \
                     binlog_expire_logs_seconds, and take a new snapshot with a new --output"
                ));
            }
        }
    });
    Ok(Watch(sender))
}
