//! Connecting to a server that is fit to be followed.

use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use mysql::prelude::Queryable;
use mysql::{Conn, Opts, OptsBuilder};

use crate::checkpoint::Origin;

const REQUIRED_SETTINGS: [(&str, &str); 5] = [
    ("log_bin", "ON"),
    ("binlog_format", "ROW"),
    ("binlog_row_image", "FULL"),
    ("binlog_row_metadata", "FULL"),
    ("binlog_transaction_compression", "OFF"),
];

/// An idle server sends heartbeats, so this much silence is a lost connection.
const SILENCE: Duration = Duration::from_secs(60);

/// The protocol's limit. A binlog event can exceed the server's own `max_allowed_packet`.
const LARGEST_PACKET: usize = 1 << 30;

const ER_SOURCE_FATAL_ERROR_READING_BINLOG: u16 = 1236;

pub struct Server {
    pub conn: Conn,
    pub origin: Origin,
}

impl Server {
    pub fn connect(url: &str) -> Result<Self> {
        let (opts, database) = parse(url).context(
            "the URL must be mysql://USER:PASSWORD@HOST:PORT/DATABASE, \
             with special characters percent-encoded",
        )?;
        let opts = OptsBuilder::from_opts(opts)
            // The binlog of a database can still be read after it is dropped.
            .db_name(None::<String>)
            .prefer_socket(false)
            .tcp_connect_timeout(Some(SILENCE))
            .read_timeout(Some(SILENCE))
            .max_allowed_packet(Some(LARGEST_PACKET));
        let mut conn = Conn::new(opts).context("cannot connect to the server")?;
        check_settings(&mut conn)?;
        // A full queue stops the reading, and the server must wait for as long as that takes.
        conn.query_drop("SET NAMES utf8mb4; SET net_write_timeout = 31536000")?;
        let server_uuid = conn.query_first("SELECT @@server_uuid")?;
        let origin = Origin {
            server_uuid: server_uuid.context("the server has no server_uuid")?,
            database,
        };
        Ok(Self { conn, origin })
    }
}

/// Gives no reason for a refusal, because in a malformed URL any part may be the password.
fn parse(url: &str) -> Option<(Opts, String)> {
    let opts = Opts::from_url(url).ok()?;
    let database = opts.get_db_name()?.to_owned();
    let unambiguous = opts.get_user().is_some() && url.matches('@').count() == 1;
    unambiguous.then_some((opts, database))
}

fn check_settings(conn: &mut Conn) -> Result<()> {
    let mut faults = Vec::new();
    for (name, required) in REQUIRED_SETTINGS {
        let found: Option<(String, String)> =
            conn.query_first(format!("SHOW GLOBAL VARIABLES LIKE '{name}'"))?;
        let value = found.as_ref().map_or("missing", |(_, value)| value);
        if value != required {
            faults.push(format!("{name} is {value} and must be {required}"));
        }
    }
    ensure!(faults.is_empty(), "on the server, {}", faults.join("; "));
    Ok(())
}

/// Adds to a driver's error what it means for the pipeline.
pub fn explain(error: Error) -> Error {
    match error.downcast_ref::<mysql::Error>() {
        Some(mysql::Error::MySqlError(e)) if e.code == ER_SOURCE_FATAL_ERROR_READING_BINLOG => {
            error.context(
                "the server cannot send its binlog from the checkpoint on. If it was purged, \
                 those changes are gone: take a new snapshot with a new --output",
            )
        }
        Some(e) if e.is_connectivity_error() => error.context("lost the connection to the server"),
        _ => error,
    }
}
