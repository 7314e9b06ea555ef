//! Sending a batch, with many messages under way at once.

use std::collections::VecDeque;
use std::error::Error as _;
use std::fmt;

use anyhow::{Error, Result, ensure};
use async_nats::jetstream::context::{PublishAckFuture, PublishError, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::{self, ErrorCode};

use super::broker::{Broker, failed, message_id};
use crate::event::{Envelope, Event};
use crate::filter::EXCLUDE;

/// The most messages that await the broker's answer. The client itself allows 5,000.
const WINDOW: usize = 2048;

/// NATS 2.9 acknowledges a larger message, and cannot read it back. This leaves room for the headers.
const LARGEST_ON_DISK: usize = (32 << 20) - 4096;

/// Publishes the changes among `events` as the messages after `start`, but for those up to `stored`.
pub async fn send(
    broker: &Broker,
    stream: &str,
    events: &[Event],
    start: u64,
    stored: u64,
) -> Result<()> {
    let changes = events
        .iter()
        .enumerate()
        .filter_map(|(index, event)| match event {
            Event::Change(envelope) => Some((index, &**envelope)),
            Event::Boundary(_) => None,
        });
    let (mut window, mut too_large) = (VecDeque::new(), None);
    let (mut previous_id, attempt) = (None, fastrand::u32(..));
    for (sequence, (index, envelope)) in (start + 1..).zip(changes) {
        if sequence <= stored {
            continue;
        }
        let mut line = Vec::with_capacity(512);
        envelope.write_line(stream, &mut line)?;
        let bytes = line.len();
        if bytes > LARGEST_ON_DISK && broker.is_on_disk() {
            too_large = Some(TooLarge::error(
                index,
                envelope,
                bytes,
                "the 32 MiB of the broker's file store",
            ));
            break;
        }

        let id = message_id(stream, sequence, attempt);
        let mut message = PublishMessage::build()
            .payload(line.into())
            .message_id(&id)
            .expected_last_sequence(sequence - 1);
        // By its number alone, a message could follow a stranger's that took the place of ours.
        if let Some(previous_id) = previous_id.replace(id) {
            message = message.expected_last_message_id(previous_id);
        }
        let subject = broker.subject(&envelope.source.db, envelope.table());
        let ack = broker.jetstream.send_publish(subject, message).await;

        let is_refused = ack.is_err();
        window.push_back(Sent {
            ack,
            sequence,
            index,
            envelope,
            bytes,
        });
        if is_refused {
            break;
        }
        if window.len() >= WINDOW
            && let Some(oldest) = window.pop_front()
        {
            oldest.confirm().await?;
        }
    }
    for sent in window {
        sent.confirm().await?;
    }
    too_large.map_or(Ok(()), Err)
}

struct Sent<'a> {
    ack: Result<PublishAckFuture, PublishError>,
    sequence: u64,
    index: usize,
    envelope: &'a Envelope,
    bytes: usize,
}

impl Sent<'_> {
    async fn confirm(self) -> Result<()> {
        let error = match async { self.ack?.await }.await {
            Ok(ack) => {
                ensure!(
                    ack.sequence == self.sequence,
                    "the broker gave a message another number"
                );
                return Ok(());
            }
            Err(error) => error,
        };
        let cause = error.source().and_then(|cause| cause.downcast_ref());
        let limit = match (error.kind(), cause.map(jetstream::Error::error_code)) {
            (PublishErrorKind::MaxPayloadExceeded, _) => "the broker's max_payload",
            (_, Some(ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM)) => "the stream's max_msg_size",
            _ => return Err(failed("publish")(error)),
        };
        Err(TooLarge::error(
            self.index,
            self.envelope,
            self.bytes,
            limit,
        ))
    }
}

/// The broker will never take the event at `index`. It has all changes before that one.
#[derive(Debug)]
pub struct TooLarge {
    pub index: usize,
    message: String,
}

impl TooLarge {
    fn error(index: usize, envelope: &Envelope, bytes: usize, limit: &str) -> Error {
        let source = &envelope.source;
        let message = format!(
            "a change to {} at {} is too large: its {bytes} bytes and their headers exceed {limit}. \
             Raise that if you can, or leave the table out with {EXCLUDE}",
            envelope.table().unwrap_or(&source.db),
            source.position,
        );
        Error::msg(Self { index, message })
    }
}

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
