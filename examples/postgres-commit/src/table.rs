//! The tables and their SQL. This is the part to change for other columns.

use std::sync::Arc;

use tokio_postgres::{Client, Error, types::Type};

/// `position` records the order in which rows were written.
pub const COLUMNS: &str = "(
    id bigint PRIMARY KEY,
    key text NOT NULL,
    amount bigint NOT NULL CHECK (amount >= 0),
    position bigint GENERATED ALWAYS AS IDENTITY
)";

pub struct Row {
    /// Names the request. A row with the id of an earlier one in its table is a repeat of it.
    pub id: i64,
    pub key: String,
    pub amount: i64,
}

/// A table's name. It displays as a quoted identifier.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Table(Arc<str>);

impl Table {
    /// `None` unless `name` has 1 to 63 bytes and no NUL. The server would cut a longer one short.
    pub fn new(name: &str) -> Option<Self> {
        ((1..64).contains(&name.len()) && !name.contains('\0')).then(|| Self(name.into()))
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\"{}\"", self.0.replace('"', "\"\""))
    }
}

/// Commits all of `rows`, which have one table, or none. An attempt whose reply was lost may have
/// been committed, which is why a row that is there already counts as written.
pub(crate) async fn insert(client: &Client, rows: &[(Table, Row)]) -> Result<u64, Error> {
    let (table, _) = &rows[0];
    let insert = format!(
        "INSERT INTO {table} (id, key, amount)
        SELECT id, key, amount FROM unnest($1, $2, $3) WITH ORDINALITY AS batch (id, key, amount, n)
        ORDER BY n ON CONFLICT (id) DO NOTHING"
    );
    let values = rows.iter().map(|(_, row)| (row.id, &row.key, row.amount));
    let (ids, keys, amounts): (Vec<_>, Vec<_>, Vec<_>) = values.collect();
    let columns = [
        (&ids as _, Type::INT8_ARRAY),
        (&keys as _, Type::TEXT_ARRAY),
        (&amounts as _, Type::INT8_ARRAY),
    ];
    client.execute_typed(&insert, &columns).await
}
