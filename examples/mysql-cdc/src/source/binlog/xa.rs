//! XA transactions, whose rows are logged before it is known whether they commit.
//!
//! One that commits in one phase is like any other. One that is prepared first must have no
//! captured rows, even if that was before the reader's start.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use mysql::binlog::events::EventData;

use super::entries::{self, START};
use super::indirect;
use crate::event::Position;
use crate::source::server::Server;

/// The ids of those that the reader has seen prepared, and not yet ended.
pub type Prepared = HashSet<Vec<u8>>;

/// Takes the data of the entry that ends a transaction's rows.
pub fn is_one_phase(data: &[u8]) -> bool {
    data.first().is_some_and(|&flag| flag != 0)
}

/// Looks ahead to the end of the transaction that is open at `position`.
pub fn check_commits_at_once(server: &Server, position: &Position) -> Result<()> {
    let mut is_at_once = None;
    if u32::try_from(position.pos).is_ok() {
        for entry in entries::of_file(server, &position.file, position.pos)? {
            entries::unpack(&entry?, &mut |entry| {
                if let Some(EventData::XaPrepareLogEvent(data)) = entry.read_data()? {
                    is_at_once = Some(is_one_phase(&data));
                }
                Ok(())
            })?;
            if is_at_once.is_some() {
                break;
            }
        }
    }
    ensure!(
        is_at_once == Some(true),
        "XA transactions are not supported, unless they commit in one phase"
    );
    Ok(())
}

/// Looks back from its `commit`, one file at a time, for a transaction that was prepared unseen.
pub fn check_has_no_captured_rows(server: &mut Server, id: &[u8], commit: &Position) -> Result<()> {
    let files = server.binlog_files()?;
    let earlier = files.iter().rev().skip_while(|file| **file != *commit.file);
    for file in earlier {
        let end = if **file == *commit.file {
            commit.pos
        } else {
            u64::MAX
        };
        if let Some(has_captured_rows) = search(server, id, file, end)? {
            ensure!(
                !has_captured_rows,
                "an XA transaction that was prepared before the snapshot has committed rows that \
                 the output lacks: take a new snapshot with a new --output"
            );
            return Ok(());
        }
    }
    bail!(
        "an XA transaction has committed, but the binlog no longer says what it has changed: take a \
         new snapshot with a new --output"
    )
}

/// Whether the last transaction with this id before `end` has captured rows, if the file has one.
fn search(server: &mut Server, id: &[u8], file: &str, end: u64) -> Result<Option<bool>> {
    let (mut found, mut is_inside) = (None, false);
    for entry in entries::of_file(server, file, START)? {
        let entry = entry?;
        if u64::from(entry.header().log_pos()) >= end {
            break;
        }
        entries::unpack(&entry, &mut |entry| {
            let is_captured = match entry.read_data()? {
                Some(EventData::QueryEvent(query)) => match query.query_raw() {
                    sql if sql.starts_with(b"XA ") => {
                        is_inside = sql.strip_prefix(b"XA START ") == Some(id);
                        found = if is_inside { Some(false) } else { found };
                        false
                    }
                    sql if !is_inside || sql.starts_with(b"SAVEPOINT") => false,
                    _ => indirect::check(
                        server,
                        query.status_vars(),
                        &query.schema(),
                        &query.query(),
                    )
                    .is_err(),
                },
                Some(EventData::TableMapEvent(map)) if is_inside => {
                    server.captures(&map.database_name(), &map.table_name())?
                }
                _ => false,
            };
            found = if is_captured { Some(true) } else { found };
            Ok(())
        })?;
    }
    Ok(found)
}
