//! A change that was logged as SQL has no rows. It may pass only if it changes nothing captured.
//!
//! Its text names what it writes directly. It can write more through a view, a trigger, a stored
//! function or a foreign key, so the server is asked whether there is any.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail, ensure};
use mysql::binlog::StatusVarKey;
use mysql::binlog::events::{StatusVarVal, StatusVars};
use mysql::params;
use mysql::prelude::Queryable;

use crate::source::server::Server;
use crate::source::sql;

pub const NOT_ROWS: &str = "a change was logged as SQL: binlog_format must be ROW in every session";

const LEADS_ON: &str = "
    SELECT 'a view' FROM information_schema.tables
    WHERE table_schema = :db AND table_name = :name AND table_type = 'VIEW'
    UNION ALL SELECT 'a trigger' FROM information_schema.triggers
    WHERE event_object_schema = :db AND event_object_table = :name
    UNION ALL SELECT 'a foreign key' FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = :db AND referenced_table_name = :name AND constraint_schema = :ours
    AND NOT (update_rule IN ('RESTRICT', 'NO ACTION') AND delete_rule IN ('RESTRICT', 'NO ACTION'))";

const FUNCTIONS: &str = "SELECT LOWER(routine_name) FROM information_schema.routines
    WHERE routine_schema = ? AND routine_type = 'FUNCTION'";

/// `schema` is the session's database.
pub fn check(server: &mut Server, status: &StatusVars<'_>, schema: &str, text: &str) -> Result<()> {
    if !has_used_our_database(status, server) {
        return Ok(());
    }
    let Some(writes) = sql::writes(text) else {
        bail!(NOT_ROWS);
    };
    // If its text cannot be why it has used the database, something else is.
    let mut qualifiers = writes.qualifiers.iter().map(String::as_str).chain([schema]);
    ensure!(qualifiers.any(|name| server.has_database(name)), NOT_ROWS);
    for table in &writes.tables {
        let (db, name) = (table.database.as_deref().unwrap_or(schema), &table.name);
        ensure!(!server.captures(db, name)?, NOT_ROWS);
        let parameters = params! { db, name, "ours" => &server.origin.database };
        if let Some(way) = server
            .conn
            .exec_first::<String, _, _>(LEADS_ON, parameters)?
        {
            bail!("{NOT_ROWS}. It writes {db}.{name}, and may reach captured tables through {way}");
        }
    }
    let functions: Vec<String> = server.conn.exec(FUNCTIONS, (schema,))?;
    let is_stored = |call: &&sql::Target| {
        call.database.is_some() || functions.contains(&call.name.to_lowercase())
    };
    if let Some(call) = writes.calls.iter().find(is_stored) {
        bail!(
            "{NOT_ROWS}. It may reach captured tables through the function {}",
            call.name
        );
    }
    static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    for table in writes.tables {
        let name = format!(
            "{}.{}",
            table.database.as_deref().unwrap_or(schema),
            table.name
        );
        if WARNED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.clone())
        {
            eprintln!(
                "warning: changes to {name} are logged as SQL, and passed. If it has triggers that \
                 write captured tables, they go unnoticed unless the user has the grant TRIGGER"
            );
        }
    }
    Ok(())
}

/// For a change of rows, the server lists the databases that it used, also through triggers.
fn has_used_our_database(status: &StatusVars<'_>, server: &Server) -> bool {
    let listed = status.get_status_var(StatusVarKey::UpdatedDbNames);
    match listed.as_ref().map(|names| names.get_value()) {
        Some(Ok(StatusVarVal::UpdatedDbNames(names))) if !names.is_empty() => {
            // The driver garbles all names but the first. Each of those lies between two zeros.
            let mut pieces = status.0.as_bytes().split(|&byte| byte == 0);
            server.has_database(&names[0].as_str())
                || names.len() > 1 && pieces.any(|piece| piece == server.origin.database.as_bytes())
        }
        // It gives up on the list when there are more than sixteen.
        _ => true,
    }
}
