//! What the snapshot needs to know about each table.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use mysql::Conn;
use mysql::prelude::Queryable;

use crate::source::server::{Server, quote};
use crate::source::sql;
use crate::source::value::{Charset, Column};

pub struct Table {
    pub name: String,
    pub ddl: String,
    /// Its quoted name, and those of all its columns.
    pub path: String,
    pub selection: String,
    pub columns: Vec<Column>,
}

impl Table {
    pub fn describe(conn: &mut Conn, database: &str, name: &str) -> Result<Self> {
        let engine = engine(conn, database, name)?.context("it has no engine")?;
        ensure!(
            engine == "InnoDB",
            "table {name} uses {engine}, and only InnoDB gives a consistent snapshot"
        );

        let path = format!("{}.{}", quote(database), quote(name));
        // `SELECT *` would leave out invisible columns, which the binlog has.
        let names = conn.exec_map(
            "SELECT column_name FROM information_schema.columns
             WHERE table_schema = ? AND table_name = ? ORDER BY ordinal_position",
            (database, name),
            |name: String| quote(&name),
        )?;
        let selection = names.join(", ");
        let columns = columns(conn, &selection, &path)?;
        let created = conn.query_first(format!("SHOW CREATE TABLE {path}"))?;
        let (name, ddl): (String, Vec<u8>) = created.context("it has no definition")?;
        Ok(Self {
            name,
            ddl: sql::decode(&ddl, Charset::UTF8),
            path,
            selection,
            columns,
        })
    }
}

/// Gives `None` if there is no such table.
pub fn engine(conn: &mut Conn, database: &str, name: &str) -> Result<Option<String>> {
    Ok(conn.exec_first(
        "SELECT engine FROM information_schema.tables
         WHERE table_schema = ? AND table_name = ? AND table_type = 'BASE TABLE'",
        (database, name),
    )?)
}

pub fn columns(conn: &mut Conn, selection: &str, path: &str) -> Result<Vec<Column>> {
    let result = conn.exec_iter(format!("SELECT {selection} FROM {path} LIMIT 0"), ())?;
    result
        .columns()
        .as_ref()
        .iter()
        .map(Column::of_result)
        .collect()
}

/// Puts each table after those that its foreign keys refer to, as far as circles allow.
pub fn parents_first(server: &mut Server, names: Vec<String>) -> Result<Vec<String>> {
    let keys: Vec<(String, String)> = server.conn.exec(
        "SELECT DISTINCT table_name, referenced_table_name FROM information_schema.key_column_usage
         WHERE table_schema = ? AND referenced_table_schema = table_schema ORDER BY 1, 2",
        (&server.origin.database,),
    )?;
    let mut parents: HashMap<_, Vec<_>> = HashMap::new();
    for (child, parent) in keys {
        parents.entry(child).or_default().push(parent);
    }

    // This is a depth-first search. `path` leads from a table to the ancestor being looked at.
    let mut unvisited = HashSet::<String>::from_iter(names.iter().cloned());
    let mut ordered = Vec::new();
    for name in &names {
        let mut path = Vec::from_iter(unvisited.take(name));
        while let Some(table) = path.last() {
            match parents.get_mut(table).and_then(Vec::pop) {
                Some(parent) => path.extend(unvisited.take(&parent)),
                None => ordered.extend(path.pop()),
            }
        }
    }
    Ok(ordered)
}
