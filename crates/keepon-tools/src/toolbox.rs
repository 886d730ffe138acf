//! The way of every call: is the tool there, `PreToolUse` hooks, permissions, a snapshot, the tool, `PostToolUse` hooks.

use std::rc::Rc;

use keepon_agent::{Answer, Invocation, Tool, ToolError};
use keepon_commands::{Workplace, off_thread};
use keepon_guard::DeferringDisk;
use keepon_hooks::{Call, Event, Ruling};
use keepon_model::ToolSpec;
use keepon_names::{claude_tool, equivalent, own_input, understand};
use keepon_store::{Agent, Flags, Halt, Kind, Output, Trouble, Tx, refuse};
use serde_json::Value;

use crate::hooks::{HookRun, HookRunner};
use crate::permission::{ASKED, Admission, Permissions, with_actions};
use crate::recorder::Recorder;

pub struct Toolbox {
    permissions: Rc<Permissions>,
    hooks: Rc<HookRunner>,
    pub recorder: Rc<Recorder>,
    tools: Vec<(ToolSpec, Rc<dyn Tool>)>,
}

/// The note on a call that holds its arguments in our terms, if the model or a hook gave others.
const INPUT: &str = "input";

/// Whether a list of names has this tool. `mcp__server` and `mcp__server__*` stand for all of a server's.
fn lists(names: &[String], tool: &str) -> bool {
    names.iter().map(|name| name.trim_end_matches("__*")).any(|name| {
        name.eq_ignore_ascii_case(tool)
            || (name.starts_with("mcp__") && tool.strip_prefix(name).is_some_and(|rest| rest.starts_with("__")))
    })
}

impl Toolbox {
    pub fn new(
        permissions: Rc<Permissions>,
        hooks: Rc<HookRunner>,
        recorder: Recorder,
        tools: Vec<Rc<dyn Tool>>,
    ) -> Self {
        Self {
            permissions,
            hooks,
            recorder: Rc::new(recorder),
            tools: tools.into_iter().map(|tool| (tool.spec(), tool)).collect(),
        }
    }

    /// Refuses a name in `--tools` that no tool has. An MCP server may only be down, so its names pass.
    pub fn check_names(&self, names: &[String]) -> Result<(), String> {
        let is_unknown = |name: &&String| {
            !name.starts_with("mcp__") && !self.tools.iter().any(|(own, _)| name.eq_ignore_ascii_case(&own.name))
        };
        let known = || self.tools.iter().map(|(spec, _)| spec.name.as_str()).collect::<Vec<_>>().join(", ");
        names
            .iter()
            .find(is_unknown)
            .map_or(Ok(()), |name| Err(format!("--tools: there is no tool `{name}`. There are: {}", known())))
    }

