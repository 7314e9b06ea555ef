//! The consumer: write, sync, acknowledge, checkpoint, in that order.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use change_event_queue::{Consumer, PollError};

use crate::checkpoint::Progress;
use crate::event::Event;
use crate::output::Output;

/// Runs until the queue is closed and empty, or has failed.
pub fn run(consumer: &Consumer<Event>, mut output: Output, delay: Duration) -> Result<()> {
    let watermark = consumer.watermark();
    let end = loop {
        let (events, receipt) = match consumer.next_batch() {
            Ok(batch) => batch.split(),
            Err(end) => break end,
        };
        thread::sleep(delay);
        let progress = write(&events, &mut output).context("cannot write the output")?;
        drop(events);

        // A batch is acknowledged in the middle of a transaction too. Held until the commit, a
        // transaction larger than the budget would wait for room that only its end can free.
        match progress {
            Some(progress) => watermark.ack(receipt, progress)?,
            None => receipt.ack(),
        }
        if let Some(progress) = watermark.get() {
            output.checkpoint(progress)?;
        }
    };

    output.roll_back()?;
    match output.position() {
        Some(position) => eprintln!("stopped at {position}"),
        None => eprintln!("stopped during the snapshot, which the next run takes anew"),
    }
    match end {
        PollError::Closed => Ok(()),
        PollError::Failed(failure) => Err(failure.into()),
    }
}

/// Makes `events` durable, and returns the last boundary among them.
fn write(events: &[Event], output: &mut Output) -> Result<Option<Progress>> {
    let mut progress = None;
    for event in events {
        match event {
            Event::Change(envelope) => output.append(envelope)?,
            Event::Boundary(position) => progress = Some(output.progress(position)),
        }
    }
    output.sync()?;
    Ok(progress)
}
