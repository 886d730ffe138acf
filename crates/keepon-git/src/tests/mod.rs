//! Tests on scratch repositories.

mod checkouts;
mod conflicts;
mod diffs;
mod landing;
mod projects;
mod remotes;
#[cfg(target_os = "linux")]
mod sandbox;
mod worktrees;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, Once};

use crate::step::*;
use crate::{Project, commit_message, landing_branch, run, task_branch};

/// No settings and no identity of the person who runs the tests, and the variables that a git hook would see.
fn isolate() {
    static ONCE: Once = Once::new();
    // SAFETY: only Rust's standard library reads the environment here, and it does so under a lock.
    ONCE.call_once(|| unsafe {
        for (name, _) in std::env::vars_os().filter(|(name, _)| name != "PATH" && name != "TMPDIR") {
            std::env::remove_var(name);
        }
        std::env::set_var("GIT_CONFIG_NOSYSTEM", "1");
        for name in ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"] {
            std::env::set_var(name, "/nonexistent");
        }
    });
}

/// Runs a script as a person or an agent would, and returns its output without the last line end.
#[track_caller]
fn sh(dir: &Path, script: &str) -> String {
    isolate();
    let script = format!(
        "git() {{ command git -c user.name=P -c user.email=p@x -c protocol.file.allow=always \"$@\"; }}\n{script}"
    );
    let mut shell = Command::new("sh");
    shell.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    let output = shell.args(["-ec", &script]).current_dir(dir).output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

const START: &str = "git init -qb main; echo start > list; echo old > notes; printf 'cache/\\n.env\\n' > .gitignore
    git add -A; git commit -qm Start";

/// A repository, and the little that a host stores.
struct Rig {
    scratch: tempfile::TempDir,
    repo: Repo,
    provisions: Provisions,
    bases: Mutex<HashMap<String, Vec<String>>>,
    provided: Mutex<HashMap<u8, Vec<PathBuf>>>,
}

fn inspect(dir: &Path, branch: Option<&str>) -> Result<(Repo, Inspected), crate::Error> {
    let project = Project::find(dir).unwrap();
    let repo = Repo { branch: landing_branch(&project, branch)?, project, settings: Settings::default(), hub: None };
    let found = run(&repo, Inspect { has_setup: false, copy: vec![] })?;
    Ok((Repo { settings: found.settings.clone(), ..repo }, found))
}

impl Rig {
    fn new() -> Rig {
        Rig::with(START, ".")
    }

    /// Runs `script` in an empty folder, and starts from `cwd` below it.
    fn with(script: &str, cwd: &str) -> Rig {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().join("my проект");
        fs::create_dir(&dir).unwrap();
        sh(&dir, script);
        let (repo, found) = inspect(&dir.join(cwd), None).unwrap();
        let provisions = Provisions { supplies: found.supplies, ..Provisions::default() };
        Rig { scratch, repo, provisions, bases: Mutex::default(), provided: Mutex::default() }
    }

    fn slot(&self, number: u8) -> PathBuf {
        self.scratch.path().join(format!("слот {number}"))
    }

    #[track_caller]
    fn person(&self, script: &str) -> String {
        sh(&self.repo.project.checkout, script)
    }

    #[track_caller]
    fn agent(&self, slot: u8, script: &str) -> String {
        sh(&self.slot(slot), script)
    }

    #[track_caller]
    fn run<R: Request>(&self, request: R) -> R::Answer {
        run(&self.repo, request).unwrap()
    }

    fn provided(&self, slot: u8) -> Vec<PathBuf> {
        self.provided.lock().unwrap().get(&slot).cloned().unwrap_or_default()
    }

    fn provisions(&self, slot: u8) -> Provisions {
        fs::create_dir_all(self.slot(slot)).unwrap();
        Provisions { provided: self.provided(slot), ..self.provisions.clone() }
    }

    /// Returns whether there was earlier work.
    #[track_caller]
    fn open(&self, slot: u8, task: &str) -> bool {
        let Pinned { tip, work, .. } =
            self.run(Pin { task: task.into(), branch: Some(task_branch(task)), saved: None });
        if work.is_none() {
            self.bases.lock().unwrap().insert(task.into(), vec![tip.id.clone()]);
        }
        let start = work.clone().unwrap_or(tip.id);
        let opened =
            self.run(Open { dir: self.slot(slot), task: task.into(), start, provisions: self.provisions(slot) });
        self.provided.lock().unwrap().insert(slot, opened.provided);
        work.is_some()
    }

    #[track_caller]
    fn show(&self, slot: u8, commit: &str) -> Option<Provisioned> {
        let shown = self.run(Show {
            dir: self.slot(slot),
            commit: commit.into(),
            branch: None,
            provisions: self.provisions(slot),
        })?;
        self.provided.lock().unwrap().insert(slot, shown.provided.clone());
        Some(shown)
    }

    /// Opens slot 1 for the task `a`, and works in it.
    #[track_caller]
    fn work(&self, script: &str) {
        self.open(1, "a");
        self.agent(1, script);
    }

    fn pack(&self, slot: u8, task: &str, is_finished: bool) -> Pack {
        let bases = self.bases.lock().unwrap().get(task).cloned().unwrap_or_default();
        Pack { dir: self.slot(slot), task: task.into(), bases, provided: self.provided(slot), is_finished }
    }

    /// Gives the parcel and its branch, or the conflicts that are not mended.
    #[track_caller]
    fn hand_in(&self, slot: u8, task: &str, is_finished: bool) -> Result<(Parcel, Option<String>), Vec<String>> {
        match self.run(self.pack(slot, task, is_finished)) {
            Packed::Parcel(parcel) => Ok((
                parcel.clone(),
                self.run(Receive { dir: self.slot(slot), task: task.into(), parcel, policy: None }).branch,
            )),
            Packed::Unmended(files) => Err(files),
        }
    }

    /// Returns whether there was work to save.
    #[track_caller]
    fn save(&self, slot: u8, task: &str) -> bool {
        self.hand_in(slot, task, false).unwrap().1.is_some()
    }

    #[track_caller]
    fn stack(&self, task: &str, work: &Work, onto: Option<Commit>) -> AtTip<Stacked> {
        let message = commit_message(&format!("Do {task}"), &[], task);
        self.run(Stack { work: work.clone(), onto, message, scratch: self.scratch.path().into() })
    }

    #[track_caller]
    fn merge_tip(&self, slot: u8, task: &str, work: &Work) -> Merged {
        let tip = self.run(Pin { task: task.into(), branch: None, saved: None }).tip;
        self.bases.lock().unwrap().entry(task.into()).or_default().push(tip.id.clone());
        self.run(MergeTip {
            dir: self.slot(slot),
            task: task.into(),
            tip,
            base: work.base.clone(),
            provided: self.provided(slot),
        })
    }

    /// Gives the step that lands the task, or the files that are now in conflict in its clone.
    #[track_caller]
    fn prepare(&self, slot: u8, task: &str) -> Result<Land, Vec<String>> {
        let work = self.hand_in(slot, task, true)?.0.work;
        match self.stack(task, &work, None) {
            AtTip { tip, answer: Stacked::Candidate(commit) } => {
                Ok(Land { from: Some(tip.id), run: vec![passed(task, &commit, work)] })
            }
            AtTip { answer: Stacked::Conflict { files, .. }, .. } => {
                assert_eq!(self.merge_tip(slot, task, &work).conflicts, files);
                Err(files)
            }
            other => panic!("{other:?}"),
        }
    }

    #[track_caller]
    fn complete(&self, slot: u8, task: &str) {
        assert_eq!(self.run(self.prepare(slot, task).unwrap()).answer, LANDED);
    }

    fn files(&self, branch: &str) -> String {
        self.person(&format!("git ls-tree -r --name-only {branch} | grep -vxE '.gitignore|list|notes' | xargs"))
    }

    /// All that keepon has made.
    fn refs(&self) -> String {
        self.person("git for-each-ref --format='%(refname:lstrip=1)' refs/heads/keepon refs/heads/keepon-aside refs/keepon | xargs")
    }
}

const LANDED: Landed = Landed::Yes { kept: Vec::new() };

fn passed(task: &str, commit: &Commit, work: Work) -> Passed {
    Passed { task: task.into(), commit: commit.id.clone(), work: Some(work), branch: task_branch(task) }
}
