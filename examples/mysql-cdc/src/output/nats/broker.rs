//! The connection to the broker, and the stream in it.

use std::fmt;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use async_nats::connection::State;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::context::{GetStreamByNameErrorKind, GetStreamErrorKind};
use async_nats::jetstream::stream::{
    Config, DiscardPolicy, RawMessageErrorKind, StorageType, Stream,
};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Fatal;

/// What a name may not bring into a subject, where periods, spaces and wildcards have a meaning.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// Starts the id of each message.
const MARK: &str = "mysql-cdc.";

/// `nats://HOST:PORT/STREAM`. It displays without the user and password.
pub struct Address {
    server: ServerAddr,
    pub stream: String,
}

impl Address {
    /// Gives no reason for a refusal, because in a malformed URL any part may be the password.
    pub fn parse(url: &str) -> Result<Self> {
        let parse = || {
            let server: ServerAddr = url.parse().ok()?;
            let url = server.clone().into_inner();
            let stream = url.path().strip_prefix('/')?.to_owned();
            let is_name =
                !stream.is_empty() && utf8_percent_encode(&stream, ESCAPED).to_string() == stream;
            let is_whole = url.has_host() && url.query().is_none() && url.fragment().is_none();
            (is_name && is_whole).then_some(Self { server, stream })
        };
        parse().context(
            "the output must be nats://HOST:PORT/STREAM, and the stream's name may have letters, \
             digits, _ and -",
        )
    }

    pub async fn connect(&self) -> Result<Context> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let options = match (self.server.username(), self.server.password()) {
            (Some(user), Some(password)) => {
                ConnectOptions::with_user_and_password(decode(user), decode(password))
            }
            (Some(token), None) => ConnectOptions::with_token(decode(token)),
            (None, _) => ConnectOptions::new(),
        };
        let client = options
            .name("mysql-cdc")
            .connect(self.to_string())
            .await
            .map_err(failed("connect to the broker"))?;
        Ok(jetstream::new(client))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut url = self.server.clone().into_inner();
        _ = (url.set_password(None), url.set_username(""));
        url.fmt(f)
    }
}

pub struct Broker {
    pub jetstream: Context,
    stream: Stream,
}

/// Who wrote a message.
#[derive(PartialEq)]
pub enum Author {
    /// This program, with that id on its lines.
    Pipeline(String),
    Stranger,
    /// The message is gone, as the stream's limits or its consumers may have it.
    Unknown,
}

impl Broker {
    pub async fn find(jetstream: &Context, address: &Address) -> Result<Option<Self>> {
        let jetstream = jetstream.clone();
        let stream = get_stream(&jetstream, &address.stream).await?;
        Ok(stream.map(|stream| Self { jetstream, stream }))
    }

    pub async fn create(jetstream: &Context, address: &Address) -> Result<Self> {
        let config = Config {
            name: address.stream.clone(),
            subjects: vec![format!("{}.>", address.stream)],
            // The broker keeps every id of this window in memory, and nothing here relies on it.
            duplicate_window: Duration::from_secs(5),
            ..Config::default()
        };
        let stream = jetstream
            .create_stream(config)
            .await
            .map_err(failed("create the stream"))?;
        let jetstream = jetstream.clone();
        Ok(Self { jetstream, stream })
    }

    fn name(&self) -> &str {
        &self.stream.cached_info().config.name
    }

    pub fn replicas(&self) -> usize {
        self.stream.cached_info().config.num_replicas
    }

    pub fn is_on_disk(&self) -> bool {
        self.stream.cached_info().config.storage == StorageType::File
    }

    /// Whether the stream had no messages when it was found.
    pub fn is_empty(&self) -> bool {
        self.stream.cached_info().state.messages == 0
    }

    /// `STREAM.database.table`, or `STREAM.database` for a statement that is not about one table.
    pub fn subject(&self, database: &str, table: Option<&str>) -> String {
        let mut subject = self.name().to_owned();
        for name in [database].into_iter().chain(table) {
            subject.push('.');
            subject.extend(utf8_percent_encode(name, ESCAPED));
        }
        subject
    }

