//! A repository, its checkouts and its checks, as maps in memory. It outlives each host, as the disk does.
//!
//! The model has no tool that edits, so a clone's work is made up as it is packed. It may be broken, clash with
//! another task's or conflict with it, until it has been handed back often enough.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use keepon_commands::{Check, CheckOutcome};
use keepon_git::step::*;
use keepon_jobs::End;
use keepon_queue::{Contents, Executor, GitCall, Scope, WorkError};
use keepon_review::{Findings, Hold, HoldKind};
use keepon_store::{Clock, Halt, Millis, Owner};
use serde_json::{Value, json};

use crate::kill::PausedClock;
use crate::scenario::{TEAM_CHECK, pick};

pub type Files = BTreeMap<String, String>;

/// The task whose file `team.protect` names.
pub const PROTECTED: &str = "t3";
pub const BROKEN: &str = "broken";
/// Any one file may say this, but not two.
const CLASH: &str = "clash";
const SHARED: &str = "shared";
const PERSONS: &str = "the person's";

/// What the check says, flakes aside. A task's own check is the name of its file.
pub fn passes(command: &str, files: &Files) -> bool {
    let count = |word: &str| files.values().filter(|content| *content == word).count();
    match command {
        TEAM_CHECK => count(BROKEN) == 0 && count(CLASH) < 2,
        own => files.get(own).is_some_and(|content| content != BROKEN),
    }
}

/// What the checks of a run need to know.
#[derive(Clone, Default)]
pub struct History {
    /// The branch's commits, oldest first.
    pub branch: Vec<Made>,
    /// The command and the files of each check that has said "passed".
    pub passed: HashSet<(String, Files)>,
    /// The tasks whose work, before it landed, was in a conflict or in a check that failed.
    pub flawed: HashSet<String>,
    /// For each task on the branch, when the step that put it there was asked for.
    pub landing_began: HashMap<String, Millis>,
    pub most_at_once: usize,
    /// What has happened at all.
    pub seen: HashSet<&'static str>,
}

#[derive(Clone)]
pub struct Made {
    pub id: String,
    pub files: Files,
    /// From its trailer.
    pub task: Option<String>,
    parent: Option<String>,
}

#[derive(Default)]
struct State {
    commits: HashMap<String, Made>,
    tip: String,
    branches: HashMap<String, String>,
    /// For each checkout, the commit that it was last given and its files.
    slots: HashMap<u32, (String, Files)>,
    /// How often each task has had its work back.
    mended: HashMap<String, u32>,
    /// The person has uncommitted changes to these.
    dirty: HashSet<String>,
    flaked: HashSet<Files>,
    verdicts: HashMap<String, bool>,
    history: History,
}

pub struct Repository {
    seed: u64,
    clock: PausedClock,
    state: RefCell<State>,
    dice: RefCell<Rng>,
    running: Cell<usize>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl State {
    fn commit(&mut self, files: Files, parent: Option<&str>, task: Option<&str>) -> Commit {
        let id = format!("{:040x}", self.commits.len() + 1);
        self.commits.insert(
            id.clone(),
            Made { id: id.clone(), files, task: task.map(Into::into), parent: parent.map(Into::into) },
        );
        self.named(&id)
    }

    fn named(&self, id: &str) -> Commit {
        Commit { id: id.into(), tree: format!("{:040x}", hash(&self.commits[id].files)) }
    }

    fn files(&self, id: &str) -> Files {
        self.commits[id].files.clone()
    }

    fn line(&self) -> impl Iterator<Item = &Made> {
        std::iter::successors(self.commits.get(&self.tip), |made| self.commits.get(made.parent.as_ref()?))
    }

    fn at_tip(&self, answer: impl serde::Serialize) -> Value {
        json!({"tip": self.named(&self.tip), "answer": answer})
    }

    fn changed(&self, work: &Work) -> Files {
        let base = self.files(&work.base);
        self.files(&work.head.id).into_iter().filter(|(name, content)| base.get(name) != Some(content)).collect()
    }

    /// The work's changes on top of `onto`, and the files in which the two conflict.
    fn merge(&self, work: &Work, onto: &str) -> (Files, Vec<String>) {
        let (base, mut files, mut conflicts) = (self.files(&work.base), self.files(onto), Vec::new());
        for (name, content) in self.changed(work) {
            if files.get(&name) != base.get(&name) && files.get(&name) != Some(&content) {
                conflicts.push(name.clone());
            }
            files.insert(name, content);
        }
        (files, conflicts)
    }

    fn obstacle(&self, work: &Work) -> Option<String> {
        self.changed(work)
            .into_keys()
            .find(|name| self.dirty.contains(name))
            .map(|name| format!("{name} is in the way"))
    }

    fn land(&mut self, Land { from, run }: &Land, began: Millis) -> Landed {
        let last = &run.last().expect("a landing has a task").commit;
        if from.as_ref() == Some(&self.tip) {
            if let Some((task, why)) =
                run.iter().find_map(|it| Some((it.task.clone(), self.obstacle(it.work.as_ref()?)?)))
            {
                self.history.seen.insert("a task that waits");
                return Landed::Blocked { task, why };
            }
            self.tip = last.clone();
            self.history.landing_began.extend(run.iter().map(|passed| (passed.task.clone(), began)));
        }
        if !self.line().any(|made| made.id == *last) {
            self.history.seen.insert(if from.is_some() {
                "a tip that has moved"
            } else {
                "a landing that a kill forestalled"
            });
            return Landed::No;
        }
        self.history.seen.extend(from.is_none().then_some("a landing that a kill hid"));
        self.branches.retain(|task, _| !run.iter().any(|passed| passed.task == *task));
        Landed::Yes { kept: Vec::new() }
    }
}

impl Repository {
    pub fn new(seed: u64, clock: PausedClock) -> Self {
        let mut state = State::default();
        state.tip = state.commit(Files::new(), None, None).id;
        Self { seed, clock, state: state.into(), dice: Rng::with_seed(seed).into(), running: Cell::new(0) }
    }

