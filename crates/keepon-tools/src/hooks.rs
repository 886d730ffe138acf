//! Runs the user's hooks. Each is a job with a key, so after a kill its verdict is collected, not asked for twice.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use futures_util::future::try_join_all;
use keepon_commands::{Commands, Workplace};
use keepon_hooks::{Context, Event, Hook, Hooks, Ran, Ruling, fill, judge};
use keepon_jobs::{End, Spec};
use keepon_model::Block;
use keepon_store::{Agent, Entry, EntryKind, Halt, JobKind, NewJob};
use serde_json::{Value, json};

const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub struct HookRun<'a> {
    pub event: Event,
    pub agent: &'a Agent,
    /// Names this occasion, the same after a kill.
    pub key: &'a str,
    /// The names that a matcher may match.
    pub subject: &'a [&'a str],
}

pub struct HookRunner {
    commands: Rc<Commands>,
    pub(crate) hooks: Hooks,
}

impl HookRunner {
    pub fn new(commands: Rc<Commands>, hooks: Hooks) -> Self {
        Self { commands, hooks }
    }

    pub fn commands(&self) -> Vec<String> {
        self.hooks.commands()
    }

    pub fn has(&self, event: Event) -> bool {
        self.hooks.has(event)
    }

    pub async fn run(&self, run: HookRun<'_>, payload: impl FnOnce(&Context) -> Value) -> Result<Ruling, Halt> {
        self.run_these(self.hooks.matching(run.event, run.subject, &run.agent.profile.role), run, payload).await
    }

    pub(crate) async fn run_these(
        &self,
        hooks: Vec<Hook>,
        run: HookRun<'_>,
        payload: impl FnOnce(&Context) -> Value,
    ) -> Result<Ruling, Halt> {
        if hooks.is_empty() {
            return Ok(Ruling::default());
        }
        let place = self.commands.workplace(run.agent)?;
        let context = Context {
            session_id: run.agent.session.clone(),
            transcript_path: self.export_transcript(run.agent)?,
            cwd: place.cwd.clone(),
            permission_mode: self.commands.mode(&run.agent.session)?.to_string(),
        };
        let stdin = payload(&context).to_string();
        let each = hooks.iter().enumerate().map(|(index, hook)| self.run_hook(&run, index, hook, &place, &stdin));
        let ran: Vec<_> = try_join_all(each).await?.into_iter().flatten().collect();
        let outcome = judge(run.event, &ran);
        self.commands.store.write(|tx| outcome.messages.iter().try_for_each(|message| tx.note(run.agent, message)))?;
        Ok(outcome)
    }

    async fn run_hook(
        &self,
        run: &HookRun<'_>,
        index: usize,
        hook: &Hook,
        place: &Workplace,
        stdin: &str,
    ) -> Result<Option<Ran>, Halt> {
        let mut spec = self.commands.spec(place, "");
        spec.env.push(("CLAUDE_PROJECT_DIR".into(), place.workspace.to_string_lossy().into()));
        spec.env.extend(hook.variables.iter().cloned());
        if run.event == Event::SessionStart {
            let file = self.commands.environment_file(&run.agent.session);
            // A hook that cannot write to it says so itself.
            let _ = OpenOptions::new().append(true).create(true).open(&file);
            spec.env.push(("CLAUDE_ENV_FILE".into(), file.to_string_lossy().into()));
        }
        let argv = match place.slot {
            Some(_) => hook.argv_with(|script| self.own_script(place, script)),
            None => hook.argv.clone(),
        };
        let spec = Spec {
            argv: if hook.is_exec { argv.iter().map(|word| fill(word, &spec.env)).collect() } else { argv },
            stdin: Some(stdin.into()),
            timeout: Some(hook.timeout),
            split_stderr: true,
            ..spec
        };
        let key = format!("{} {} hook {index}", run.key, run.event);
        let new = NewJob { key: &key, kind: JobKind::Hook, command: &hook.argv.join(" "), spec: &spec };
        if hook.background {
            self.commands.jobs.watch(&self.commands.store.write(|tx| tx.record_job(run.agent, &new))?);
            return Ok(None);
        }
        let finished = self.commands.jobs.verdict(run.agent.into(), new).await?;
        let (stdout, stderr) = keepon_jobs::streams(&finished.folder, MAX_OUTPUT_BYTES);
        let (code, stderr) = match finished.end {
            End::Exited(code) => (Some(code), stderr),
            End::NotStarted(why) => (None, why),
            _ => (None, stderr),
        };
        let is_for_mcp = run.subject.iter().any(|name| name.starts_with("mcp__"));
        Ok(Some(Ran { code, stdout, stderr, is_for_mcp, must_succeed: hook.must_succeed }))
    }

    /// The project folder's script, where the clone lacks it or has changed it. The same script runs from the clone,
    /// since it may find the files that it judges by its own path. So does a tool among the clone's dependencies.
    fn own_script(&self, place: &Workplace, script: &Path) -> Option<PathBuf> {
        let (own, theirs) = (self.commands.folders.project.checkout.join(script), place.workspace.join(script));
        let is_installed = |folder: &Path| folder.ends_with("node_modules") || folder.join("pyvenv.cfg").exists();
        let is_tool = theirs.exists() && theirs.ancestors().any(is_installed);
        (script.is_relative() && own.is_file() && !is_tool && fs::read(&own).ok() != fs::read(&theirs).ok())
            .then_some(own)
    }

    /// Brings up to date the file that payloads name as `transcript_path`: JSON Lines, shaped like Claude Code's.
    fn export_transcript(&self, agent: &Agent) -> Result<PathBuf, Halt> {
        let folder = self.commands.store.jobs_folder(&agent.session);
        let path = folder.join(format!("transcript-{}.jsonl", agent.id));
        let next = self.commands.store.fact(agent.id, "exported")?.filter(|_| path.exists()).unwrap_or(0);
        let entries = self.commands.store.entries(agent.id, next)?;
        let lines: String = entries.iter().filter(|entry| entry.kind != EntryKind::Copy).map(transcript_line).collect();
        let written = fs::create_dir_all(&folder)
            .and_then(|()| OpenOptions::new().append(true).create(true).open(&path))
            .and_then(|mut file| file.write_all(lines.as_bytes()));
        // Few hooks read it, so one that cannot be written is no reason to pass over a guard.
        if let (Ok(()), Some(last)) = (written, entries.last()) {
            self.commands.store.write(|tx| tx.set_fact(agent.id, "exported", &(last.id + 1)))?;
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
