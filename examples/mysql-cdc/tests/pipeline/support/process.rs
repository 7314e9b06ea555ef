//! One run of the program.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use tempfile::NamedTempFile;

use crate::support::wait_until;

pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// `launcher` is `env`, or another program that runs its arguments in its own place.
    pub fn start(launcher: &str, directory: &Path, url: &str, output: &str, args: &[&str]) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = Command::new(launcher)
            .arg(env!("CARGO_BIN_EXE_mysql-cdc"))
            .current_dir(directory)
            .env("MYSQL_CDC_URL", url)
            .args([
                "--output",
                output,
                "--config=queue.properties",
                "--metrics-port=0",
            ])
            .args(args)
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        Self { child, log }
    }

    #[track_caller]
    pub fn wait_for(&mut self, message: &str) {
        wait_until(message, || {
            self.assert_running();
            self.log().contains(message)
        });
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn assert_running(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{}", self.log());
    }

    pub fn is_reading(&mut self) -> bool {
        self.assert_running();
        let log = self.log();
        log.contains("taking a snapshot") || log.contains("following the binlog")
    }

    /// Waits until the `checkpoint` is at the binlog's `end`, with no chunks left.
    pub fn catch_up_to(
        &mut self,
        end: &serde_json::Value,
        checkpoint: impl Fn() -> serde_json::Value,
    ) {
        // An earlier run may have caught up, and this one must be ready for a signal.
        wait_until("the start", || self.is_reading());
        wait_until("the checkpoint to catch up", || {
            self.assert_running();
            let checkpoint = checkpoint();
            checkpoint["position"] == *end && checkpoint["chunks"].is_null()
        });
    }

    pub fn gauge(&mut self, name: &str) -> u64 {
        self.gauge_in("streaming", name)
    }

    /// Of one that has a series for each table, this gives the first.
    pub fn snapshot_gauge(&mut self, name: &str) -> u64 {
        self.gauge_in("snapshot", name)
    }

    fn gauge_in(&mut self, context: &str, name: &str) -> u64 {
        self.wait_for("/metrics\n");
        let log = self.log();
        let (_, address) = log.split_once("gauges at http://").unwrap();
        let (address, _) = address.split_once('/').unwrap();
        assert!(address.starts_with("127.0.0.1:"));

        let (mut http, mut page) = (TcpStream::connect(address).unwrap(), String::new());
        http.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        http.read_to_string(&mut page).unwrap();
        let series = format!(r#"debezium_metrics_{name}{{context="{context}",name=""#);
        let line = page.lines().find(|line| line.starts_with(&series)).unwrap();
        assert!(line.contains(r#"",plugin="mysql""#));
        let (_, value) = line.split_once("} ").unwrap();
        value.parse().unwrap()
    }

    /// Sends SIGKILL.
    pub fn kill(mut self) {
        self.assert_running();
    }

    #[allow(dead_code, reason = "the benchmark profiles it")]
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        signal(&self.child, name);
    }

    /// Sends Ctrl-C's signal, and expects a clean exit.
    pub fn interrupt(self) {
        self.signal("INT");
        self.succeeds();
    }

    pub fn succeeds(mut self) {
        assert!(self.exit().success(), "{}", self.log());
    }

    /// Expects an orderly failure, and returns all that was printed.
    #[track_caller]
    pub fn fails_with(mut self, message: &str) -> String {
        let (status, log) = (self.exit(), self.log());
        assert!(matches!(status.code(), Some(1 | 2)), "{status}: {log}");
        assert!(log.contains(message), "no {message:?} in: {log}");
        log
    }

    fn exit(&mut self) -> ExitStatus {
        wait_until("the exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the program has printed:\n{}", self.log());
        }
    }
}

pub fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
}
