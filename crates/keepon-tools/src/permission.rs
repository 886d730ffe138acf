//! Puts each call to the guard, and turns its questions into stored ones that park the agent.

use std::path::Path;

use keepon_agent::{Invocation, Tool, ToolError};
use keepon_guard::{Action, RealDisk, Scene, Verdict, decide};
use keepon_hooks::Permission;
use keepon_settings::Mode;
use keepon_store::{Agent, ApprovalKind, OnAsk, Result, Verdict as Answered, refuse};
use serde_json::Value;

use crate::subagent::NO_ROLE;
use crate::{Desk, Site};

/// The fact that a teammate which holds no task has had its plan approved.
pub const PLAN_APPROVED: &str = "plan approved";
/// The note on a call that has raised a question.
pub(crate) const ASKED: &str = "asked";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Go,
    Parked,
}

/// Calls `judge` with all that a call would do. Without its `tool`, the call is taken to change things.
pub(crate) fn with_actions<T>(
    call: Invocation<'_>,
    desk: &Desk,
    tool: Option<&dyn Tool>,
    judge: impl FnOnce(&[Action]) -> T,
) -> T {
    let (reads_only, full_name) = (tool.is_some_and(Tool::reads_only), tool.and_then(Tool::full_name));
    let (tool, input) = (call.pending.call.name.as_str(), call.input);
    let text = |key| input.get(key).and_then(Value::as_str).unwrap_or_default();
    let path = desk.resolve(text("path"));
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
    if matches!(tool, "create_tasks" | "update_task") {
        let tasks = input["tasks"].as_array().into_iter().flatten().chain([input]);
        let checks = tasks.filter_map(|task| task["check"].as_str()).filter(|check| !check.trim().is_empty());
        actions.extend(checks.map(|command| Action::Command { command, unsandboxed: false }));
    }
    judge(&actions)
}

fn describe(action: &Action, input: &Value, desk: &Desk) -> String {
    let short = |path: &Path| path.strip_prefix(&desk.workspace).unwrap_or(path).display().to_string();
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

impl Site {
    pub(crate) fn in_scene<T>(&self, mode: Mode, desk: &Desk, look: impl FnOnce(&Scene) -> T) -> T {
        look(&Scene {
            mode,
            rules: &self.always.borrow().0,
            workspace: &desk.workspace,
            cwd: &desk.cwd,
            project: &self.folders.project.checkout,
            home: &self.home,
            protected: &self.protected,
            writable: &self.settings.permissions.writable,
            sandbox_available: mode != Mode::Bypass && self.sandbox_available(),
            disk: &RealDisk,
        })
    }

    /// Whether the agent, or a subagent's caller, has yet to get its plan approved.
    fn awaits_plan(&self, agent: &Agent) -> Result<bool> {
        if let Some(parent) = agent.parent {
            return self.awaits_plan(&self.store.agent(parent)?);
        }
        if !agent.profile.plan_approval {
            return Ok(false);
        }
        Ok(match self.store.held_task(agent.id)? {
            Some(task) => !task.plan_approved,
            None => self.store.fact(agent.id, PLAN_APPROVED)? != Some(true),
        })
    }

    /// Follows `approve --always` and its undoing, which may come from any process.
    fn refresh_rules(&self) -> Result<()> {
        let allowed = self.store.always_allowed()?;
        if allowed != self.always.borrow().1 {
            let mut rules = self.rules.clone();
            // The guard wrote these itself; one that it no longer reads only brings its question back.
            allowed.iter().for_each(|rule| drop(rules.allow(rule, &self.folders.project.checkout)));
            self.always.replace((rules, allowed));
        }
        Ok(())
    }

    pub(crate) fn admit(
        &self,
        call: Invocation<'_>,
        desk: &Desk,
        action: &Action,
        hook: Option<&(Permission, String)>,
    ) -> Result<Admission, ToolError> {
        self.refresh_rules()?;
        let gated = self.awaits_plan(call.agent)?;
        let mode = if gated || call.agent.profile.read_only { Mode::Plan } else { self.mode() };
        match with_hook(self.in_scene(mode, desk, |scene| decide(scene, action)), hook) {
            Verdict::Allow => Ok(Admission::Go),
            // It began before a kill, and collecting its result runs nothing.
            _ if self.store.job_with_key(&call.job_key())?.is_some() => Ok(Admission::Go),
            Verdict::Deny { why } if gated => {
                refuse!("{why}\nUntil your plan is approved you can only read: call submit_plan.")
            }
            Verdict::Deny { why } => Err(ToolError::Refused(why)),
            Verdict::Ask { why, always, .. } => self.ask(call, &describe(action, call.input, desk), &why, &always),
        }
    }

    fn ask(&self, call: Invocation<'_>, act: &str, why: &str, always: &[String]) -> Result<Admission, ToolError> {
        let mut admission = Admission::Parked;
        call.transact(|tx| {
            let act = format!("{}\n", tx.scrub(act.into()));
            let asked = tx.approvals_for(call.pending.id, ApprovalKind::Permission)?;
            let standing = asked.iter().filter(|question| question.verdict != Answered::Withdrawn);
            match standing.rev().find(|question| question.summary.starts_with(&act)) {
                Some(question) if question.verdict == Answered::Approved => admission = Admission::Go,
                Some(question) if question.verdict == Answered::Denied => {
                    let reason = question.feedback.as_deref().map(|reason| format!(" Their reason: {reason}")).unwrap_or_default();
                    refuse!("The person did not allow this.{reason}\nDo not try to get the same effect another way.")
                }
                _ if self.flags.borrow().on_ask == Some(OnAsk::Deny) => {
                    refuse!("This needs a person's permission ({why}), and none is there. Go on without it, or say what you need.")
                }
                // A new host has judged the call again, and the question stands.
                Some(question) => tx.park(call.pending.id, &format!("approval {}", question.id))?,
                None => {
                    tx.note_call(call.pending.id, ASKED, &true)?;
                    tx.ask(call.agent, call.pending.id, ApprovalKind::Permission, &format!("{act}({why})"), always)?;
                }
            }
            Ok(())
        })?;
        Ok(admission)
    }
}
