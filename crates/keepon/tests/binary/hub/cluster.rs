//! Machines that share a database and a remote, and nothing else. The rig's own folder is the person's laptop.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::database::Database;
use crate::rig::{Ended, Rig, Running};

pub struct Cluster {
    pub rig: Rig,
    pub database: Database,
    pub remote: PathBuf,
}

impl Cluster {
    /// `None` where there is no PostgreSQL.
    pub fn new() -> Option<Self> {
        let mut cluster = Self::before_the_hub()?;
        cluster.rig.settings(json!({"hub": {"project": "shop"}}));
        Some(cluster)
    }

    pub fn before_the_hub() -> Option<Self> {
        let (database, mut rig) = (Database::new()?, Rig::new());
        let remote = rig.root.join("origin.git");
        rig.git(&["clone", "-q", "--bare", ".", remote.to_str().unwrap()]);
        rig.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
        rig.env.push(("KEEPON_HUB".into(), database.url(database.port)));
        Some(Self { rig, database, remote })
    }

    pub fn folder(&self, machine: &str) -> PathBuf {
        self.rig.root.join(machine).join("shop")
    }

    /// `keepon ARGS` on a machine, which has a clone, state and a name of its own, and the laptop's settings.
    pub fn command(&self, machine: &str, args: &[&str]) -> Command {
        let (rig, home, folder) = (&self.rig, self.rig.root.join(machine), self.folder(machine));
        if !folder.exists() {
            // A local clone copies files, and fails on those of a push that is under way.
            rig.git(&["clone", "-q", "--no-local", self.remote.to_str().unwrap(), folder.to_str().unwrap()]);
        }
        let mut settings: Value = serde_json::from_str(&rig.read(rig.home.join(".config/keepon/config.json"))).unwrap();
        settings["hub"]["machine"] = machine.into();
        // Another command of that machine may be reading it.
        let draft = rig.write(home.join("config/keepon/draft"), settings.to_string());
        fs::rename(draft, home.join("config/keepon/config.json")).unwrap();
        let mut command = rig.command(args);
        command.current_dir(folder).env("MACHINE", machine);
        command
            .envs(["CONFIG", "STATE", "DATA"].map(|kind| (format!("XDG_{kind}_HOME"), home.join(kind.to_lowercase()))));
        command
    }

    pub fn start(&self, machine: &str, args: &[&str]) -> Running {
        self.rig.spawn(&mut self.command(machine, args))
    }

    #[track_caller]
    pub fn keepon(&self, machine: &str, args: &[&str]) -> Ended {
        self.start(machine, args).wait()
    }

    pub fn work(&self, machine: &str) -> Running {
        self.start(machine, &["run", "--workers", "1"])
    }

    /// What git prints in the remote.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.rig.git(&[&["-C", self.remote.to_str().unwrap()], args].concat())
    }

    /// The tasks on the remote's branch, in their order.
    pub fn landed(&self) -> Vec<String> {
        self.git(&["log", "--reverse", "--format=%(trailers:key=Task,valueonly)", "main"])
            .split_whitespace()
            .map(Into::into)
            .collect()
    }

    /// A task as the laptop shows it.
    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        self.rig.json(&["task", "show", id])
    }
}
