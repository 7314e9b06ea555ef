//! Finding a position of the binlog before which every transaction is visible to a query.
//!
//! The server logs a transaction before it commits it. So a query that starts after the end of the
//! binlog was asked for may still miss the last transactions before that end. Between the two
//! steps, a transaction owns a GTID or counts as an ongoing anonymous one.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mysql::prelude::Queryable;

use crate::event::Position;
use crate::source::server::Server;

const PATIENCE: Duration = Duration::from_secs(10);

pub fn position(server: &mut Server) -> Result<Position> {
    let position = server.end_of_binlog()?;
    let mut owned: Option<Vec<String>> = None;
    // At least this many transactions follow the position.
    let (mut later, mut end) = (0, position.clone());
    let (start, mut has_warned) = (Instant::now(), false);
    loop {
        let (now_owned, is_ordered): (String, bool) = (server.conn)
            .query_first("SELECT @@global.gtid_owned, @@global.binlog_order_commits")?
            .context("the server has no gtid_owned")?;
        // It reads `UUID:7#THREAD:8#THREAD`.
        let now_owned = Vec::from_iter(
            now_owned
                .split([':', ','])
                .filter(|piece| piece.contains('#')),
        );
        let owned =
            owned.get_or_insert_with(|| now_owned.iter().map(|&id| id.to_owned()).collect());
        owned.retain(|id| now_owned.contains(&id.as_str()));
        let (_, anonymous): (String, u64) = (server.conn)
            .query_first("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")?
            .context("the server has no count of anonymous transactions")?;
        // Commits are in order. So if one before the position is ongoing, all later ones are too.
        if owned.is_empty() && anonymous <= if is_ordered { later } else { 0 } {
            return Ok(position);
        }
        let waited = start.elapsed();
        if waited > PATIENCE && !std::mem::replace(&mut has_warned, true) {
            eprintln!("waiting for the server to commit what it has logged");
        }
        thread::sleep(waited.min(PATIENCE) / 20);
        let now = server.end_of_binlog()?;
        later += u64::from(now.file == end.file && now.pos > end.pos);
        end = now;
    }
}
