//! Opening a view of the tables that agrees with a position of the binlog.
//!
//! A second connection locks the captured tables against writers. While it does, none of their
//! transactions is between the binlog and its commit, so the view has exactly those that precede
//! the position. Other tables are not locked, and their transactions do not matter.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use mysql::Conn;
use mysql::prelude::Queryable;

use super::grants::is_denial;
use super::table::Table;
use crate::event::Position;
use crate::source::errors::code;
use crate::source::server::{Server, quote};
use crate::source::value;

const ER_NO_SUCH_TABLE: u16 = 1146;
const ER_LOCK_WAIT_TIMEOUT: u16 = 1205;
const ER_LOCK_DEADLOCK: u16 = 1213;

/// The longest that one attempt waits for a lock.
const MAX_PATIENCE_S: u64 = 16;

type View = (Position, BTreeMap<String, Table>);

/// Leaves the server's connection in a transaction that sees the tables as of the position.
pub fn open(server: &mut Server) -> Result<View> {
    let mut locker = server.second_connection()?;
    let mut patience_s = 1;
    loop {
        let set_patience = format!("SET lock_wait_timeout = {patience_s}");
        locker.query_drop(&set_patience)?;
        server.conn.query_drop(&set_patience)?;
        match attempt(server, &mut locker) {
            Ok(Some(view)) => return Ok(view),
            Err(error) if !is_contention(&error) => return Err(error),
            _ => eprintln!("waiting for other sessions to let go of their tables"),
        }
        locker.query_drop("UNLOCK TABLES")?;
        server.conn.query_drop("ROLLBACK")?;
        thread::sleep(Duration::from_secs(patience_s));
        patience_s = MAX_PATIENCE_S.min(patience_s * 2);
    }
}

/// Gives `None` if a table came or went meanwhile.
fn attempt(server: &mut Server, locker: &mut Conn) -> Result<Option<View>> {
    let names = server.tables()?;
    lock(locker, &server.origin.database, &names)
        .context("cannot take the read lock for the snapshot")?;
    (server.conn).query_drop("START TRANSACTION WITH CONSISTENT SNAPSHOT")?;
    let position = server.end_of_binlog()?;
    // Opening a table makes changes to its definition wait until the snapshot is over.
    for name in &names {
        let path = format!("{}.{}", quote(&server.origin.database), quote(name));
        (server.conn).query_drop(format!("SELECT 1 FROM {path} LIMIT 0"))?;
    }
    if server.tables()? != names {
        return Ok(None);
    }
    locker.query_drop("UNLOCK TABLES")?;

    let describe = |name: String| {
        let table = Table::describe(&mut server.conn, &server.origin.database, &name);
        table
            .with_context(|| value::unreadable(&name))
            .map(|table| (name, table))
    };
    let tables = names.into_iter().map(describe).collect::<Result<_>>()?;
    Ok(Some((position, tables)))
}

fn lock(locker: &mut Conn, database: &str, tables: &[String]) -> mysql::Result<()> {
    if tables.is_empty() {
        return Ok(());
    }
    let database = quote(database);
    let paths = Vec::from_iter(
        tables
            .iter()
            .map(|table| format!("{database}.{}", quote(table))),
    );
    match locker.query_drop(format!("LOCK TABLES {} READ", paths.join(" READ, "))) {
        // That lock yields to writers, so a busy table never grants it. This one takes its turn.
        Err(error) if code(&error) == Some(ER_LOCK_WAIT_TIMEOUT) => {
            locker.query_drop(format!("FLUSH TABLES {} WITH READ LOCK", paths.join(", ")))
        }
        Err(error) if is_denial(&error) => {
            eprintln!(
                "warning: the user lacks GRANT LOCK TABLES ON {database}.*, so the snapshot \
                 starts under a lock on the whole server"
            );
            // Every writer waits for as long as this does, so it never gets more patient.
            locker.query_drop("SET lock_wait_timeout = 1")?;
            locker.query_drop("FLUSH TABLES WITH READ LOCK")
        }
        locked => locked,
    }
}

fn is_contention(error: &anyhow::Error) -> bool {
    matches!(
        error.downcast_ref().and_then(code),
        Some(ER_LOCK_WAIT_TIMEOUT | ER_LOCK_DEADLOCK | ER_NO_SUCH_TABLE)
    )
}