    /// A stream that someone else made may listen on other subjects.
    pub async fn check_subjects(&self, database: &str) -> Result<()> {
        for subject in [None, Some("any")].map(|table| self.subject(database, table)) {
            let listener = match self.jetstream.stream_by_subject(subject).await {
                Err(error) if error.kind() == GetStreamByNameErrorKind::NotFound => None,
                found => Some(found.map_err(failed(
                    "ask for its subjects, which needs permission for $JS.API.STREAM.NAMES",
                ))?),
            };
            ensure!(
                listener.is_some_and(|name| name == self.name()),
                "its subjects must include {}.>",
                self.name()
            );
        }
        Ok(())
    }

    /// A stream that drops its oldest messages drops the snapshot first.
    pub fn warn_of_limits(&self) {
        let config = &self.stream.cached_info().config;
        let discards_old = config.discard == DiscardPolicy::Old;
        let is_per_subject = discards_old || !config.discard_new_per_subject;
        for (is_set, setting) in [
            (
                config.max_messages > 0 && discards_old,
                "max_msgs with discard: old",
            ),
            (
                config.max_bytes > 0 && discards_old,
                "max_bytes with discard: old",
            ),
            (
                config.max_messages_per_subject > 0 && is_per_subject,
                "max_msgs_per_subject without discard_new_per_subject",
            ),
            (!config.max_age.is_zero(), "max_age"),
        ] {
            if is_set {
                eprintln!(
                    "warning: the stream has {setting}, so it may drop its oldest messages unread, the snapshot first"
                );
            }
        }
    }

    /// Without this, a request would wait out its timeout.
    pub fn check_connection(&self) -> Result<()> {
        let state = self.jetstream.client().connection_state();
        ensure!(
            state == State::Connected,
            "lost the connection to the broker"
        );
        Ok(())
    }

    /// The stream's last sequence number, and who wrote that message.
    pub async fn end(&self) -> Result<(u64, Author)> {
        let Some(stream) = get_stream(&self.jetstream, self.name()).await? else {
            bail!(Fatal(
                "the stream was deleted. The next run takes a new snapshot".to_owned()
            ));
        };
        let state = &stream.cached_info().state;
        if state.messages == 0 {
            return Ok((state.last_sequence, Author::Unknown));
        }
        let author = match stream.get_raw_message(state.last_sequence).await {
            Ok(message) => {
                let id = message.headers.get(NATS_MESSAGE_ID);
                match id.and_then(|id| id.as_str().strip_prefix(MARK)?.split_once('.')) {
                    Some((stream, _)) => Author::Pipeline(stream.to_owned()),
                    None => Author::Stranger,
                }
            }
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Author::Unknown,
            Err(error) => return Err(failed("read the stream's last message")(error)),
        };
        Ok((state.last_sequence, author))
    }

    /// Returns whether it has any messages to purge.
    pub async fn check_can_purge(&self) -> Result<bool> {
        let info = self
            .stream
            .get_info()
            .await
            .map_err(failed("read the stream's state"))?;
        ensure!(
            info.state.messages == 0 || !info.config.deny_purge,
            Fatal("the stream has deny_purge, so its unfinished snapshot cannot be removed: delete it, or use a new --output".to_owned())
        );
        Ok(info.state.messages > 0)
    }

    pub async fn purge(&self) -> Result<()> {
        if !self.check_can_purge().await? {
            return Ok(());
        }
        let purged = self.stream.purge().await;
        purged
            .map(drop)
            .map_err(failed("purge the unfinished snapshot"))
    }
}

pub async fn get_stream(jetstream: &Context, name: &str) -> Result<Option<Stream>> {
    match jetstream.get_stream(name).await {
        Ok(stream) => Ok(Some(stream)),
        Err(error) => match error.kind() {
            GetStreamErrorKind::JetStream(cause)
                if cause.error_code() == ErrorCode::STREAM_NOT_FOUND =>
            {
                Ok(None)
            }
            _ => Err(failed("reach JetStream, which the broker must have on")(
                error,
            )),
        },
    }
}

/// Each `attempt` has ids of its own. Some brokers remember the id of a message that they have
/// refused, and would take the next attempt for a duplicate.
pub fn message_id(stream: &str, sequence: u64, attempt: u32) -> String {
    format!("{MARK}{stream}.{sequence}.{attempt:x}")
}

/// The client's errors display their causes themselves, so a chain would show each twice.
pub fn failed<E: fmt::Display>(action: &str) -> impl FnOnce(E) -> anyhow::Error {
    move |error| anyhow::anyhow!("cannot {action}: {error}")
}
