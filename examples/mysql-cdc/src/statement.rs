//! The entries of the binlog that are SQL text rather than rows.

use anyhow::Result;
use mysql::binlog::StatusVarKey;
use mysql::binlog::events::{QueryEvent, StatusVarVal};

use crate::column::Charset;

pub enum Statement {
    Begin,
    BeginXa,
    Commit,
    /// Rows that are already in the binlog were undone.
    Rollback,
    /// It changes nothing in our database.
    Unrelated,
    /// It changes our database.
    Sql(String),
}

impl Statement {
    pub fn of(query: &QueryEvent<'_>, database: &str) -> Result<Self> {
        // The server writes transaction control in its own words, whatever the client typed.
        let sql = query.query_raw();
        Ok(match sql {
            b"BEGIN" => Self::Begin,
            b"COMMIT" => Self::Commit,
            _ if sql.starts_with(b"XA START") => Self::BeginXa,
            _ if sql.starts_with(b"ROLLBACK") => Self::Rollback,
            _ if sql.starts_with(b"XA ") || sql.starts_with(b"SAVEPOINT") => Self::Unrelated,
            _ if touches(query, database) => Self::Sql(text(query)?),
            _ => Self::Unrelated,
        })
    }
}

/// The server lists the databases that a statement changed, so the SQL need not be parsed.
fn touches(query: &QueryEvent<'_>, database: &str) -> bool {
    let listed = (query.status_vars()).get_status_var(StatusVarKey::UpdatedDbNames);
    match listed.as_ref().map(|names| names.get_value()) {
        Some(Ok(StatusVarVal::UpdatedDbNames(names))) if !names.is_empty() => {
            // The driver garbles all names but the first. Each of those lies between two zeros.
            let mut pieces = query.status_vars_raw().split(|&byte| byte == 0);
            names[0].as_str() == database
                || names.len() > 1 && pieces.any(|piece| piece == database.as_bytes())
        }
        _ => query.schema() == database,
    }
}

fn text(query: &QueryEvent<'_>) -> Result<String> {
    let sql = query.query_raw();
    let charsets = query.status_vars().get_status_var(StatusVarKey::Charset);
    let charset = match charsets.as_ref().map(|charsets| charsets.get_value()) {
        Some(Ok(StatusVarVal::Charset { charset_client, .. })) if !sql.is_ascii() => {
            Charset::of(charset_client)?
        }
        _ => Charset::Utf8,
    };
    charset.decode(sql.into())
}
