//! Making sure that the user's grants hide no captured table.
//!
//! The server lists only the tables that a user has a grant on, but its binlog has them all.

use anyhow::{Result, ensure};
use mysql::prelude::Queryable;

use crate::filter::{Filter, INCLUDE};
use crate::source::errors::code;
use crate::source::server::{Server, quote};

const ER_DBACCESS_DENIED_ERROR: u16 = 1044;
const ER_BAD_DB_ERROR: u16 = 1049;
const ER_TABLEACCESS_DENIED_ERROR: u16 = 1142;
const ER_COLUMNACCESS_DENIED_ERROR: u16 = 1143;
const ER_NO_SUCH_TABLE: u16 = 1146;

pub fn check(server: &mut Server) -> Result<()> {
    let database = server.origin.database.clone();
    let grant = grant(server);
    let databases: Vec<String> = server.conn.query("SHOW DATABASES")?;
    ensure!(
        databases.contains(&database),
        "the server has no database {database}, or the user lacks {grant}"
    );
    check_tables(server, None)
}

/// The same, for the tables that an `earlier` run's lists did not capture.
pub fn check_new_tables(server: &mut Server, earlier: &Filter) -> Result<()> {
    match earlier {
        Filter::Everything => Ok(()),
        _ => check_tables(server, Some(earlier)),
    }
}

fn grant(server: &Server) -> String {
    format!("GRANT SELECT ON {}.*", quote(&server.origin.database))
}

fn check_tables(server: &mut Server, earlier: Option<&Filter>) -> Result<()> {
    let (database, grant) = (server.origin.database.clone(), grant(server));
    // Only a grant on the whole database covers a table that does not exist. Asking the server
    // settles roles, wildcards and partial revokes too.
    if may_read(server, &format!("absent_{:x}", fastrand::u64(..)))? {
        return Ok(());
    }
    let named = server.filter.named_tables(&database);
    ensure!(
        named.is_some(),
        "the user's grants may hide tables of {database}. It needs {grant}, unless {INCLUDE} \
         names each table in full"
    );
    let visible = server.tables()?;
    for name in named.into_iter().flatten() {
        if earlier.map_or(Ok(false), |earlier| earlier.captures(&database, &name))? {
            continue;
        }
        let readable = match visible.iter().find(|table| table.to_lowercase() == name) {
            Some(table) => may_read(server, table)?,
            None => false,
        };
        ensure!(
            readable,
            "table {name} is missing or hidden: the user needs {grant}, or SELECT on that table"
        );
    }
    Ok(())
}

fn may_read(server: &mut Server, table: &str) -> Result<bool> {
    let path = format!("{}.{}", quote(&server.origin.database), quote(table));
    match (server.conn).query_drop(format!("SELECT * FROM {path} LIMIT 0")) {
        Err(error) if is_denial(&error) => Ok(false),
        Err(error) if !matches!(code(&error), Some(ER_NO_SUCH_TABLE | ER_BAD_DB_ERROR)) => {
            Err(error.into())
        }
        _ => Ok(true),
    }
}

pub fn is_denial(error: &mysql::Error) -> bool {
    matches!(
        code(error),
        Some(ER_DBACCESS_DENIED_ERROR | ER_TABLEACCESS_DENIED_ERROR | ER_COLUMNACCESS_DENIED_ERROR)
    )
}
