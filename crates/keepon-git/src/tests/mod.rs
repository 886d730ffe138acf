//! Tests on scratch repositories.

mod conflicts;
mod landing;
mod projects;
#[cfg(target_os = "linux")]
mod sandbox;
mod slots;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use crate::{Outcome, Project, Repo, Step, perform};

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

struct Rig {
    scratch: tempfile::TempDir,
    repo: Repo,
}

impl Rig {
    fn new() -> Rig {
        Rig::with(START, ".")
    }

    /// Runs `script` in an empty folder, and starts from `cwd` below it.
    fn with(script: &str, cwd: &str) -> Rig {
        let scratch = tempfile::tempdir().unwrap();
        let (dir, lock) = (scratch.path().join("my проект"), scratch.path().join("lock"));
        fs::create_dir(&dir).unwrap();
        fs::write(&lock, "").unwrap();
        sh(&dir, script);
        let project = Project::find(&dir.join(cwd)).unwrap();
        let branch = crate::preflight(&project, None).unwrap();
        Rig { scratch, repo: Repo { root: project.root, git_dir: project.git_dir.unwrap(), branch, lock } }
    }

    fn slot(&self, number: u8) -> PathBuf {
        self.scratch.path().join(format!("слот {number}"))
    }

    #[track_caller]
    fn person(&self, script: &str) -> String {
        sh(&self.repo.root, script)
    }

    #[track_caller]
    fn agent(&self, slot: u8, script: &str) -> String {
        sh(&self.slot(slot), script)
    }

    #[track_caller]
    fn run(&self, step: Step) -> Outcome {
        let step = serde_json::from_str(&serde_json::to_string(&step).unwrap()).unwrap();
        perform(&self.repo, &step).unwrap()
    }

    /// Returns `fresh` and `resumed`.
    #[track_caller]
    fn open(&self, slot: u8, task: &str) -> (bool, bool) {
        match self.run(Step::Open { slot: self.slot(slot), task: task.into(), copy: vec![] }) {
            Outcome::Opened { fresh, resumed, .. } => (fresh, resumed),
            other => panic!("{other:?}"),
        }
    }

    /// Opens slot 1 for the task `a`, and works in it.
    #[track_caller]
    fn work(&self, script: &str) {
        self.open(1, "a");
        self.agent(1, script);
    }

    #[track_caller]
    fn save(&self, slot: u8, task: &str) -> Outcome {
        self.run(Step::Save { slot: self.slot(slot), task: task.into() })
    }

    #[track_caller]
    fn prepare(&self, slot: u8, task: &str) -> Outcome {
        self.run(Step::Prepare { slot: self.slot(slot), task: task.into(), subject: format!("Do {task}") })
    }

    #[track_caller]
    fn finish(&self, slot: u8, task: &str, commit: Option<String>) -> Outcome {
        self.run(Step::Finish { slot: self.slot(slot), task: task.into(), commit })
    }

    /// Prepares, lands and finishes.
    #[track_caller]
    fn complete(&self, slot: u8, task: &str) {
        let (commit, land) = candidate(self.prepare(slot, task));
        assert_eq!(self.run(land), Outcome::Landed);
        assert_eq!(self.finish(slot, task, Some(commit)), Outcome::Finished { unlanded: false });
    }

    fn files(&self, branch: &str) -> String {
        self.person(&format!("git ls-tree -r --name-only {branch} | grep -vxE '.gitignore|list|notes' | xargs"))
    }

    fn task_branches(&self) -> String {
        self.person("git for-each-ref --format='%(refname:lstrip=3)' refs/heads/keepon | xargs")
    }
}

/// The candidate, and the step that lands it.
#[track_caller]
fn candidate(outcome: Outcome) -> (String, Step) {
    let Outcome::Candidate { commit, tip, .. } = outcome else { panic!("{outcome:?}") };
    (commit.clone(), Step::Land { commit, tip })
}
