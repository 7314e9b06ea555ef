//! Made-up change events, for a run with no file.

use std::io::Write;

use crate::Error;
use crate::feed::Feed;

/// Each has a producer of its own.
pub const TABLES: [&str; 4] = ["customers", "orders", "payments", "shipments"];

const EVENTS_PER_TABLE: usize = 250_000;

/// Feeds the life of one row after another: created, updated twice, deleted.
pub fn generate(table: &str, feed: &mut Feed) -> Result<(), Error> {
    let life = ["c", "u", "u", "d"];
    let mut event = Vec::new();
    for position in 0..EVENTS_PER_TABLE {
        let (id, op) = (position / life.len(), life[position % life.len()]);
        event.clear();
        writeln!(
            event,
            r#"{{"op":"{op}","key":{{"id":{id}}},"source":{{"table":"{table}","pos":{position}}}}}"#
        )?;
        feed.push(&event)?;
    }
    Ok(())
}
