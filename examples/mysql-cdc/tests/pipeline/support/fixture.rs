//! A database and a directory of one test's own.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{env, fs};

use mysql::prelude::Queryable;
use mysql::{Conn, OptsBuilder, Row};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::process::Process;
use crate::support::wait_until;

pub fn socket() -> PathBuf {
    let socket = env::var_os("MYSQL_CDC_TEST_SOCKET");
    socket.expect("run these tests with test.sh").into()
}

pub fn connect() -> Conn {
    let opts = OptsBuilder::new().user(Some("root"));
    let mut conn = Conn::new(opts.socket(socket().to_str())).unwrap();
    let setup = "SET NAMES utf8mb4; SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00', \
                 cte_max_recursion_depth = 100000";
    conn.query_drop(setup).unwrap();
    conn
}

pub struct Fixture {
    pub database: &'static str,
    pub conn: Conn,
    /// The value of `--output`.
    pub target: String,
    pub launcher: &'static str,
    user: &'static str,
    directory: TempDir,
}

impl Fixture {
    pub fn new(database: &'static str) -> Self {
        let mut fixture = Self {
            database,
            conn: connect(),
            target: "out".to_owned(),
            launcher: "env",
            user: "root",
            directory: TempDir::new().unwrap(),
        };
        fixture.sql(&format!("CREATE DATABASE {database}; USE {database}"));
        fixture.configure("poll.interval.ms=10");
        fixture
    }

    /// The same, for a user with just the README's grants.
    pub fn narrow(database: &'static str) -> Self {
        let mut fixture = Self::new(database);
        fixture.user = database;
        fixture.sql(&format!(
            "CREATE USER {database}; GRANT SELECT, LOCK TABLES ON {database}.* TO {database};
             GRANT RELOAD, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO {database}"
        ));
        fixture
    }

    /// Follows the advice to take a new snapshot with a new output.
    pub fn start_anew(&mut self) {
        for name in ["out", "out.checkpoint"] {
            fs::remove_file(self.path(name)).unwrap();
        }
    }

    /// One of the server's counters.
    pub fn status(&mut self, name: &str) -> u64 {
        let status = self
            .conn
            .query_first(format!("SHOW GLOBAL STATUS LIKE '{name}'"));
        status
            .unwrap()
            .map(|(_, count): (String, u64)| count)
            .unwrap()
    }

    /// Runs statements one by one, so that each error shows.
    pub fn sql(&mut self, statements: &str) {
        for sql in statements.split(';') {
            (self.conn.query_drop(sql)).unwrap_or_else(|error| panic!("{error}: {sql}"));
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn configure(&self, properties: &str) {
        fs::write(self.path("queue.properties"), properties).unwrap();
    }

    pub fn url(&self, login: &str, socket: &Path) -> String {
        let (database, socket) = (self.database, socket.display());
        format!("mysql://{login}@localhost/{database}?socket={socket}")
    }

    pub fn start(&self) -> Process {
        self.start_with(&self.url(self.user, &socket()), &[])
    }

    pub fn start_with(&self, url: &str, args: &[&str]) -> Process {
        Process::start(
            self.launcher,
            self.directory.path(),
            url,
            &self.target,
            args,
        )
    }

    pub fn output(&self) -> Vec<u8> {
        fs::read(self.path("out")).unwrap_or_default()
    }

    pub fn events(&self) -> Vec<Value> {
        let text = String::from_utf8(self.output()).unwrap();
        // A run may be in the middle of a line.
        let whole = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        let events = whole.map(|line| serde_json::from_str(line).unwrap());
        events.collect()
    }

    /// Runs the program until it has caught up, and returns the lines that this added.
    pub fn run(&mut self) -> Vec<Value> {
        let known = self.events().len();
        let mut process = self.start();
        self.catch_up(&mut process);
        process.interrupt();
        self.events().split_off(known)
    }

    pub fn checkpoint(&self) -> Value {
        match fs::read(self.path("out.checkpoint")) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap(),
            Err(_) => Value::Null,
        }
    }

    /// How much of the output follows the checkpoint.
    pub fn uncommitted_bytes(&self) -> u64 {
        let length = fs::metadata(self.path("out")).map_or(0, |file| file.len());
        length.saturating_sub(self.checkpoint()["output_length"].as_u64().unwrap_or(0))
    }

    /// The end of the server's binlog.
    pub fn position(&mut self) -> Value {
        let status = self.conn.query_first("SHOW BINARY LOG STATUS");
        let status: Row = status.unwrap().unwrap();
        json!({"file": status.get::<String, _>(0), "pos": status.get::<u64, _>(1)})
    }

    /// The server keeps a file for as long as it believes that a killed run is reading it.
    pub fn purge_old_binlogs(&mut self) {
        let purge = format!("PURGE BINARY LOGS TO {}", self.position()["file"]);
        wait_until("the purge", || {
            self.sql(&purge);
            self.conn.query::<Row, _>("SHOW BINARY LOGS").unwrap().len() == 1
        });
    }

    /// Waits until the checkpoint is at the end of the binlog.
    pub fn catch_up(&mut self, process: &mut Process) {
        process.catch_up_to(&self.position(), || self.checkpoint());
    }
}

/// Runs statements that are not UTF-8, which the driver cannot send. It returns when they are done.
pub fn send_raw(statements: &[&[u8]]) {
    let mut stream = UnixStream::connect(socket()).unwrap();
    let receive = |stream: &mut UnixStream| {
        let mut header = [0; 4];
        stream.read_exact(&mut header).unwrap();
        let mut packet = vec![0; (u32::from_le_bytes(header) & 0xff_ffff) as usize];
        stream.read_exact(&mut packet).unwrap();
        assert_ne!(packet[0], 0xff, "{}", packet.escape_ascii());
    };
    receive(&mut stream);
    // Protocol 4.1 with a named authentication method, utf8mb4, and root's empty password.
    let login = [
        &[0, 0x82, 8, 0, 0, 0, 0, 1, 45][..],
        &[0; 23],
        b"root\0\0caching_sha2_password\0",
    ];
    let queries = statements.iter().map(|sql| (0, [&[3], *sql].concat()));
    for (number, packet) in [(1, login.concat())].into_iter().chain(queries) {
        let header = (packet.len() as u32 | number << 24).to_le_bytes();
        stream.write_all(&[&header[..], &packet].concat()).unwrap();
        receive(&mut stream);
    }
}
