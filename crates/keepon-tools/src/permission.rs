//! Puts each call to the guard, and turns its questions into stored ones that park the agent.

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use keepon_agent::{Invocation, Tool, ToolError};
use keepon_commands::{Commands, Workplace};
use keepon_guard::{Action, DeferringDisk, Disk, RealDisk, RuleKind, RuleText, Rules, Scene, Verdict, decide};
use keepon_hooks::Permission;
use keepon_settings::Mode;
use keepon_store::{Agent, ApprovalKind, OnAsk, Result, Verdict as Answered, refuse};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::authorship::Authorship;
use crate::roles::NO_ROLE;

/// The fact that a teammate which holds no task has had its plan approved.
pub const PLAN_APPROVED: &str = "plan approved";
/// The note on a call that has raised a question.
pub(crate) const ASKED: &str = "asked";
/// The note on a call that lists its [`Question`]s.
const QUESTIONS: &str = "questions";

/// Which of a call's acts a stored question is about.
#[derive(Serialize, Deserialize)]
struct Question {
    id: i64,
    act: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Go,
    Parked,
    /// Nothing was decided: the disk has questions for git.
    Undecided,
}

/// Calls `judge` with all that a call would do. Without its `tool`, the call is taken to change things.
pub(crate) fn with_actions<T>(
    call: Invocation<'_>,
    place: &Workplace,
    tool: Option<&dyn Tool>,
    judge: impl FnOnce(&[Action]) -> T,
) -> T {
    let (reads_only, full_name) = (tool.is_some_and(Tool::reads_only), tool.and_then(Tool::full_name));
    let (tool, input) = (call.pending.call.name.as_str(), call.input);
    let text = |key| input.get(key).and_then(Value::as_str).unwrap_or_default();
    let path = place.resolve(text("path"));
    let mut actions = vec![match tool {
        "bash" => Action::Command { command: text("command"), unsandboxed: input["unsandboxed"] == true },
        "read_file" | "glob" | "grep" => Action::Read(&path),
        "write_file" | "edit_file" => Action::Edit(&path),
        "web_fetch" => Action::Fetch { url: text("url") },
        "subagent" => Action::Agent { name: Some(text("agent")).filter(|name| !name.is_empty()).unwrap_or(NO_ROLE) },
        name if name.starts_with("mcp__") => {
            Action::Mcp { name, full_name: full_name.as_deref().unwrap_or(name), read_only: reads_only }
        }
        tool => Action::Other { tool, changes: !reads_only },
    }];
    // A task's check runs later with no question, so one that a model writes is judged now.
    if writes_checks(tool) {
        let tasks = input["tasks"].as_array().into_iter().flatten().chain([input]);
        let checks = tasks.filter_map(|task| task["check"].as_str()).filter(|check| !check.trim().is_empty());
        actions.extend(checks.map(|command| Action::Command { command, unsandboxed: false }));
    }
    judge(&actions)
}

fn writes_checks(tool: &str) -> bool {
    matches!(tool, "create_tasks" | "update_task")
}

/// A fetch may be redirected, and then asks about the next host too.
fn has_one_act(tool: &str) -> bool {
    !writes_checks(tool) && tool != "web_fetch"
}

/// Whether the call's question `id` is about `act`. keepon 0.1 noted none, so its questions count only for a call that
/// has no other act.
fn is_about(noted: &[Question], id: i64, act: &str, is_only_act: bool) -> bool {
    noted.iter().find(|question| question.id == id).map_or(is_only_act, |question| question.act == act)
}

fn describe(action: &Action, input: &Value, place: &Workplace) -> String {
    let short = |path: &Path| path.strip_prefix(&place.workspace).unwrap_or(path).display().to_string();
    match action {
        Action::Read(path) => format!("read {}", short(path)),
        Action::Edit(path) => format!("edit {}", short(path)),
        Action::Command { command, unsandboxed: false } => format!("run: {command}"),
        Action::Command { command, unsandboxed: true } => format!("run outside the sandbox: {command}"),
        Action::Fetch { url } => format!("fetch {url}"),
        Action::Agent { name } => format!("start the subagent {name}"),
        Action::Mcp { name: tool, .. } | Action::Other { tool, .. } => format!("call {tool} with {input}"),
    }
}

