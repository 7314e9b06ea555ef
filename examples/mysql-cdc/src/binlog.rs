//! Following the binlog from a position.

use anyhow::{Context, Result, bail, ensure};
use change_event_queue::Producer;
use mysql::binlog::events::{Event as Entry, EventData, RowsEventData, TableMapEvent};
use mysql::binlog::row::BinlogRow;
use mysql::prelude::Queryable;
use mysql::{BinlogRequest, BinlogStream};

use crate::event::{Change, Event, Op, Position, Snapshot, Source};
use crate::server::Server;
use crate::statement::Statement;
use crate::{column, table_map};

const NOT_ROWS: &str = "a change was logged as SQL: binlog_format must be ROW in every session";

/// Enqueues the database's changes from `start` on, until the connection or the queue closes.
pub fn follow(mut server: Server, start: Position, producer: &Producer<Event>) -> Result<()> {
    eprintln!("following the binlog from {start}");
    // Five seconds in nanoseconds, under the old name and the new.
    (server.conn).query_drop(
        "SET @master_heartbeat_period = 5000000000, @source_heartbeat_period = 5000000000",
    )?;
    // Each replica of a server needs an id of its own, and people assign low ones.
    let request = BinlogRequest::new(fastrand::u32(1 << 31..))
        .with_filename(start.file.clone().into_bytes())
        .with_pos(start.pos);
    let mut stream = server.conn.get_binlog_stream(request)?;

    // The first entry repeats `start`, and precedes the one that says how entries are encoded.
    stream.next().transpose()?;
    let mut reader = Reader {
        producer,
        database: server.origin.database,
        position: start,
        ts_ms: 0,
        transaction: None,
    };
    while let Some(entry) = stream.next() {
        (reader.read(&entry?, &stream)).with_context(|| format!("at {}", reader.position))?;
    }
    bail!("lost the connection to the server: it ended the binlog stream")
}

struct Reader<'a> {
    producer: &'a Producer<Event>,
    database: String,
    /// The end of the current entry.
    position: Position,
    ts_ms: u64,
    transaction: Option<Transaction>,
}

#[derive(Default)]
struct Transaction {
    xa: bool,
    has_our_rows: bool,
}

impl Reader<'_> {
    fn read(&mut self, entry: &Entry, stream: &BinlogStream) -> Result<()> {
        let data = match entry.read_data()? {
            None | Some(EventData::HeartbeatEvent) => return Ok(()),
            Some(data) => data,
        };
        // Entries that the server makes up have no offset, and the others' wrap at 4 GiB.
        if let end @ 1.. = entry.header().log_pos() {
            self.position.pos += u64::from(end.wrapping_sub(self.position.pos as u32));
        }
        self.ts_ms = u64::from(entry.header().timestamp()) * 1000;

        match data {
            EventData::RowsEvent(rows) => {
                let table = (stream.get_tme(rows.table_id())).context("rows without a table")?;
                (self.rows(&rows, table)).with_context(|| format!("table {}", table.table_name()))
            }
            EventData::QueryEvent(query) => self.statement(Statement::of(&query, &self.database)?),
            EventData::XidEvent(_) | EventData::XaPrepareLogEvent(_) => self.boundary(),
            // Moving on with an idle server lets it purge the old file.
            EventData::RotateEvent(next) => {
                self.position.file = next.name().into_owned();
                self.position.pos = next.position();
                self.boundary()
            }
            EventData::TransactionPayloadEvent(_) => {
                bail!("binlog_transaction_compression must be OFF in every session")
            }
            EventData::ExecuteLoadQueryEvent(_) => bail!(NOT_ROWS),
            EventData::IncidentEvent(_) => bail!("the server left changes out of its binlog"),
            _ => Ok(()),
        }
    }

    fn rows(&mut self, rows: &RowsEventData<'_>, table: &TableMapEvent<'_>) -> Result<()> {
        if table.database_name() != self.database {
            return Ok(());
        }
        let transaction = self.transaction.get_or_insert_default();
        // Their rows are logged before it is known whether they commit.
        ensure!(!transaction.xa, "XA transactions are not supported");
        transaction.has_our_rows = true;

        let columns = table_map::columns(table)?;
        let encode = |row: BinlogRow| column::encode(&columns, mysql::Row::try_from(row)?.unwrap());
        for images in rows.rows(table) {
            let (before, after) = images?;
            let change = Change::Row {
                op: match (&before, &after) {
                    (None, _) => Op::Create,
                    (_, None) => Op::Delete,
                    _ => Op::Update,
                },
                before: before.map(encode).transpose()?,
                after: after.map(encode).transpose()?,
            };
            self.enqueue(change, Some(table.table_name().into_owned()))?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: Statement) -> Result<()> {
        match (statement, &mut self.transaction) {
            (Statement::Begin, open) => *open = Some(Transaction::default()),
            (Statement::BeginXa, open) => open.insert(Transaction::default()).xa = true,
            (Statement::Commit, _) | (Statement::Unrelated, None) => self.boundary()?,
            (Statement::Rollback, Some(open)) if open.has_our_rows => {
                bail!("a rollback that involves a non-transactional table is not supported")
            }
            (Statement::Rollback | Statement::Unrelated, _) => {}
            (Statement::Sql(ddl), None) => {
                self.schema_change(ddl)?;
                self.boundary()?;
            }
            // Of all schema changes, only `CREATE TABLE ... SELECT` is part of a transaction.
            (Statement::Sql(sql), Some(_)) => {
                let ddl = sql.strip_suffix(" START TRANSACTION").context(NOT_ROWS)?;
                self.schema_change(ddl.to_owned())?;
            }
        }
        Ok(())
    }

    /// No batch holds rows from both sides of a schema change.
    fn schema_change(&self, ddl: String) -> Result<()> {
        self.producer.cut();
        self.enqueue(Change::Schema { ddl }, None)
    }

    fn enqueue(&self, change: Change, table: Option<String>) -> Result<()> {
        let source = Source {
            db: self.database.clone(),
            table,
            position: self.position.clone(),
            snapshot: Snapshot::False,
            ts_ms: self.ts_ms,
        };
        Ok(self.producer.enqueue(Event::change(change, source))?)
    }

    fn boundary(&mut self) -> Result<()> {
        self.transaction = None;
        // A replica cannot ask for an offset past 4 GiB. The next file follows at once.
        if u32::try_from(self.position.pos).is_ok() {
            (self.producer).enqueue(Event::Boundary(self.position.clone()))?;
        }
        Ok(())
    }
}
