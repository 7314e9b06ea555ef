//! Enqueueing the binlog's changes, but for those that a chunk has or will have.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use change_event_queue::Producer;

use super::binlog::{At, Audience, Ddl, Image, Reach, Reader, Rows};
use super::key;
use super::server::Server;
use crate::chunks::{Chunk, Key, TableChunks};
use crate::event::{Bookmark, Change, Event, Place, Position, Snapshot, Source};
use crate::filter::EXCLUDE;

/// Reads up to `end` and returns the bookmark there. With no end, it reads until the connection or
/// the queue closes.
pub fn follow(
    server: &mut Server,
    start: Bookmark,
    end: Option<&Position>,
    producer: &Producer<Event>,
) -> Result<Bookmark> {
    let mut reader = Reader::open(server, &start)?;
    if end.is_none() {
        eprintln!("following the binlog from {}", start.position);
    }
    let mut follower = Follower {
        producer,
        database: server.origin.database.as_str().into(),
        copies: HashMap::new(),
        horizon: None,
        bookmark: start,
    };
    if let Some(chunks) = &follower.bookmark.chunks {
        let copy = |table: &Arc<TableChunks>| {
            (server.fold_case(&table.name).into_owned(), Copy::new(table))
        };
        follower.copies = chunks.tables.iter().map(copy).collect();
        follower.horizon = chunks.horizon().cloned();
    }
    if follower.fold() {
        producer.enqueue(Event::Boundary(follower.bookmark.clone()))?;
    }
    reader.read(server, end, &mut follower)?;
    Ok(follower.bookmark)
}

struct Follower<'p> {
    producer: &'p Producer<Event>,
    database: Arc<str>,
    /// The last boundary. The output already has the next transaction up to its `last_change`.
    bookmark: Bookmark,
    copies: HashMap<String, Copy>,
    /// That of the bookmark's chunks, until they are folded.
    horizon: Option<Position>,
}

/// A table that is or was copied in chunks.
struct Copy {
    table: Arc<TableChunks>,
    horizon: Option<Position>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Its definition and rows are from later on.
    NotBegun,
    /// Its definition is from earlier on, and some of its rows from later on.
    Copying,
    Copied,
}

impl Copy {
    fn new(table: &Arc<TableChunks>) -> Self {
        let (table, horizon) = (Arc::clone(table), table.horizon().cloned());
        Self { table, horizon }
    }

    fn stage(&self, at: &Position) -> Stage {
        if self.table.since.as_ref().is_none_or(|since| at <= since) {
            Stage::NotBegun
        } else if self.table.is_finished() && Some(at) > self.horizon.as_ref() {
            Stage::Copied
        } else {
            Stage::Copying
        }
    }

    /// Whether the row's chunk was read before this change.
    fn lacks(&self, server: &mut Server, image: &Image<'_>, at: &Position) -> Result<bool> {
        let TableChunks { key, finished, .. } = &*self.table;
        let bounded = &finished[..finished.len() - usize::from(self.table.is_finished())];
        let index = key::rank(&mut server.conn, key, bounded, last_key, &image.key(key)?)?;
        Ok(finished.get(index).is_some_and(|chunk| chunk.at < *at))
    }
}

fn last_key(chunk: &Chunk) -> &Key {
    static NONE: Key = Key::new();
    chunk.up_to.as_ref().unwrap_or(&NONE)
}

impl Follower<'_> {
    fn stage(&self, server: &Server, table: &str, at: &At) -> Stage {
        let copy = self.copies.get(&*server.fold_case(table));
        copy.map_or(Stage::Copied, |copy| copy.stage(&at.position))
    }

    /// Returns whether the bookmark has just passed all chunks.
    fn fold(&mut self) -> bool {
        let has_passed = self
            .horizon
            .take_if(|horizon| *horizon <= self.bookmark.position)
            .is_some();
        if has_passed {
            let folded = self
                .bookmark
                .chunks
                .as_ref()
                .and_then(|chunks| chunks.folded());
            self.bookmark.chunks = folded.map(Arc::new);
        }
        has_passed
    }

    fn enqueue(&self, at: &At, change: Change, table: Option<&Arc<str>>, row: u64) -> Result<()> {
        let place = Some(Place {
            entry: at.entry,
            row,
        });
        if place <= self.bookmark.last_change {
            return Ok(());
        }
        let source = Source {
            db: self.database.clone(),
            table: table.cloned(),
            position: at.position.clone(),
            snapshot: Snapshot::False,
            ts_ms: at.ts_ms,
        };
        Ok(self
            .producer
            .enqueue(Event::change(change, source, place))?)
    }
}

impl Audience for Follower<'_> {
    fn rows(&mut self, server: &mut Server, at: &At, rows: Rows<'_>) -> Result<()> {
        let table = rows.table();
        let copy = match self.stage(server, table, at) {
            Stage::NotBegun => return Ok(()),
            Stage::Copying => self.copies.get(&*server.fold_case(table)),
            Stage::Copied => None,
        };
        for (row, images) in (0..).zip(rows) {
            // An update that moves a row between chunks may be new to only one of them.
            let mut encode = |image: Option<Image<'_>>| match (image, copy) {
                (Some(image), Some(copy)) if !copy.lacks(server, &image, &at.position)? => Ok(None),
                (image, _) => image.map(Image::encode).transpose(),
            };
            let (before, after) = images?;
            if let Some(change) = Change::of_row(encode(before)?, encode(after)?) {
                self.enqueue(at, change, Some(table), row)?;
            }
        }
        Ok(())
    }

    fn ddl(&mut self, server: &mut Server, at: &At, ddl: Ddl) -> Result<()> {
        let mut tables = Vec::from_iter(
            ddl.line
                .tables
                .iter()
                .map(|name| (name, self.stage(server, name, at))),
        );
        if !tables.is_empty() && tables.iter().all(|&(_, stage)| stage == Stage::NotBegun) {
            return Ok(());
        }
        match ddl.reach {
            Reach::Nothing => tables.clear(),
            Reach::Tables => {}
            Reach::Anything => tables.extend(
                self.copies
                    .iter()
                    .map(|(name, copy)| (name, copy.stage(&at.position))),
            ),
        }
        if let Some((table, _)) = tables.iter().find(|&&(_, stage)| stage != Stage::Copied) {
            bail!(changed_while_copied(table));
        }
        // No batch holds rows from both sides of a schema change.
        self.producer.cut();
        let line = ddl.line.with_defaults(server.database_defaults()?);
        self.enqueue(at, Change::Schema(line), None, 0)
    }

    fn boundary(&mut self, at: &At) -> Result<()> {
        self.bookmark.position.clone_from(&at.position);
        (self.bookmark.fingerprint, self.bookmark.last_change) = (Some(at.fingerprint), None);
        self.fold();
        Ok(self
            .producer
            .enqueue(Event::Boundary(self.bookmark.clone()))?)
    }
}

pub fn changed_while_copied(table: &str) -> String {
    format!(
        "a statement has changed table {table} while it was being copied. Take a new snapshot \
         with a new --output. Or run once with it, and any new name of it, in {EXCLUDE}, and then \
         without, with scan.newly-added-table.enabled=true; if it is gone, drop it from the copy"
    )
}
