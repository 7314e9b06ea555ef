//! Reading one chunk, as it was at one position of the binlog.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mysql::prelude::Queryable;

use super::settle;
use super::split::{Job, Shape, Subject};
use crate::chunks::{Chunk, Key};
use crate::event::{Bookmark, Defaults, Position, Row};
use crate::source::binlog::{At, Audience, Ddl, Reach, Reader, Rows};
use crate::source::follow::changed_while_copied;
use crate::source::key::Range;
use crate::source::server::Server;
use crate::source::{snapshot, value};

pub struct ChunkReader {
    server: Server,
    /// Where the round starts.
    start: Bookmark,
    /// It is opened when the binlog has first moved on, and serves all of this reader's chunks.
    binlog: Option<Reader>,
    alterations: Alterations,
}

/// Where each table was last changed by a statement. `None` stands for all of them.
type Alterations = HashMap<Option<String>, Position>;

pub struct ReadChunk {
    pub subject: Arc<Subject>,
    pub chunk: Chunk,
    /// The database's, if this is its table's first chunk.
    pub defaults: Option<Defaults>,
    pub rows: Vec<Row>,
    /// What an earlier run has announced as the checksum of the rows.
    pub crc32: Option<u32>,
}

impl ChunkReader {
    pub fn new(mut server: Server, start: Bookmark) -> Result<Self> {
        snapshot::prepare(&mut server)?;
        Ok(Self {
            server,
            start,
            binlog: None,
            alterations: HashMap::new(),
        })
    }

    /// Its one query has ended by the time that this returns, so a full queue holds up nobody.
    pub fn read(&mut self, job: Job) -> Result<ReadChunk> {
        let Job {
            subject,
            range,
            again,
        } = job;
        let low = settle::position(&mut self.server)?;
        // If this fails, the binlog may have a better reason.
        let rows = match (&subject.shape, &range) {
            (_, Err(_)) | (None, _) => Ok(Vec::new()),
            (Some(shape), Ok(range)) => self.select(shape, range),
        };
        let high = self.server.end_of_binlog()?;
        ensure!(
            high >= self.start.position,
            "the server's binlog was reset: take a new snapshot with a new --output"
        );

        let at = again
            .as_ref()
            .map_or(&high, |again| &again.chunk.at)
            .clone();
        let mut corrections = Corrections {
            subject: &subject,
            range: range.as_ref().ok(),
            from: low.min(at.clone()),
            at: &at,
            rows: BTreeMap::new(),
            alterations: &mut self.alterations,
        };
        if high > self.start.position {
            let binlog = match &mut self.binlog {
                Some(binlog) => binlog,
                None => self.binlog.insert(Reader::open(&self.server, &self.start)?),
            };
            binlog.read(&mut self.server, Some(&high), &mut corrections)?;
        }
        ensure!(
            !corrections.is_altered(&self.server),
            changed_while_copied(&subject.name)
        );
        let corrected = corrections.rows;
        let (mut rows, Range { after, up_to }) = (rows?, range?);

        rows.retain(|(key, _)| !corrected.contains_key(key));
        rows.extend(
            corrected
                .into_iter()
                .filter_map(|(key, row)| Some((key, row?))),
        );
        // Reading it again has to give the same order.
        rows.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(ReadChunk {
            chunk: Chunk { up_to, at },
            defaults: after
                .is_none()
                .then(|| self.server.database_defaults())
                .transpose()?,
            rows: rows.into_iter().map(|(_, row)| row).collect(),
            crc32: again.map(|again| again.crc32),
            subject,
        })
    }

    fn select(&mut self, shape: &Shape, range: &Range) -> Result<Vec<(Key, Row)>> {
        let (table, clauses) = (&shape.table, range.clauses(&shape.key)?);
        let query = format!(
            "SELECT {}, {} FROM {} {clauses}",
            table.selection, shape.key_selection, table.path
        );
        let mut rows = Vec::new();
        for row in self.server.conn.exec_iter(query, ())? {
            let values = row?.unwrap();
            let key = shape.key_of(&values[table.columns.len()..])?;
            let row = value::encode(&table.columns, values);
            rows.push((key, row.with_context(|| value::unreadable(&table.name))?));
        }
        Ok(rows)
    }
}

/// Finds out what the chunk's rows were `at` one position, for those that have changed around it.
/// That does not depend on which of the changes the query has seen.
struct Corrections<'c> {
    subject: &'c Subject,
    range: Option<&'c Range>,
    /// The query has seen all changes up to here.
    from: Position,
    /// This is the end of the reading, unless a chunk is read again.
    at: &'c Position,
    /// `None` if there was no such row.
    rows: BTreeMap<Key, Option<Row>>,
    alterations: &'c mut Alterations,
}

impl Corrections<'_> {
    fn is_altered(&self, server: &Server) -> bool {
        let names = [
            None,
            Some(server.fold_case(&self.subject.name).into_owned()),
        ];
        names
            .iter()
            .any(|name| self.alterations.get(name) > Some(&self.subject.since))
    }
}

impl Audience for Corrections<'_> {
    fn rows(&mut self, server: &mut Server, at: &At, rows: Rows<'_>) -> Result<()> {
        let is_ours = server.fold_case(rows.table()) == server.fold_case(&self.subject.name);
        let (Some(shape), Some(range)) = (&self.subject.shape, self.range) else {
            return Ok(());
        };
        if !is_ours || at.position <= self.from || self.is_altered(server) {
            return Ok(());
        }
        for images in rows {
            let (before, after) = images?;
            for (image, is_after) in [(before, false), (after, true)] {
                let Some(image) = image else { continue };
                let key = image.key(&shape.key)?;
                let is_known = self.rows.contains_key(&key);
                // Up to that position the last change of a row counts, and behind it the first.
                let is_behind = at.position > *self.at;
                if (is_known && is_behind)
                    || !(is_known || range.contains(&mut server.conn, &shape.key, &key)?)
                {
                    continue;
                }
                let row = (is_after != is_behind)
                    .then(|| image.encode())
                    .transpose()?;
                self.rows.insert(key, row);
            }
        }
        Ok(())
    }

    fn ddl(&mut self, server: &mut Server, at: &At, ddl: Ddl) -> Result<()> {
        let names = match ddl.reach {
            Reach::Nothing => Vec::new(),
            Reach::Tables => ddl
                .line
                .tables
                .iter()
                .map(|name| Some(server.fold_case(name).into_owned()))
                .collect(),
            Reach::Anything => vec![None],
        };
        self.alterations
            .extend(names.into_iter().map(|name| (name, at.position.clone())));
        Ok(())
    }

    fn boundary(&mut self, _: &At) -> Result<()> {
        Ok(())
    }
}
