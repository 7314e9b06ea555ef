//! Primary keys: taking them from rows, writing them in SQL, and placing them among others.
//!
//! Only the server knows its collations, so it is asked whenever a key has text.

use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use mysql::prelude::Queryable;
use mysql::{Conn, Value};

use super::server::quote;
use super::value::{Column, Kind};
use crate::chunks::{Key, KeyColumn, Order, Part};

/// How many keys one query compares with.
const FAN_OUT: usize = 32;

/// A value is the same part whether it is from a query or from the binlog.
pub fn part(column: &Column, value: &Value) -> Result<Part> {
    let number = |n: u64| i64::try_from(n).map_or(Part::Unsigned(n), Part::Signed);
    let from_bytes = |n: u64, &byte: &u8| n << 8 | u64::from(byte);
    Ok(match (&column.kind, value) {
        (_, &Value::Int(n)) => Part::Signed(n),
        (_, &Value::UInt(n)) => number(n),
        (_, &Value::Float(x)) => Part::Text(format!("{:e}", f64::from(x))),
        (_, &Value::Double(x)) => Part::Text(format!("{x:e}")),
        (Kind::Bit, Value::Bytes(bytes)) => number(bytes.iter().fold(0, from_bytes)),
        (Kind::Set(_), Value::Bytes(bytes)) => number(bytes.iter().rev().fold(0, from_bytes)),
        (Kind::Text(_), Value::Bytes(bytes)) => Part::Text(hex(bytes, 0)),
        (&Kind::Binary { width }, Value::Bytes(bytes)) => Part::Text(hex(bytes, width)),
        (kind, _) => {
            let json = kind.json(value.clone())?;
            Part::Text(
                json.as_str()
                    .context("it cannot be part of a key")?
                    .to_owned(),
            )
        }
    })
}

fn hex(bytes: &[u8], width: usize) -> String {
    let mut text = String::with_capacity(2 * bytes.len());
    for index in 0..bytes.len().max(width) {
        _ = write!(text, "{:02x}", bytes.get(index).unwrap_or(&0));
    }
    text
}

/// What to select, so that [`part`] gets what the binlog has.
pub fn selection(column: &KeyColumn) -> String {
    match column.order {
        Order::Label => format!("CAST({} AS UNSIGNED)", quote(&column.name)),
        _ => quote(&column.name),
    }
}

fn literal(order: &Order, part: &Part) -> Result<String> {
    let text = match part {
        Part::Signed(n) => return Ok(n.to_string()),
        Part::Unsigned(n) => return Ok(n.to_string()),
        Part::Text(text) => text.trim_end_matches('Z'),
    };
    let is_plain = |c: char| c.is_ascii_hexdigit() || "T:.-".contains(c);
    ensure!(
        text.chars().all(is_plain),
        "the checkpoint has a key that is not valid"
    );
    Ok(match order {
        Order::Integer | Order::Label => bail!("a key does not match its column's type"),
        Order::Binary => format!("x'{text}'"),
        Order::Date => format!("'{text}'"),
        Order::Time => format!("TIME'{text}'"),
        Order::Fraction => text.to_owned(),
        Order::Text { charset, collation } => {
            format!(
                "CONVERT(x'{text}' USING {}) COLLATE {}",
                quote(charset),
                quote(collation)
            )
        }
    })
}

fn literals(columns: &[KeyColumn], key: &Key) -> Result<Vec<String>> {
    columns
        .iter()
        .zip(key)
        .map(|(column, part)| literal(&column.order, part))
        .collect()
}

/// `(a, b) > (x, y)`, spelled out, since the server uses no index for that.
fn comparison(left: &[String], right: &[String], strict: &str, last: &str) -> String {
    let mut pairs = left.iter().zip(right).rev();
    let last = pairs
        .next()
        .map(|(left, right)| format!("{left} {last} {right}"));
    pairs.fold(last.unwrap_or_default(), |rest, (left, right)| {
        format!("({left} {strict} {right} OR {left} = {right} AND {rest})")
    })
}

/// The keys behind `after`, up to and with `up_to`.
#[derive(Clone)]
pub struct Range {
    pub after: Option<Key>,
    pub up_to: Option<Key>,
}

impl Range {
    /// The end of a query for these keys, in their order.
    pub fn clauses(&self, columns: &[KeyColumn]) -> Result<String> {
        let names = Vec::from_iter(columns.iter().map(|column| quote(&column.name)));
        let mut condition = "TRUE".to_owned();
        for (key, strict, last) in [(&self.after, ">", ">"), (&self.up_to, "<", "<=")] {
            if let Some(key) = key {
                let term = comparison(&names, &literals(columns, key)?, strict, last);
                write!(condition, " AND {term}")?;
            }
        }
        Ok(format!("WHERE {condition} ORDER BY {}", names.join(", ")))
    }

    pub fn contains(&self, conn: &mut Conn, columns: &[KeyColumn], key: &Key) -> Result<bool> {
        let bounds = Vec::from_iter(self.after.iter().chain(&self.up_to));
        let rank = rank(conn, columns, &bounds, |bound| bound, key)?;
        Ok(rank == usize::from(self.after.is_some()))
    }
}

/// How many of `items`, whose keys are in order, come before `key`.
pub fn rank<T>(
    conn: &mut Conn,
    columns: &[KeyColumn],
    items: &[T],
    key_of: impl Fn(&T) -> &Key,
    key: &Key,
) -> Result<usize> {
    let sorts_here = |column: &KeyColumn| {
        matches!(
            column.order,
            Order::Integer | Order::Label | Order::Binary | Order::Date
        )
    };
    if columns.iter().all(sorts_here) {
        return Ok(items.partition_point(|item| key_of(item) < key));
    }
    let (own, mut unknown) = (literals(columns, key)?, 0..items.len());
    while !unknown.is_empty() {
        let probes = Vec::from_iter(unknown.clone().step_by(unknown.len().div_ceil(FAN_OUT)));
        let mut query = "SELECT 0".to_owned();
        for &index in &probes {
            let term = comparison(&literals(columns, key_of(&items[index]))?, &own, "<", "<");
            write!(query, " + ({term})")?;
        }
        let before: usize = conn
            .query_first(query)?
            .context("keys cannot be compared")?;
        let start = before
            .checked_sub(1)
            .map_or(unknown.start, |last| probes[last] + 1);
        unknown = start..probes.get(before).copied().unwrap_or(unknown.end);
    }
    Ok(unknown.start)
}