    fn offered<'a>(&'a self, agent: &'a Agent, flags: &'a Flags) -> impl Iterator<Item = &'a (ToolSpec, Rc<dyn Tool>)> {
        self.tools.iter().filter(|(spec, tool)| self.offers(agent, flags, &spec.name, &**tool))
    }

    fn offers(&self, agent: &Agent, flags: &Flags, name: &str, tool: &dyn Tool) -> bool {
        // A role's list was written for Claude Code's subagents, and a teammate cannot work without these.
        let is_needed =
            ["complete_task", "update_task", "send_message", "submit_plan", "submit_review"].contains(&name);
        let ends_a_task = agent.kind == Kind::Teammate && name == "complete_task"
            || matches!(name, "submit_review" | "submit_result");
        tool.offered_to(agent)
            && (ends_a_task || flags.tools.as_ref().is_none_or(|names| lists(names, name)))
            && (is_needed || agent.profile.tools.as_ref().is_none_or(|names| lists(names, name)))
            && !lists(&agent.profile.without_tools, name)
            && !self.permissions.commands.policy.rules.hides(name)
    }

    pub fn specs(&self, agent: &Agent, flags: &Flags) -> Vec<ToolSpec> {
        self.offered(agent, flags).map(|(spec, _)| spec.clone()).collect()
    }

    pub fn side_by_side(&self, tool: &str) -> bool {
        self.tools.iter().any(|(spec, own)| spec.name == tool && own.side_by_side())
    }

    pub async fn call(&self, call: Invocation<'_>) -> Result<(), Halt> {
        let id = call.pending.id;
        let began = std::time::SystemTime::now();
        let answer = self.guarded(call).await;
        self.recorder.beat();
        let stored = match answer {
            Ok(Answer::Stored) => Ok(()),
            Ok(Answer::Output(output)) => call.store.write(|tx| tx.answer(id, &output)),
            Err(ToolError::Refused(why)) if call.pending.output.is_some() => {
                call.store.write(|tx| tx.release(id, &Output::error(why)))
            }
            Err(ToolError::Refused(why)) => call.store.write(|tx| tx.answer(id, &Output::error(why))),
            Err(ToolError::Halt(halt)) => return Err(halt),
        };
        stored?;
        Ok(self.permissions.authorship.note(call, began)?)
    }

    async fn guarded(&self, call: Invocation<'_>) -> Result<Answer, ToolError> {
        let (name, flags) = (&call.pending.call.name, call.store.flags(&call.agent.session)?);
        let Some((spec, tool)) =
            self.tools.iter().find(|(spec, tool)| spec.name == *name && self.offers(call.agent, &flags, name, &**tool))
        else {
            let known: Vec<_> = self.offered(call.agent, &flags).map(|(spec, _)| spec.name.as_str()).collect();
            let instead = equivalent(name, &known).and_then(|own| self.tools.iter().find(|(spec, _)| spec.name == own));
            let instead =
                instead.map(|(own, _)| format!(" Use {} instead. {}", own.name, keepon_names::takes(&own.schema)));
            let instead = instead.unwrap_or_default();
            refuse!("You have no tool `{name}` now.{instead} Your tools are: {}.", known.join(", "));
        };
        let place = self.permissions.commands.workplace(call.agent)?;
        let updated = match call.pending.noted(INPUT)? {
            None if call.pending.output.is_none() => read_arguments(call, spec, &**tool)?,
            noted => noted,
        };
        let call = Invocation { input: updated.as_ref().unwrap_or(call.input), ..call };
        if let Some(output) = &call.pending.output {
            return self.after(call, &place, output.clone()).await;
        }
        if let Some(words) = self.permissions.commands.leave_lost_folder(call.agent, &call.job_key())? {
            refuse!("Not run: {words}");
        }
        Box::pin(self.permissions.authorship.look(call)).await?;
        let before: Ruling = match call.pending.noted("before")? {
            Some(outcome) => outcome,
            None if self.hooks.has(Event::PreToolUse) => return self.before(call, &place).await,
            None => Ruling::default(),
        };
        let mut disk = DeferringDisk::default();
        let admission = loop {
            let admission = with_actions(call, &place, Some(&**tool), |actions| {
                let admit = |action| self.permissions.admit(call, &place, action, before.permission.as_ref(), &disk);
                actions.iter().map(admit).find(|it| !matches!(it, Ok(Admission::Go))).unwrap_or(Ok(Admission::Go))
            });
            match admission {
                Ok(Admission::Undecided) => disk = off_thread(move || disk.ask_git()).await,
                decided => break decided,
            }
        };
        if matches!(admission, Ok(Admission::Parked)) {
            return Ok(Answer::Stored);
        }
        // A new mode or rule may have settled what an earlier host asked about.
        if call.pending.noted(ASKED)? == Some(true) {
            call.store.write(|tx| tx.withdraw_question(call.pending.id))?;
        }
        admission?;
        if place.slot.is_none()
            && self.recorder.unrecorded_turn(call.agent)?.is_some()
            && with_actions(call, &place, Some(&**tool), |actions| {
                self.permissions.may_change_files(&place, &actions[0])
            })
        {
            Box::pin(self.recorder.record(call.agent)).await?;
        }
        if self.hooks.has(Event::PostToolUse) || self.hooks.has(Event::PostToolUseFailure) {
            call.store.write(|tx| tx.hold(call.pending.id))?;
        }
        tool.run(call).await
    }

    /// Stores what the hooks say on the call, which the loop then tries again.
    async fn before(&self, call: Invocation<'_>, place: &Workplace) -> Result<Answer, ToolError> {
        let outcome = self.run_hooks(Event::PreToolUse, call, place, "").await?;
        let id = call.pending.id;
        call.transact(|tx| {
            if let Some(why) = outcome.stop.as_ref().or(outcome.block.as_ref()) {
                tx.answer(id, &Output::error(format!("A hook blocked this call: {why}")))?;
            } else if let Some(input) = &outcome.updated_input {
                tx.note_call(id, INPUT, &own_input(&call.pending.call.name, input))?;
            }
            tx.note_call(id, "before", &outcome)?;
            Ok(pass_on(tx, call.agent, &outcome)?)
        })
    }

    async fn after(&self, call: Invocation<'_>, place: &Workplace, mut output: Output) -> Result<Answer, ToolError> {
        let event = if output.is_error { Event::PostToolUseFailure } else { Event::PostToolUse };
        let outcome = self.run_hooks(event, call, place, &output.text).await?;
        if let Some(text) = &outcome.updated_output {
            (output.text, output.images) =
                (if text.trim().is_empty() { "(no output)" } else { text }.into(), Vec::new());
        }
        if let Some(why) = &outcome.block {
            output.text += &format!("\n\nA hook says: {why}");
        }
        call.transact(|tx| {
            tx.release(call.pending.id, &output)?;
            Ok(pass_on(tx, call.agent, &outcome)?)
        })
    }

    async fn run_hooks(
        &self,
        event: Event,
        call: Invocation<'_>,
        place: &Workplace,
        output: &str,
    ) -> Result<Ruling, Halt> {
        let name = call.pending.call.name.as_str();
        let theirs = claude_tool(name, call.input, &place.cwd).0;
        let run = HookRun { event, agent: call.agent, key: &call.job_key(), subject: &[&theirs, name] };
        let mut hooks = self.hooks.hooks.matching(event, run.subject, &call.agent.profile.role);
        with_actions(call, place, None, |actions| {
            let matches = |rule: &String| self.permissions.rule_matches(rule, place, &actions[0]);
            hooks.retain(|hook| hook.condition.as_ref().is_none_or(matches));
        });
        let about = Call { id: &call.pending.call.id, name, input: call.input };
        let payload = |context: &keepon_hooks::Context| match event {
            Event::PreToolUse => context.pre_tool_use(about),
            Event::PostToolUse => context.post_tool_use(about, output),
            _ => context.post_tool_use_failure(about, output),
        };
        self.hooks.run_these(hooks, run, payload).await
    }
}

/// The arguments in our terms, unless they are so already.
fn read_arguments(call: Invocation<'_>, spec: &ToolSpec, tool: &dyn Tool) -> Result<Option<Value>, ToolError> {
    let name = &call.pending.call.name;
    if tool.has_a_foreign_schema() {
        return Ok(None);
    }
    let own = understand(name, call.input, &spec.schema).map_err(ToolError::Refused)?;
    if own == *call.input {
        return Ok(None);
    }
    call.store.write(|tx| tx.note_call(call.pending.id, INPUT, &own))?;
    Ok(Some(own))
}

/// Gives the model the hooks' further words, and ends its turn if one says to stop.
fn pass_on(tx: &Tx, agent: &Agent, outcome: &Ruling) -> keepon_store::Result<()> {
    for text in &outcome.context {
        tx.post_quietly(agent.id, &keepon_store::News::notice(text))?;
    }
    let Some(why) = outcome.stop.as_ref().map(|why| format!("a hook stopped it: {why}")) else { return Ok(()) };
    tx.cancel_calls(agent.id, &format!("Not run: {why}"))?;
    tx.abandon_turn(agent.id, &Trouble { why, limit: false })
}
