//! The records as the hub last had them, and the list of those that it may lack.

use rusqlite::Row;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{Record, RecordKind, Write};
use crate::{Db, Error, Result, Tx};

/// The draft that deletes a record.
pub(super) const DELETED: &str = "null";

pub(super) fn read(row: &Row) -> rusqlite::Result<Record> {
    Ok(Record {
        kind: row.get("kind")?,
        key: row.get("key")?,
        version: row.get("version")?,
        body: row.get("body")?,
        holder: row.get("holder")?,
        machine: row.get("machine")?,
        epoch: row.get("epoch")?,
    })
}

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(Error::HubRecord)
}

pub(super) fn text(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::HubRecord)
}

impl Record {
    pub(super) fn content<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.body.as_deref().map(parse).transpose()
    }

    pub(super) fn is_leased_to(&self, machine: &str) -> bool {
        self.holder.is_some() && self.machine.as_deref() == Some(machine)
    }

    /// The write that replaces just this version.
    pub(super) fn replaced(&self, body: Option<String>, holder: Option<String>) -> Write {
        Write { kind: self.kind, key: self.key.clone(), over: Some(self.version), body, holder }
    }
}

impl Db {
    /// One that the hub does not have is empty, and of version 0.
    pub(super) fn record(&self, kind: RecordKind, key: &str) -> Result<Record> {
        let found = self.row("SELECT * FROM hub_records WHERE kind = ? AND key = ?", (kind, key), read)?;
        let none = || Record { kind, key: key.into(), version: 0, body: None, holder: None, machine: None, epoch: 0 };
        Ok(found.unwrap_or_else(none))
    }

    /// Those of a kind that have a lease, live or not.
    pub(super) fn leased(&self, kind: RecordKind) -> Result<Vec<Record>> {
        let sql =
            "SELECT * FROM hub_records INDEXED BY hub_records_held WHERE kind = ? AND holder IS NOT NULL ORDER BY turn";
        self.rows(sql, [kind], read)
    }

    pub(super) fn contents<T: DeserializeOwned>(&self, kind: RecordKind) -> Result<Vec<(String, T)>> {
        let sql =
            "SELECT key, body FROM hub_records INDEXED BY hub_records_present WHERE kind = ? AND body IS NOT NULL";
        let rows: Vec<(String, String)> = self.rows(sql, [kind], |row| Ok((row.get(0)?, row.get(1)?)))?;
        rows.into_iter().map(|(key, body)| Ok((key, parse(&body)?))).collect()
    }

    pub(super) fn has_draft(&self, kind: RecordKind, key: &str) -> Result<bool> {
        self.any("SELECT 1 FROM hub_changes WHERE kind = ? AND key = ? AND draft IS NOT NULL", (kind, key))
    }
}

impl Tx<'_> {
    pub(super) fn keep_record(&self, record: &Record, turn: Option<i64>) -> Result<()> {
        let Record { kind, key, version, body, holder, machine, epoch } = record;
        let values = (kind, key, version, body, holder, machine, epoch, turn);
        self.run("REPLACE INTO hub_records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    pub(super) fn draft(&self, kind: RecordKind, key: &str, body: &impl Serialize) -> Result<()> {
        self.wake_hosts();
        self.run("REPLACE INTO hub_changes VALUES (?, ?, ?)", (kind, key, self.scrubbed(body)?)).map(drop)
    }
}
