//! Runs the user's hooks. Each is a job with a key, so after a kill its verdict is collected, not asked for twice.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use futures_util::future::try_join_all;
use keepon_guard::{Action, RuleKind, RuleText, Rules, Scene, Verdict, decide};
use keepon_hooks::{Context, Event, Hook, Outcome, Ran, judge};
use keepon_jobs::{End, Spec};
use keepon_model::Block;
use keepon_settings::Mode;
use keepon_store::{Agent, Entry, EntryKind, Halt, JobKind, NewJob};
use serde_json::{Value, json};

use crate::{Desk, Site};

const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub struct HookRun<'a> {
    pub event: Event,
    pub agent: &'a Agent,
    /// Names this occasion, the same after a kill.
    pub key: &'a str,
    /// The names that a matcher may match.
    pub subject: &'a [&'a str],
}

impl Site {
    pub fn has_hooks(&self, event: Event) -> bool {
        self.hooks.has(event)
    }

    pub async fn run_hooks(&self, run: HookRun<'_>, payload: impl FnOnce(&Context) -> Value) -> Result<Outcome, Halt> {
        self.run_these(self.hooks.matching(run.event, run.subject), run, payload).await
    }

    /// Those whose matcher and `if` rule fit a tool call.
    pub(crate) fn tool_hooks(&self, event: Event, subject: &[&str], desk: &Desk, action: &Action) -> Vec<Hook> {
        let mut hooks = self.hooks.matching(event, subject);
        hooks.retain(|hook| hook.condition.as_ref().is_none_or(|rule| self.rule_matches(rule, desk, action)));
        hooks
    }

    /// A rule that cannot be read matches, since the hook may be a guard.
    fn rule_matches(&self, rule: &str, desk: &Desk, action: &Action) -> bool {
        let base = self.folders.project.checkout.clone();
        let text = RuleText { kind: RuleKind::Deny, text: rule.into(), file: base.clone(), base };
        Rules::parse(&[text], &self.home).ok().is_none_or(|rules| {
            self.in_scene(Mode::Bypass, desk, |scene| {
                !matches!(decide(&Scene { rules: &rules, ..*scene }, action), Verdict::Allow)
            })
        })
    }

    pub(crate) async fn run_these(
        &self,
        hooks: Vec<Hook>,
        run: HookRun<'_>,
        payload: impl FnOnce(&Context) -> Value,
    ) -> Result<Outcome, Halt> {
        if hooks.is_empty() {
            return Ok(Outcome::default());
        }
        let desk = self.desk(run.agent)?;
        let context = Context {
            session_id: run.agent.session.clone(),
            transcript_path: self.export_transcript(run.agent)?,
            cwd: desk.cwd.clone(),
            permission_mode: self.mode().to_string(),
        };
        let stdin = payload(&context).to_string();
        let each = hooks.iter().enumerate().map(|(place, hook)| self.run_hook(&run, place, hook, &desk, &stdin));
        let ran: Vec<_> = try_join_all(each).await?.into_iter().flatten().collect();
        let outcome = judge(run.event, &ran);
        self.store.write(|tx| outcome.messages.iter().try_for_each(|message| tx.note(run.agent, message)))?;
        Ok(outcome)
    }

    async fn run_hook(
        &self,
        run: &HookRun<'_>,
        place: usize,
        hook: &Hook,
        desk: &Desk,
        stdin: &str,
    ) -> Result<Option<Ran>, Halt> {
        let mut spec = self.command(desk, "");
        spec.env.push(("CLAUDE_PROJECT_DIR".into(), self.folders.project.checkout.to_string_lossy().into()));
        let spec = Spec {
            argv: hook.argv.clone(),
            stdin: Some(stdin.into()),
            timeout: Some(hook.timeout),
            split_stderr: true,
            ..spec
        };
        let key = format!("{} {} hook {place}", run.key, run.event);
        let new = NewJob { key: &key, kind: JobKind::Hook, command: &hook.argv.join(" "), spec: &spec };
        if hook.background {
            self.jobs.watch(&self.store.write(|tx| tx.record_job(run.agent, &new))?);
            return Ok(None);
        }
        let finished = self.jobs.verdict(run.agent, new).await?;
        let (stdout, stderr) = keepon_jobs::streams(&finished.folder, MAX_OUTPUT_BYTES);
        Ok(Some(match finished.end {
            End::Exited(code) => Ran { code: Some(code), stdout, stderr },
            End::NotStarted(why) => Ran { code: None, stdout, stderr: why },
            _ => Ran { code: None, stdout, stderr },
        }))
    }

    /// Brings up to date the file that payloads name as `transcript_path`: JSON Lines, shaped like Claude Code's.
    fn export_transcript(&self, agent: &Agent) -> Result<PathBuf, Halt> {
        let folder = self.store.jobs_folder(&agent.session);
        let path = folder.join(format!("transcript-{}.jsonl", agent.id));
        let next = self.store.fact(agent.id, "exported")?.filter(|_| path.exists()).unwrap_or(0);
        let entries = self.store.entries(agent.id, next)?;
        let lines: String = entries.iter().filter(|entry| entry.kind != EntryKind::Copy).map(transcript_line).collect();
        let written = fs::create_dir_all(&folder)
            .and_then(|()| OpenOptions::new().append(true).create(true).open(&path))
            .and_then(|mut file| file.write_all(lines.as_bytes()));
        // Few hooks read it, so one that cannot be written is no reason to pass over a guard.
        if let (Ok(()), Some(last)) = (written, entries.last()) {
            self.store.write(|tx| tx.set_fact(agent.id, "exported", &(last.id + 1)))?;
        }
        Ok(path)
    }
}

fn transcript_line(entry: &Entry) -> String {
    let block = |block: &Block| match block {
        Block::Text { text, .. } => Some(json!({"type": "text", "text": text})),
        Block::Call(call) => Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input})),
        Block::Result(result) => Some(
            json!({"type": "tool_result", "tool_use_id": result.call_id, "content": result.text, "is_error": result.is_error}),
        ),
        Block::Image(_) | Block::Thinking { .. } => None,
    };
    let (role, content) = (entry.message.role, entry.message.blocks.iter().filter_map(block).collect::<Vec<_>>());
    format!("{}\n", json!({"type": role, "message": {"role": role, "content": content}}))
}
