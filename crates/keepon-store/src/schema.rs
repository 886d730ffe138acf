//! The stored format and its migrations. A released migration is never edited: a change is a new one.

use std::fs::File;
use std::path::Path;

use rusqlite::Connection;

use crate::{Error, Result};

const MIGRATIONS: &[&str] = &[include_str!("schema/1.sql"), include_str!("schema/2.sql")];

/// Brings the store to the current format, or refuses one from a newer keepon without writing to it.
pub(crate) fn migrate(connection: &Connection, path: &Path) -> Result<()> {
    if pending(connection, path)?.is_empty() {
        return Ok(());
    }
    // The switch to WAL does not wait for other connections, so processes that start together take turns.
    let turn = path.with_extension("migration");
    let _turn = File::create(&turn).and_then(|file| file.lock().map(|()| file)).map_err(Error::io(&turn))?;
    let steps = pending(connection, path)?.concat();
    let script = format!(
        "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {steps} PRAGMA user_version = {}; COMMIT;",
        MIGRATIONS.len()
    );
    Ok(connection.execute_batch(&script)?)
}

fn pending(connection: &Connection, path: &Path) -> Result<&'static [&'static str]> {
    let found: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let steps = usize::try_from(found).ok().and_then(|done| MIGRATIONS.get(done..));
    steps.ok_or_else(|| Error::Newer { path: path.into(), found, known: MIGRATIONS.len() })
}
