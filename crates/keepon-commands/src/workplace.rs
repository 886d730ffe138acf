//! The folders that commands run in.

use std::path::{Path, PathBuf};

use keepon_git::Project;

#[derive(Clone, Debug)]
pub struct Folders {
    pub project: Project,
    /// Where the lead works.
    pub start: PathBuf,
    /// Where the project's checkouts and notes are.
    pub data: PathBuf,
    pub home: PathBuf,
}

/// Where one agent or check works now.
#[derive(Clone, Debug)]
pub struct Workplace {
    /// The project folder or a checkout, which it may write to.
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub slot: Option<u32>,
    home: PathBuf,
}

impl Folders {
    pub fn notes(&self) -> PathBuf {
        self.data.join("memory")
    }

    pub fn slot(&self, number: u32) -> PathBuf {
        self.data.join(format!("slot-{number}"))
    }

    pub fn in_project(&self) -> Workplace {
        Workplace {
            workspace: self.project.checkout.clone(),
            cwd: self.start.clone(),
            slot: None,
            home: self.home.clone(),
        }
    }

    pub fn in_slot(&self, number: u32) -> Workplace {
        Workplace { workspace: self.slot(number), cwd: self.slot(number), slot: Some(number), home: self.home.clone() }
    }
}

impl Workplace {
    pub fn resolve(&self, path: &str) -> PathBuf {
        let joined = match Path::new(path).strip_prefix("~") {
            Ok(rest) => self.home.join(rest),
            Err(_) => self.cwd.join(path),
        };
        joined.components().collect()
    }

    /// The same, with commands at the top of the workspace.
    pub fn at_top(self) -> Self {
        Self { cwd: self.workspace.clone(), ..self }
    }
}
