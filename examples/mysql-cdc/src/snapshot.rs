//! Reading every table as it was at one position of the binlog.

use anyhow::{Context, Result, ensure};
use change_event_queue::{Buffered, Producer};
use mysql::Conn;
use mysql::prelude::Queryable;

use crate::column::{self, Column};
use crate::event::{Change, Event, Op, Position, Snapshot, Source, now_ms};
use crate::server::Server;

struct Table {
    name: String,
    ddl: String,
    select: String,
    columns: Vec<Column>,
}

/// Enqueues the tables' definitions and then their rows. Returns the position that they are from.
pub fn take(server: &mut Server, producer: &Producer<Event>) -> Result<Position> {
    let (conn, database) = (&mut server.conn, &server.origin.database);
    // Values come as the binlog has them: in UTC, and in their columns' own character sets.
    conn.query_drop(
        "SET time_zone = '+00:00', character_set_results = NULL, sql_mode = '',
             transaction_isolation = 'REPEATABLE-READ', max_execution_time = 0,
             lock_wait_timeout = 10",
    )?;

    // Nothing commits under this lock, so the view, the position and the definitions agree.
    conn.query_drop("FLUSH TABLES WITH READ LOCK")
        .context("cannot take the read lock for the snapshot")?;
    conn.query_drop("START TRANSACTION WITH CONSISTENT SNAPSHOT")?;
    let position = position(conn, database)?;
    let tables = tables(conn, database)?;
    conn.query_drop("UNLOCK TABLES")?;

    eprintln!("taking a snapshot at {position}");
    let ts_ms = now_ms();
    let source = |table: &Table| Source {
        db: database.clone(),
        table: Some(table.name.clone()),
        position: position.clone(),
        snapshot: Snapshot::True,
        ts_ms,
    };
    for table in &tables {
        let ddl = table.ddl.clone();
        producer.enqueue(Event::change(Change::Schema { ddl }, source(table)))?;
    }

    // A row turns out to be the last only when no other follows, so the latest is held back.
    let mut rows = producer.buffered();
    let copied = (tables.iter()).try_for_each(|table| copy(conn, table, &source(table), &mut rows));
    let flushed = rows.flush_buffer(|event| {
        if let (Ok(()), Event::Change(envelope)) = (&copied, event) {
            envelope.source.snapshot = Snapshot::Last;
        }
    });
    copied?;
    flushed?;

    producer.enqueue(Event::Boundary(position.clone()))?;
    producer.cut();
    conn.query_drop("COMMIT")?;
    Ok(position)
}

fn position(conn: &mut Conn, database: &str) -> Result<Position> {
    let status = conn.query_first(match conn.server_version() < (8, 2, 0) {
        true => "SHOW MASTER STATUS",
        false => "SHOW BINARY LOG STATUS",
    })?;
    let (file, pos, only, ignored, _gtids): (String, u64, String, String, String) =
        status.context("the server has no binlog")?;
    let listed = |names: &str| names.split(',').any(|name| name == database);
    ensure!(
        (only.is_empty() || listed(&only)) && !listed(&ignored),
        "binlog-do-db or binlog-ignore-db keeps {database} out of the server's binlog"
    );
    Ok(Position { file, pos })
}

fn tables(conn: &mut Conn, database: &str) -> Result<Vec<Table>> {
    let databases: Vec<String> = conn.query("SHOW DATABASES")?;
    ensure!(
        databases.iter().any(|name| name == database),
        "the server has no database {database} that this user can see"
    );
    let found: Vec<(String, String)> = conn.exec(
        "SELECT table_name, engine FROM information_schema.tables
         WHERE table_schema = ? AND table_type = 'BASE TABLE' ORDER BY table_name",
        (database,),
    )?;
    let described = found.iter().map(|(name, engine)| {
        ensure!(
            engine == "InnoDB",
            "table {name} uses {engine}, and only InnoDB gives a consistent snapshot"
        );
        describe(conn, database, name).with_context(|| format!("table {name}"))
    });
    described.collect()
}

fn describe(conn: &mut Conn, database: &str, name: &str) -> Result<Table> {
    let path = format!("{}.{}", quote(database), quote(name));
    // `SELECT *` would leave out invisible columns, which the binlog has.
    let names = conn.exec_map(
        "SELECT column_name FROM information_schema.columns
         WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position",
        (database, name),
        |name: String| quote(&name),
    )?;
    let select = format!("SELECT {} FROM {path}", names.join(", "));

    // Opening the table also makes changes to its definition wait until the snapshot is over.
    let columns = (conn.exec_iter(format!("{select} LIMIT 0"), ())?.columns())
        .as_ref()
        .iter()
        .map(Column::of_result)
        .collect::<Result<_>>()?;
    let created = conn.query_first(format!("SHOW CREATE TABLE {path}"))?;
    let (name, ddl) = created.context("it has no definition")?;
    Ok(Table {
        name,
        ddl,
        select,
        columns,
    })
}

fn copy(conn: &mut Conn, table: &Table, source: &Source, rows: &mut Buffered<Event>) -> Result<()> {
    for row in conn.exec_iter(&table.select, ())? {
        let row = column::encode(&table.columns, row?.unwrap())
            .with_context(|| format!("table {}", table.name))?;
        let change = Change::Row {
            before: None,
            after: Some(row),
            op: Op::Read,
        };
        rows.enqueue(Event::change(change, source.clone()))?;
    }
    Ok(())
}

fn quote(identifier: &str) -> String {
    format!("`{}`", identifier.replace('`', "``"))
}
