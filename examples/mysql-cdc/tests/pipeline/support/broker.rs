//! A NATS server of one test's own, and a client to look into it.

use std::fs::{self, File};
use std::process::{Child, Command};

use async_nats::jetstream::stream::{Config, Stream};
use async_nats::jetstream::{self, Context};
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};

use crate::support::fixture::Fixture;
use crate::support::process::{Process, signal};
use crate::support::wait_until;

pub const STREAM: &str = "CDC";

pub struct Broker {
    server: Option<Child>,
    /// Until the first start it is -1, which picks a free one.
    port: String,
    directory: TempDir,
    runtime: Runtime,
}

impl Broker {
    /// Starts a broker, and makes it the output of `db`.
    pub fn behind(db: &mut Fixture) -> Self {
        let mut broker = Self {
            server: None,
            port: "-1".to_owned(),
            directory: TempDir::new().unwrap(),
            runtime: runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap(),
        };
        broker.start(&[]);
        db.target = format!("nats://{}/{STREAM}", broker.address());
        broker
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn start(&mut self, args: &[&str]) {
        let log = self.directory.path().join("log");
        let server = Command::new("nats-server")
            .args([
                "--jetstream",
                "--addr=127.0.0.1",
                "--port",
                &self.port,
                "--store_dir",
            ])
            .arg(self.directory.path())
            .args(args)
            .stderr(File::create(&log).unwrap())
            .spawn();
        self.server = Some(server.expect("run these tests with test.sh"));
        let log = || fs::read_to_string(&log).unwrap();
        wait_until("the broker", || log().contains("Server is ready"));
        let log = log();
        let (_, port) = log.split_once("client connections on 127.0.0.1:").unwrap();
        self.port = port.lines().next().unwrap().to_owned();
    }

    pub fn signal(&self, name: &str) {
        signal(self.server.as_ref().unwrap(), name);
    }

    pub fn stop(&mut self, signal: &str) {
        self.signal(signal);
        self.server.take().unwrap().wait().unwrap();
    }

    pub fn with<T>(&self, action: impl AsyncFnOnce(Context) -> T) -> T {
        self.runtime.block_on(async {
            let client = async_nats::connect(self.address()).await.unwrap();
            action(jetstream::new(client)).await
        })
    }

    pub fn with_stream<T>(&self, action: impl AsyncFnOnce(Stream) -> T) -> T {
        self.with(async |jetstream| action(jetstream.get_stream(STREAM).await.unwrap()).await)
    }

    /// Creates the stream, as an operator would beforehand.
    pub fn create(&self, config: Config) {
        let config = Config {
            name: STREAM.to_owned(),
            subjects: vec![format!("{STREAM}.>")],
            ..config
        };
        self.with(async |jetstream| jetstream.create_stream(config).await.unwrap());
    }

    pub fn last_sequence(&self) -> u64 {
        self.with(async |jetstream| {
            let stream = jetstream.get_stream(STREAM).await;
            stream.map_or(0, |stream| stream.cached_info().state.last_sequence)
        })
    }

    /// Each message's subject and line.
    pub fn messages(&self) -> Vec<(String, Value)> {
        self.with_stream(async |stream| {
            let (state, mut messages) = (&stream.cached_info().state, Vec::new());
            for sequence in (state.first_sequence..).take(state.messages as usize) {
                let message = stream.get_raw_message(sequence).await.unwrap();
                messages.push((
                    message.subject.to_string(),
                    serde_json::from_slice(&message.payload).unwrap(),
                ));
            }
            messages
        })
    }

    pub fn events(&self) -> Vec<Value> {
        self.messages()
            .into_iter()
            .map(|(_, event)| event)
            .collect()
    }

    pub fn checkpoint(&self) -> Value {
        self.with(async |jetstream| {
            let bucket = jetstream
                .get_key_value(format!("{STREAM}-checkpoint"))
                .await
                .ok()?;
            serde_json::from_slice(&bucket.get("checkpoint").await.ok()??).ok()
        })
        .unwrap_or_default()
    }

    pub fn set_checkpoint(&self, checkpoint: &Value) {
        self.with(async |jetstream| {
            let bucket = jetstream
                .get_key_value(format!("{STREAM}-checkpoint"))
                .await
                .unwrap();
            bucket
                .put("checkpoint", checkpoint.to_string().into())
                .await
                .unwrap();
        });
    }

    /// Waits until the checkpoint is at the end of the binlog.
    pub fn catch_up(&self, db: &mut Fixture, process: &mut Process) {
        process.catch_up_to(&db.position(), || self.checkpoint());
    }

    /// Runs the program until it has caught up.
    pub fn run(&self, db: &mut Fixture) {
        let mut process = db.start();
        self.catch_up(db, &mut process);
        process.interrupt();
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if self.server.is_some() {
            self.stop("KILL");
        }
    }
}