/// A hook can spare a question that only the mode raises, or add one. It never beats a rule.
fn with_hook(verdict: Verdict, hook: Option<&(Permission, String)>) -> Verdict {
    match (verdict, hook) {
        (Verdict::Ask { by_rule: false, .. }, Some((Permission::Allow, _))) => Verdict::Allow,
        (Verdict::Allow, Some((Permission::Ask, why))) => {
            Verdict::Ask { why: format!("a hook asks: {why}"), always: Vec::new(), by_rule: true }
        }
        (verdict, _) => verdict,
    }
}

pub struct Permissions {
    pub(crate) commands: Rc<Commands>,
    /// The rules in force, and which of them come from `approve --always`.
    always: RefCell<(Rules, Vec<String>)>,
    pub(crate) authorship: Authorship,
}

impl Permissions {
    pub fn new(commands: Rc<Commands>) -> Self {
        let always = RefCell::new((commands.policy.rules.clone(), Vec::new()));
        Self { authorship: Authorship::new(Rc::clone(&commands)), commands, always }
    }

    pub(crate) fn in_scene<T>(&self, mode: Mode, place: &Workplace, look: impl FnOnce(&Scene) -> T) -> T {
        let (rules, theirs) = (&self.always.borrow().0, self.authorship.theirs.borrow());
        look(&Scene { rules, theirs: theirs.as_deref(), ..self.commands.policy.scene(mode, place) })
    }

    /// Whether a hook's `if` rule names the action. One that cannot be read does, since the hook may be a guard.
    pub(crate) fn rule_matches(&self, rule: &str, place: &Workplace, action: &Action) -> bool {
        let base = self.commands.folders.project.checkout.clone();
        let text = RuleText { kind: RuleKind::Deny, text: rule.into(), file: base.clone(), base };
        Rules::parse(&[text], &self.commands.folders.home).ok().is_none_or(|rules| {
            self.in_scene(Mode::Bypass, place, |scene| {
                !matches!(decide(&Scene { rules: &rules, private: &[], hosts: None, ..*scene }, action), Verdict::Allow)
            })
        })
    }

    /// Whether the action may change files in the project folder.
    pub(crate) fn may_change_files(&self, place: &Workplace, action: &Action) -> bool {
        let only_reads =
            |scene: &Scene| matches!(decide(&Scene { rules: &Rules::default(), ..*scene }, action), Verdict::Allow);
        match action {
            Action::Edit(path) => RealDisk.resolve(path).starts_with(&place.workspace),
            Action::Command { .. } | Action::Mcp { .. } => !self.in_scene(Mode::Plan, place, only_reads),
            _ => false,
        }
    }

    /// In any mode: a task's edit in the project folder would be no part of the task, and be in the way of its landing.
    fn keep_to_the_clone(&self, place: &Workplace, action: &Action) -> Result<()> {
        let (Action::Edit(path), Some(_)) = (action, place.slot) else { return Ok(()) };
        let (path, project) = (RealDisk.resolve(path), &self.commands.folders.project.checkout);
        match path.strip_prefix(project).ok().filter(|_| !path.starts_with(RealDisk.resolve(&place.workspace))) {
            Some(inside) => refuse!(
                "Nothing was written: that path is in the person's own folder, and you work in a clone. Use {}",
                place.workspace.join(inside).display()
            ),
            None => Ok(()),
        }
    }