    pub fn history(&self) -> History {
        let state = self.state.borrow();
        let mut branch: Vec<_> = state.line().cloned().collect();
        branch.reverse();
        History { branch, ..state.history.clone() }
    }

    pub fn commit_as_the_person(&self, content: &str) {
        let state = &mut *self.state.borrow_mut();
        let (mut files, tip) = (state.files(&state.tip), state.tip.clone());
        files.insert(PERSONS.into(), content.into());
        state.tip = state.commit(files, Some(&tip), None).id;
    }

    pub fn edit_as_the_person(&self, file: &str) {
        self.state.borrow_mut().dirty.insert(file.into());
    }

    /// The person clears the way. Returns whether anything was in it.
    pub fn tidy_up(&self) -> bool {
        let is_broken =
            self.history().branch.last().and_then(|tip| tip.files.get(PERSONS)).is_some_and(|it| it == BROKEN);
        if is_broken {
            self.commit_as_the_person("mended");
        }
        !std::mem::take(&mut self.state.borrow_mut().dirty).is_empty() || is_broken
    }

    /// It depends only on the seed, the task and its refusals, so packing twice gives the same.
    fn edits(&self, task: &str, mended: u32) -> Files {
        let dice = &mut Rng::with_seed(hash((self.seed, task, mended)));
        let content = if mended >= 6 { "sound" } else { pick(dice, &["sound", "sound", "sound", CLASH, BROKEN]) };
        let shared = hash((self.seed, task)).is_multiple_of(3).then(|| (SHARED.into(), task.into()));
        shared.into_iter().chain([(task.into(), content.into())]).collect()
    }

