//! The system prompt, assembled from sections. It is stored at an agent's first request and never changes.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use keepon_commands::Commands;
use keepon_mcp::Instructions;
use keepon_model::ToolSpec;
use keepon_skills::{Instruction, Library};
use keepon_store::{Agent, Halt, Kind};
use keepon_team::{Team, introduce, leads};

use crate::whereabouts::{self, FolderLook, Glance};

const MAX_NOTES: usize = 200;
const MOST_NAMED: usize = 16;
const ENDS_WITH_A_RESULT: &str =
    "A program reads your outcome, and sees none of your text. End by calling submit_result.";

pub(crate) struct Prompter {
    pub library: Rc<Library>,
    servers: Vec<Instructions>,
    /// The project folder, as it was just before the newest prompt.
    glance: RefCell<String>,
    /// One that was begun for the first prompt, as the host started.
    early_glance: Cell<Option<Glance>>,
    /// Where the person's own instructions are.
    config: PathBuf,
    /// So that a broken file earns one line, and not one for each agent.
    warned: RefCell<HashSet<String>>,
    /// Read once, so that a task which lands does not change the rules for the next.
    review_rules: OnceCell<(Vec<Instruction>, Vec<String>)>,
}

impl Prompter {
    pub fn new(
        library: Rc<Library>,
        servers: Vec<Instructions>,
        config: PathBuf,
        early_glance: Option<Glance>,
    ) -> Self {
        Self {
            library,
            servers,
            config,
            glance: RefCell::default(),
            early_glance: early_glance.into(),
            warned: RefCell::default(),
            review_rules: OnceCell::new(),
        }
    }

    /// Looks at the project folder for an agent that is about to get its prompt, since composing cannot wait for git.
    pub async fn look_around(&self, commands: &Commands) {
        let glance = self
            .early_glance
            .take()
            .unwrap_or_else(|| Glance::new(commands, FolderLook::at(&commands.folders.project)));
        self.glance.replace(glance.lines().await);
    }

    pub fn compose(&self, team: &Team, agent: &Agent, tools: &[ToolSpec]) -> Result<String, Halt> {
        let commands = &*team.commands;
        let has = |name: &str| tools.iter().any(|tool| tool.name == name);
        let part = match agent.kind {
            Kind::Lead | Kind::Firing if has("spawn_teammate") => include_str!("prompt/lead.md"),
            Kind::Teammate => include_str!("prompt/teammate.md"),
            Kind::Reviewer => include_str!("prompt/reviewer.md"),
            _ => "",
        };
        let sections = [
            identity(agent),
            if agent.kind == Kind::Reviewer { String::new() } else { include_str!("prompt/working.md").into() },
            part.into(),
            if leads(agent) { teammates(commands, agent)? } else { String::new() },
            whereabouts::environment(commands, agent, &self.glance.borrow())?,
            if has("load_skill") || has("subagent") { self.library.prompt_section() } else { String::new() },
            self.servers
                .iter()
                .filter(|server| server.tools.iter().any(|tool| has(tool)))
                .map(|Instructions { server, text, .. }| format!("# From the MCP server {server}\n{text}\n\n"))
                .collect(),
            notes(commands),
            self.instructions(commands, agent)?,
            if has("submit_result") { ENDS_WITH_A_RESULT.into() } else { String::new() },
            team.flags()?.appended_prompt.unwrap_or_default(),
        ];
        Ok(sections
            .iter()
            .map(|section| section.trim())
            .filter(|section| !section.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n"))
    }

    fn instructions(&self, commands: &Commands, agent: &Agent) -> Result<String, Halt> {
        let (mut found, mut warnings) = keepon_skills::instructions(self.library.sources(), &self.config);
        if agent.kind == Kind::Reviewer {
            let rules =
                self.review_rules.get_or_init(|| keepon_skills::review_rules(&commands.folders.project.checkout));
            found.extend(rules.0.iter().cloned());
            warnings.extend(rules.1.iter().cloned());
        }
        warnings.retain(|warning| self.warned.borrow_mut().insert(warning.clone()));
        if !warnings.is_empty() {
            commands.store.write(|tx| warnings.iter().try_for_each(|warning| tx.note(agent, warning)))?;
        }
        Ok(found
            .iter()
            .map(|file| format!("# Instructions from {}\n{}\n\n", file.path.display(), file.text.trim()))
            .collect())
    }
}

fn identity(agent: &Agent) -> String {
    let profile = &agent.profile;
    let mut lines = vec![format!("You are a coding agent, run by keepon.\nYour name is {}.", agent.name)];
    lines.extend((!profile.role.is_empty()).then(|| format!("Your role: {}", profile.role)));
    lines.extend(
        (!profile.capabilities.is_empty()).then(|| format!("Your capabilities: {}", profile.capabilities.join(", "))),
    );
    lines.extend(
        profile.plan_approval.then(|| "For each task you can only read until submit_plan has been approved.".into()),
    );
    lines.extend(match agent.kind {
        Kind::Subagent => {
            Some("Another agent gave you one job. It sees only your last text, so put all that it needs there.".into())
        }
        Kind::Firing => Some("A schedule started you, with nobody watching. Its next firing starts afresh and sees only your last text, so \
             put there what it must know. No <team_update> reaches you: to wait for a teammate, give it a prompt.".into()),
        Kind::Lead | Kind::Teammate | Kind::Reviewer | Kind::StandIn => None,
    });
    lines.push(profile.instructions.clone());
    lines.join("\n")
}

/// Those that flags and settings have started, which a model could not know of.
fn teammates(commands: &Commands, agent: &Agent) -> Result<String, Halt> {
    if !commands.store.has_teammates(&agent.session)? {
        return Ok(String::new());
    }
    let present = commands.store.present_agents(&agent.session)?;
    let members = present.iter().filter(|other| other.kind == Kind::Teammate && !other.dismissed);
    let names: Vec<_> = members.take(MOST_NAMED).map(introduce).collect();
    Ok(match names.as_slice() {
        [] => String::new(),
        names => format!("You have teammates already, who take ready tasks. Among them: {}.", names.join("; ")),
    })
}

fn notes(commands: &Commands) -> String {
    let notes = keepon_skills::notes(&commands.folders.notes());
    let lines: String = notes
        .iter()
        .take(MAX_NOTES)
        .map(|note| format!("\n- {}: {} ({})", note.name, note.description, note.path.display()))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("# Notes from earlier sessions\nRead one when it bears on your work.{lines}")
    }
}
