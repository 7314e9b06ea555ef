//! Enqueueing a chunk, and moving the bookmark past it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use change_event_queue::Producer;

use super::Options;
use super::read::ReadChunk;
use crate::chunks::{Chunks, TableChunks, UnderWay};
use crate::event::{Bookmark, Change, Event, Op, Place, Schema, Snapshot, Source, now_ms};
use crate::source::follow::changed_while_copied;
use crate::source::server::quote;

pub struct Emitter<'e> {
    producer: &'e Producer<Event>,
    options: &'e Options,
    database: Arc<str>,
    bookmark: Bookmark,
    /// `enqueue_batch` leaves it empty, and it keeps its capacity.
    run: Vec<Event>,
}

impl<'e> Emitter<'e> {
    pub fn new(
        database: Arc<str>,
        bookmark: Bookmark,
        options: &'e Options,
        producer: &'e Producer<Event>,
    ) -> Self {
        Self {
            producer,
            options,
            database,
            bookmark,
            run: Vec::new(),
        }
    }

    pub fn into_bookmark(self) -> Bookmark {
        self.bookmark
    }

    pub fn emit(&mut self, read: ReadChunk) -> Result<()> {
        let (subject, count) = (Arc::clone(&read.subject), read.rows.len());
        self.update(|table, _| {
            table.since = Some(subject.since.clone());
            table.key = subject
                .shape
                .iter()
                .flat_map(|shape| shape.key.clone())
                .collect();
        })?;
        if !self.options.can_take_back {
            self.announce(&read)?;
        }

        // A broker may have the first lines already, if this chunk is being read again.
        let delivered = self.bookmark.last_change.take();
        let source = Source {
            db: self.database.clone(),
            table: Some(subject.name.as_str().into()),
            position: read.chunk.at.clone(),
            snapshot: Snapshot::True,
            ts_ms: now_ms(),
        };
        let chunk = read.chunk.clone();
        for (row, change) in (0..).zip(self.changes(read)) {
            // The binlog's entries count from 1.
            let place = Some(Place { entry: 0, row });
            if place > delivered.filter(|place| place.entry == 0) {
                self.run.push(Event::change(change, source.clone(), place));
            }
        }
        let remaining = self.update(|table, under_way| {
            table.finished.push(chunk);
            *under_way = None;
        })?;
        if let (0, Some(Event::Change(last))) = (remaining, self.run.last_mut()) {
            last.source.snapshot = Snapshot::Last;
        }
        // If the binlog has not moved, there is nothing to catch up with.
        let position = Some(&self.bookmark.position);
        self.bookmark
            .chunks
            .take_if(|chunks| remaining == 0 && chunks.horizon() <= position);
        self.run.push(Event::Boundary(self.bookmark.clone()));
        // This blocks while the queue is full. A chunk that is larger than the queue goes in in pieces.
        self.producer.enqueue_batch(&mut self.run)?;
        self.options
            .scan
            .note_chunk(&subject.name, count, remaining);
        Ok(())
    }

    /// Has the checkpoint say how to read this chunk again, before any of it is published.
    fn announce(&mut self, read: &ReadChunk) -> Result<()> {
        let mut hasher = crc32fast::Hasher::new();
        read.rows
            .iter()
            .for_each(|row| hasher.update(row.get().as_bytes()));
        let (chunk, crc32) = (read.chunk.clone(), hasher.finalize());
        if let Some(announced) = read.crc32 {
            // The binlog lacks some change, such as one with `sql_log_bin=0`.
            ensure!(crc32 == announced, changed_while_copied(&read.subject.name));
            return Ok(());
        }
        self.update(|_, under_way| *under_way = Some(UnderWay { chunk, crc32 }))?;
        self.producer
            .enqueue(Event::Boundary(self.bookmark.clone()))?;
        self.producer.cut();
        Ok(())
    }

    /// A table's first chunk starts with its definition.
    fn changes(&self, read: ReadChunk) -> impl Iterator<Item = Change> + use<> {
        let subject = &read.subject;
        let mut definition = Vec::new();
        if let Some(defaults) = read.defaults {
            let drop = subject
                .joins
                .then(|| format!("DROP TABLE IF EXISTS {}", quote(&subject.name)));
            let create = subject.shape.as_ref().map(|shape| shape.table.ddl.clone());
            for ddl in drop.into_iter().chain(create) {
                let line =
                    Schema::of_snapshot(ddl, &self.database, &subject.name, defaults.clone());
                definition.push(Change::Schema(line));
            }
        }
        let row = |row| Change::Row {
            before: None,
            after: Some(row),
            op: Op::Read,
        };
        definition.into_iter().chain(read.rows.into_iter().map(row))
    }

    /// Changes the first unfinished table, and returns how many are unfinished then.
    fn update(
        &mut self,
        change: impl FnOnce(&mut TableChunks, &mut Option<UnderWay>),
    ) -> Result<usize> {
        let chunks: &mut Chunks = Arc::make_mut(self.bookmark.chunks.get_or_insert_default());
        let table = chunks.tables.iter_mut().find(|table| !table.is_finished());
        change(
            Arc::make_mut(table.context("a chunk has no table")?),
            &mut chunks.under_way,
        );
        Ok(chunks.unfinished().count())
    }
}