    fn perform(&self, slot: u32, step: GitStep, began: Millis) -> Result<Value, WorkError> {
        let state = &mut *self.state.borrow_mut();
        let tip = state.tip.clone();
        Ok(match step {
            GitStep::Inspect(_) => {
                let (settings, supplies, stamp, lacking) = Default::default();
                json!(Inspected { settings, tip: state.named(&tip), supplies, stamp, lacking })
            }
            GitStep::Uncommitted(_) => json!([]),
            GitStep::Pin(Pin { task, branch, .. }) => {
                json!(Pinned {
                    tip: state.named(&tip),
                    work: branch.and(state.branches.get(&task).cloned()),
                    bases: vec![]
                })
            }
            GitStep::Unpin(_) | GitStep::Patch(_) => json!(null),
            GitStep::Open(_) | GitStep::Show(_) if u64::from(slot) == self.seed % 16 => {
                state.history.seen.insert("a broken checkout");
                return Err(WorkError::Failed("this checkout is broken".into()));
            }
            GitStep::Open(Open { start: commit, .. }) | GitStep::Show(Show { commit, .. }) => {
                state.slots.insert(slot, (commit.clone(), state.files(&commit)));
                json!(Provisioned::default())
            }
            GitStep::Pack(Pack { task, bases, .. }) => {
                let (parent, mut files) = state.slots[&slot].clone();
                files.extend(self.edits(&task, state.mended.get(&task).copied().unwrap_or(0)));
                let head = state.commit(files, Some(&parent), None);
                // A tip is noted before it is merged, so after a kill the clone may not have the last.
                let ancestors =
                    std::iter::successors(state.commits.get(&parent), |it| state.commits.get(it.parent.as_ref()?));
                let base =
                    ancestors.map(|made| made.id.clone()).find(|id| bases.contains(id)).expect("its base is noted");
                json!(Packed::Parcel(Parcel {
                    work: Work { base, head },
                    aside: None,
                    submodules: vec![],
                    left_out: vec![]
                }))
            }
            GitStep::Receive(Receive { task, parcel, .. }) => {
                state.branches.insert(task.clone(), parcel.work.head.id);
                let holds =
                    Vec::from_iter((task == PROTECTED).then(|| Hold { kind: HoldKind::Protected, path: task.clone() }));
                let findings = Findings { digest: parcel.work.head.tree, holds, ..Findings::default() };
                json!(Received { branch: Some(keepon_git::task_branch(&task)), findings: Some(findings) })
            }
            GitStep::MergeTip(MergeTip { task, tip, base, .. }) => {
                let (files, conflicts) =
                    state.merge(&Work { base, head: state.named(&state.branches[&task]) }, &tip.id);
                state.history.seen.insert(if conflicts.is_empty() { "a failed check" } else { "a conflict" });
                state.slots.insert(slot, (tip.id, files));
                *state.mended.entry(task).or_default() += 1;
                json!(Merged { conflicts, ..Merged::default() })
            }
            GitStep::Stack(Stack { work, onto, message, .. }) => {
                let onto = onto.map_or(tip, |onto| onto.id);
                let task = message.trim().rsplit("Task: ").next();
                let stacked = match state.merge(&work, &onto) {
                    (_, files) if !files.is_empty() => {
                        state.history.flawed.extend(task.map(String::from));
                        Stacked::Conflict { files, tasks: vec![] }
                    }
                    (files, _) if files == state.files(&onto) => Stacked::Candidate(state.named(&onto)),
                    (files, _) => Stacked::Candidate(state.commit(files, Some(&onto), task)),
                };
                state.at_tip(stacked)
            }
            GitStep::Land(land) => {
                let landed = state.land(&land, began);
                state.at_tip(landed)
            }
            GitStep::Look(Look(works)) => {
                state.at_tip(works.iter().map(|work| state.obstacle(work)).collect::<Vec<_>>())
            }
            other => panic!("nothing here calls for {other:?}"),
        })
    }

    async fn take_time(&self, choices: &[u64]) {
        let millis = pick(&mut self.dice.borrow_mut(), choices);
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

/// Counts a check until it ends or is dropped.
struct Run<'a>(&'a Cell<usize>);

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - 1);
    }
}

#[async_trait::async_trait(?Send)]
impl Executor for Repository {
    /// A kill in the first wait forestalls the step, and one in the second hides its answer.
    async fn git(&self, GitCall { scope, step, .. }: GitCall<'_>) -> Result<Value, WorkError> {
        // Kills come at commits, so a landing lingers until others have had time to make some.
        let after = if matches!(step, GitStep::Land(_)) { [5, 400, 6000] } else { [0, 5, 400] };
        let began = self.clock.now();
        self.take_time(&[0, 5, 400]).await;
        let answer = self.perform(if let Scope::Slot(number) = scope { number } else { 0 }, step, began);
        self.take_time(&after).await;
        answer
    }

    async fn check(
        &self,
        Check { command, place, .. }: Check<'_>,
        _: Owner<'_>,
        key: &str,
    ) -> Result<CheckOutcome, Halt> {
        self.running.update(|count| count + 1);
        let _run = Run(&self.running);
        let files = || self.state.borrow().slots[&place.slot.expect("a check runs in a checkout")].1.clone();
        let before = files();
        self.take_time(&[0, 700, 3000, 8000]).await;
        assert_eq!(files(), before, "a checkout changed under its check");
        let state = &mut *self.state.borrow_mut();
        state.history.most_at_once = state.history.most_at_once.max(self.running.get());
        let may_flake = command == TEAM_CHECK && hash((self.seed, &before)) % 6 == 0;
        let verdict = || passes(command, &before) && !(may_flake && state.flaked.insert(before.clone()));
        let passed = *state.verdicts.entry(key.into()).or_insert_with(verdict);
        if !passed {
            let landed = state.files(&state.tip);
            state.history.flawed.extend(before.keys().filter(|name| !landed.contains_key(*name)).cloned());
        }
        state.history.passed.extend(passed.then(|| (command.into(), before)));
        Ok(CheckOutcome { end: End::Exited((!passed).into()), report: if passed { "" } else { "It fails." }.into() })
    }

    fn contents(&self, slot: u32) -> Contents {
        if self.state.borrow().slots.contains_key(&slot) { Contents::Clone } else { Contents::Nothing }
    }

    fn move_away(&self, slot: u32) -> std::io::Result<PathBuf> {
        panic!("checkout {slot} is moved away, though git can save it")
    }
}