    /// Whether the agent, or a subagent's caller, has yet to get its plan approved.
    fn awaits_plan(&self, agent: &Agent) -> Result<bool> {
        if let Some(parent) = agent.parent {
            return self.awaits_plan(&self.commands.store.agent(parent)?);
        }
        if !agent.profile.plan_approval {
            return Ok(false);
        }
        Ok(match self.commands.store.held_task(agent.id)? {
            Some(task) => !task.plan_approved,
            None => self.commands.store.fact(agent.id, PLAN_APPROVED)? != Some(true),
        })
    }

    /// Follows `approve --always` and its undoing, which may come from any process.
    fn refresh_rules(&self) -> Result<()> {
        let allowed = self.commands.store.always_allowed()?;
        if allowed != self.always.borrow().1 {
            let mut rules = self.commands.policy.rules.clone();
            // The guard wrote these itself; one that it no longer reads only brings its question back.
            allowed.iter().for_each(|rule| drop(rules.allow(rule, &self.commands.folders.project.checkout)));
            self.always.replace((rules, allowed));
        }
        Ok(())
    }

    pub(crate) fn admit(
        &self,
        call: Invocation<'_>,
        place: &Workplace,
        action: &Action,
        hook: Option<&(Permission, String)>,
        disk: &DeferringDisk,
    ) -> Result<Admission, ToolError> {
        self.keep_to_the_clone(place, action)?;
        self.refresh_rules()?;
        let gated = self.awaits_plan(call.agent)?;
        let mode =
            if gated || call.agent.profile.read_only { Mode::Plan } else { self.commands.mode(&call.agent.session)? };
        match with_hook(self.in_scene(mode, place, |scene| decide(&Scene { disk, ..*scene }, action)), hook) {
            _ if disk.has_open_questions() => Ok(Admission::Undecided),
            Verdict::Allow => Ok(Admission::Go),
            // It began before a kill, and collecting its result runs nothing.
            _ if self.commands.store.job_with_key(&call.job_key())?.is_some() => Ok(Admission::Go),
            Verdict::Deny { why } if gated => {
                refuse!("{why}\nUntil your plan is approved you can only read: call submit_plan.")
            }
            Verdict::Deny { why } => Err(ToolError::Refused(why)),
            Verdict::Ask { why, always, .. } => self.ask(call, &describe(action, call.input, place), &why, &always),
        }
    }

    fn ask(&self, call: Invocation<'_>, act: &str, why: &str, always: &[String]) -> Result<Admission, ToolError> {
        let mut admission = Admission::Parked;
        call.transact(|tx| {
            let (act, is_only_act) = (tx.scrub(act.into()), has_one_act(&call.pending.call.name));
            let mut noted: Vec<Question> = call.pending.noted(QUESTIONS)?.unwrap_or_default();
            let asked = tx.approvals_for(call.pending.id, ApprovalKind::Permission)?;
            let standing = asked.iter().filter(|question| question.verdict != Answered::Withdrawn);
            match standing.rev().find(|question| is_about(&noted, question.id, &act, is_only_act)) {
                Some(question) if question.verdict == Answered::Approved => admission = Admission::Go,
                Some(question) if question.verdict == Answered::Denied => {
                    let reason = question.feedback.as_deref().map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
                    refuse!("The person did not allow this.{reason}\nDo not try to get the same effect another way.")
                }
                _ if tx.flags(&call.agent.session)?.on_ask == Some(OnAsk::Deny) => {
                    refuse!("This needs a person's permission ({why}), and none is there. Go on without it, or say what you need.")
                }
                // A new host has judged the call again, and the question stands.
                Some(question) => tx.park(call.pending.id, &format!("approval {}", question.id))?,
                None => {
                    tx.note_call(call.pending.id, ASKED, &true)?;
                    tx.withdraw_question(call.pending.id)?;
                    let summary = format!("{act}\n({why})");
                    let id = tx.ask(call.agent, call.pending.id, ApprovalKind::Permission, &summary, always)?;
                    noted.push(Question { id, act });
                    tx.note_call(call.pending.id, QUESTIONS, &noted)?;
                }
            }
            Ok(())
        })?;
        Ok(admission)
    }
}
