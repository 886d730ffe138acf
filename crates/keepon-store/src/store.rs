//! The connection and its transactions.

use std::cell::{Cell, RefCell};
use std::fs::{DirBuilder, OpenOptions};
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Once;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, ffi};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::column::Json;
use crate::{Clock, Error, Millis, Result, schema};

const FILE: &str = "store.db";
/// A shorter key is a placeholder, such as local servers take, and hiding it would garble ordinary text.
const SHORTEST_SECRET: usize = 12;

/// The reads.
pub struct Db {
    connection: Connection,
    folder: PathBuf,
}

type Observer = Rc<dyn Fn(Change)>;

pub struct Store {
    db: Db,
    clock: Rc<dyn Clock>,
    secrets: RefCell<Vec<String>>,
    observers: RefCell<Vec<Observer>>,
    pub(crate) own_bell: RefCell<Option<PathBuf>>,
}

/// The changes, inside a transaction.
pub struct Tx<'a> {
    store: &'a Store,
    pub now: Millis,
    change: Cell<Change>,
}

/// Who needs to know of a commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// A host may have something new to do.
    pub wakes_hosts: bool,
    /// The event log has grown.
    pub logged: bool,
}

impl Store {
    /// The name of a project's folders under keepon's state and data folders.
    pub fn folder_name(project: &Path) -> String {
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().take(32).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        let hash = hex::encode(&Sha256::digest(project.as_os_str().as_bytes())[..6]);
        format!("{}-{hash}", name.trim_matches('-')).trim_start_matches('-').into()
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// Opens the store in `folder`, making it on first use.
    pub fn open(folder: &Path, clock: Rc<dyn Clock>) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            private_folder(folder)?;
            // SQLite gives its side files the mode of this one.
            OpenOptions::new().append(true).create(true).mode(0o600).open(&path).map_err(Error::io(&path))?;
        }
        let connection = connect(&path).map_err(|error| match error {
            Error::Sqlite(cause) => Error::Open { path, cause },
            other => other,
        })?;
        Ok(Self {
            db: Db { connection, folder: folder.into() },
            clock,
            secrets: RefCell::default(),
            observers: RefCell::default(),
            own_bell: RefCell::default(),
        })
    }

    pub fn now(&self) -> Millis {
        self.clock.now()
    }

    /// Keeps these keys out of transcripts, inboxes and the event log, wherever they turn up.
    pub fn hide(&self, secrets: impl IntoIterator<Item = String>) {
        self.secrets.borrow_mut().extend(secrets.into_iter().filter(|secret| secret.len() >= SHORTEST_SECRET));
    }

    /// `text` as it would be stored: without any hidden key.
    pub fn scrub(&self, text: String) -> String {
        let hide = |text: String, secret: &String| match text.contains(secret) {
            true => text.replace(secret, "[key hidden by keepon]"),
            false => text,
        };
        self.secrets.borrow().iter().fold(text, hide)
    }

    /// Where `text` ends with the first part of a hidden key, if it does.
    pub fn start_of_a_cut_key(&self, text: &str) -> Option<usize> {
        let secrets = self.secrets.borrow();
        text.char_indices().map(|(at, _)| at).find(|&at| secrets.iter().any(|secret| secret.starts_with(&text[at..])))
    }

    /// Calls `observer` after each commit of this connection.
    pub fn observe(&self, observer: impl Fn(Change) + 'static) {
        self.observers.borrow_mut().push(Rc::new(observer));
    }

    /// Commits all that `work` does, or on an error none of it.
    pub fn write<T, E: From<Error>>(&self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        self.run("BEGIN IMMEDIATE", [])?;
        let tx = Tx { store: self, now: self.now(), change: Cell::default() };
        let value = work(&tx)?;
        self.run("COMMIT", [])?;
        let change = tx.change.get();
        drop(tx);
        self.ring(change);
        let observers = self.observers.borrow().clone();
        observers.iter().for_each(|observer| observer(change));
        Ok(value)
    }

    /// Gives what `work` would, and keeps nothing of what it does.
    pub fn rehearse<T, E: From<Error>>(&self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        self.run("BEGIN IMMEDIATE", [])?;
        work(&Tx { store: self, now: self.now(), change: Cell::default() })
    }
}

fn connect(path: &Path) -> Result<Connection> {
    // SQLite's count of its own memory takes one lock, shared by all connections, at every allocation.
    static UNCOUNTED: Once = Once::new();
    // SAFETY: this option takes one integer, and no connection of ours opens before it is set.
    UNCOUNTED.call_once(|| _ = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) });
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.set_prepared_statement_cache_capacity(160);
    // Else SQLite plans some statements again for each new value of a parameter.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // With NORMAL a kill loses nothing and a commit needs no fsync; a power cut may lose the last steps.
    connection
        .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 8388608;")?;
    // In KiB. Transcripts are written once and seldom read, and the system caches the file as well.
    connection.pragma_update(None, "cache_size", -512)?;
    schema::migrate(&connection, path)?;
    Ok(connection)
}

pub(crate) fn private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::io(path))
}

impl Deref for Store {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

impl Deref for Tx<'_> {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.store.db
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        if !self.connection.is_autocommit() {
            // If this fails too, closing the connection rolls back.
            let _ = self.connection.execute_batch("ROLLBACK");
        }
    }
}

impl Db {
    /// The project's state folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A value kept for the whole project.
    pub fn project_fact<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        Ok(self.value::<Json<T>>("SELECT value FROM project WHERE key = ?", [key])?.map(|json| json.0))
    }

    /// What SQLite finds wrong with the file.
    pub fn damage(&self) -> Result<Vec<String>> {
        Ok(self.values::<String>("PRAGMA quick_check", [])?.into_iter().filter(|line| line != "ok").collect())
    }

    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(crate) fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    pub(crate) fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.connection.prepare_cached(sql)?.insert(params)?)
    }

    pub(crate) fn row<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(crate) fn rows<T>(&self, sql: &str, params: impl Params, read: Read<T>) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    /// The first column of the first row; `None` for no row or a null.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.row(sql, params, |row| row.get::<_, Option<T>>(0))?.flatten())
    }

    pub(crate) fn values<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| row.get(0))
    }

    pub(crate) fn count(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.value::<u32>(sql, params)?.unwrap_or(0) as usize)
    }

    pub(crate) fn any(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.connection.prepare_cached(sql)?.exists(params)?)
    }
}

type Read<T> = fn(&Row) -> rusqlite::Result<T>;

impl Tx<'_> {
    pub fn set_project_fact(&self, key: &str, value: &impl Serialize) -> Result<()> {
        self.run("INSERT OR REPLACE INTO project VALUES (?, ?)", (key, Json(value))).map(drop)
    }

    pub(crate) fn wake_hosts(&self) {
        self.change.update(|change| Change { wakes_hosts: true, ..change });
    }

    pub(crate) fn mark_logged(&self) {
        self.change.update(|change| Change { logged: true, ..change });
    }

    /// `value` as JSON text, without any hidden key.
    pub(crate) fn scrubbed(&self, value: &impl Serialize) -> Result<String> {
        let json = serde_json::to_string(value).map_err(|e| rusqlite::Error::ToSqlConversionFailure(e.into()))?;
        Ok(self.scrub(json))
    }

    /// `text` as it would be stored: without any hidden key.
    pub fn scrub(&self, text: String) -> String {
        self.store.scrub(text)
    }
}
