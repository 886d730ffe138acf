//! What every reader gives.

use std::fmt;
use std::str::FromStr;

use keepon_store::NewTask;
use serde::Serialize;

/// The most that an import reads, and the most text that it makes of it.
pub const MAX_MIB: u64 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    #[default]
    Keepon,
    Checklist,
    SpecKit,
    #[strum(serialize = "github")]
    GitHub,
    Beads,
    TaskMaster,
    Ralph,
}

impl Format {
    pub const ALL: [Self; 7] =
        [Self::Keepon, Self::Checklist, Self::SpecKit, Self::GitHub, Self::Beads, Self::TaskMaster, Self::Ralph];

    /// Its name in `--format` and in JSON.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Keepon => "keepon's own JSON",
            Self::Checklist => "a Markdown checklist",
            Self::SpecKit => "spec-kit's tasks.md",
            Self::GitHub => "a list of GitHub issues",
            Self::Beads => "beads' issues",
            Self::TaskMaster => "Task Master's tasks.json",
            Self::Ralph => "ralph's prd.json",
        })
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|format| format.as_str() == name);
        found.ok_or_else(|| format!("give one of {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Backlog {
    pub format: Format,
    /// In the order in which their author would do them, where the priorities are equal.
    pub items: Vec<Item>,
    pub remarks: Remarks,
}

#[derive(Debug, PartialEq)]
pub struct Item {
    pub task: NewTask,
    /// Its place on the board that it was exported from.
    pub position: Option<i64>,
}

impl Backlog {
    /// Adds another file of the same folder.
    pub fn join(&mut self, other: Self) -> Result<(), String> {
        if !self.items.is_empty() && !other.items.is_empty() && self.format != other.format {
            return Err(format!("it is {}, beside {}; import one file at a time", other.format, self.format));
        }
        self.format = if self.items.is_empty() { other.format } else { self.format };
        self.items.extend(other.items);
        for Remark { what, which } in other.remarks.0 {
            which.into_iter().for_each(|one| self.remarks.add(what, one));
        }
        Ok(())
    }

    /// Keeps the ids apart from those of another list. A link to what is not in this one stays as it is.
    pub fn prefix_ids(&mut self, prefix: &str) {
        let own: std::collections::HashSet<_> = self.items.iter().filter_map(|item| item.task.id.clone()).collect();
        for Item { task, .. } in &mut self.items {
            let ids = task.id.iter_mut().chain(&mut task.blocked_by);
            ids.filter(|id| own.contains(id.trim())).for_each(|id| *id = format!("{prefix}{}", id.trim()));
        }
    }
}

/// What was left out, or does not come across as it was written.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Remarks(Vec<Remark>);

#[derive(Debug, PartialEq, Serialize)]
pub struct Remark {
    pub what: &'static str,
    /// The ids, lines or fields that it holds for.
    pub which: Vec<String>,
}

impl Remarks {
    pub fn add(&mut self, what: &'static str, one: impl Into<String>) {
        match self.0.iter_mut().find(|remark| remark.what == what) {
            Some(remark) => remark.which.push(one.into()),
            None => self.0.push(Remark { what, which: vec![one.into()] }),
        }
    }

    /// Names each thing once.
    pub(crate) fn tidy(&mut self) {
        for remark in &mut self.0 {
            let mut seen = std::collections::HashSet::new();
            remark.which.retain(|one| seen.insert(one.clone()));
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Remark> {
        self.0.iter()
    }
}
