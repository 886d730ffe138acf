//! The part of the prompt that says where an agent is, which it would otherwise spend its first calls on.

use std::path::Path;
use std::time::Duration;

use keepon_commands::{Commands, Folders};
use keepon_git::Project;
use keepon_settings::Mode;
use keepon_store::{Agent, Halt, Kind};
use keepon_text::some_of;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout_at};

/// The first request does not wait longer for git.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_FILES: usize = 10;
const MOST_FOLDERS: usize = 20;
const MAX_NAME_CHARS: usize = 80;
/// Programs that models call without looking, and that many machines lack.
const HABITUAL: [&str; 3] = ["rg", "python", "jq"];

/// A look at the project folder. It runs from the moment that it is made, so that git can work while a host starts.
pub struct FolderLook(JoinHandle<String>);

impl FolderLook {
    pub(crate) fn at(project: &Project) -> Self {
        let project = project.clone();
        Self(spawn_blocking(move || {
            let mut lines = String::new();
            if project.git_dir.is_some() {
                lines += &format!("\nBranch: {}", project.branch().unwrap_or("none (a detached HEAD)".into()));
                if let Ok(files) = project.uncommitted() {
                    lines += &format!("\nUncommitted: {}", listed(files, MOST_FILES));
                }
            }
            lines + &format!("\nTop-level folders: {}", listed(folders_in(&project.checkout), MOST_FOLDERS))
        }))
    }
}

/// That, and a look at the `PATH`.
pub(crate) struct Glance {
    top: String,
    looks: [JoinHandle<String>; 2],
}

impl Glance {
    pub fn new(commands: &Commands, folder: FolderLook) -> Self {
        let (Folders { project, start, .. }, path) = (&commands.folders, commands.search_path());
        let top = match *start == project.checkout {
            true => String::new(),
            false => format!("\nTop of the project: {}", project.checkout.display()),
        };
        let programs = spawn_blocking(move || {
            let missing: Vec<_> =
                HABITUAL.into_iter().filter(|name| !path.iter().any(|folder| folder.join(name).is_file())).collect();
            if missing.is_empty() { String::new() } else { format!("\nNot on the PATH: {}", missing.join(", ")) }
        });
        Self { top, looks: [folder.0, programs] }
    }

    /// Lines that each begin with a line break.
    pub async fn lines(self) -> String {
        let (mut lines, deadline) = (self.top, Instant::now() + PATIENCE);
        for look in self.looks {
            if let Ok(Ok(seen)) = timeout_at(deadline, look).await {
                lines += &seen;
            }
        }
        lines
    }
}

fn folders_in(top: &Path) -> Vec<String> {
    let folders = top.read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    let mut names: Vec<_> = folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

fn listed(names: Vec<String>, most: usize) -> String {
    let plain = |name: &String| name.chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect::<String>();
    if names.is_empty() { "none".into() } else { some_of(&Vec::from_iter(names.iter().map(plain)), most) }
}

/// `glance` is for those who start with no briefing from another agent.
pub(crate) fn environment(commands: &Commands, agent: &Agent, glance: &str) -> Result<String, Halt> {
    let place = commands.workplace(agent)?;
    // A teammate's folder changes with its task, and its assignments name it.
    let (label, folder, more) = match agent.kind {
        Kind::Teammate => {
            ("Working folder, unless an assignment names another", &commands.folders.start, landing(commands, agent)?)
        }
        Kind::Subagent | Kind::Reviewer | Kind::StandIn => ("Working folder", &place.cwd, String::new()),
        Kind::Lead | Kind::Firing => ("Working folder", &commands.folders.start, glance.into()),
    };
    let git = if commands.folders.project.git_dir.is_some() { "a git repository" } else { "not a git repository" };
    // In UTC, since finding the local zone would delay the first request.
    let now = jiff::Timestamp::from_millisecond(commands.store.now()).unwrap_or_default();
    let (folder, system, date) = (folder.display(), std::env::consts::OS, now.strftime("%A %Y-%m-%d (UTC)"));
    let limits = match commands.mode(&agent.session)? {
        // A reviewer answers with a verdict, not a plan.
        mode if agent.kind == Kind::Reviewer && (mode == Mode::Plan || agent.profile.read_only) => {
            "You can only read.".into()
        }
        mode => limits(commands, mode),
    };
    Ok(format!("# Environment\n{label}: {folder} ({git}){more}\nSystem: {system}\nYou started on {date}.\n{limits}"))
}

fn limits(commands: &Commands, mode: Mode) -> String {
    let permissions = &commands.settings.permissions;
    match mode {
        Mode::Plan => "You can only read for now: look, then answer with a plan.".into(),
        Mode::Auto if commands.sandbox_available() => {
            let more: Vec<_> = permissions.writable.iter().map(|path| path.to_string_lossy()).collect();
            let more = if more.is_empty() { String::new() } else { format!(", and in {}", some_of(&more, MOST_FILES)) };
            let network = match &permissions.hosts {
                _ if !permissions.network => "closed".into(),
                Some(hosts) => format!(
                    "closed but for loopback and these hosts: {}",
                    listed(hosts.iter().map(ToString::to_string).collect(), MOST_FILES)
                ),
                None => String::from("open"),
            };
            let secrets = if permissions.strict { " Credentials are closed." } else { "" };
            format!(
                "Sandbox: commands write only in the workspace, /tmp and package caches{more}. The network is {network}.{secrets}"
            )
        }
        Mode::Ask if commands.policy.confines(mode) => {
            "Commands run in a sandbox, and one that does more than read may wait for a person.".into()
        }
        Mode::Ask | Mode::Auto => {
            "There is no sandbox: a command that does more than read may wait for a person.".into()
        }
        Mode::Bypass => "Commands run with no sandbox.".into(),
    }
}

fn landing(commands: &Commands, agent: &Agent) -> Result<String, Halt> {
    let team = &commands.settings.team;
    let check = team.check.as_ref().map(|check| format!(" and `{check}`")).unwrap_or_default();
    if !team.worktrees {
        return Ok(format!(
            "\nAll agents share this folder, and nothing is committed for you. complete_task runs the task's check{check}."
        ));
    }
    let flags = commands.store.flags(&agent.session)?;
    let named = flags.named_branch.or(team.branch.clone()).or(flags.branch).unwrap_or("the person's branch".into());
    let branch = if flags.pr.is_some() { "commit of its pull request's branch".into() } else { named };
    let review = if team.review.is_on() || flags.review { "has it reviewed, " } else { "" };
    Ok(format!(
        "\nHow work lands: complete_task takes all in your clone that git does not ignore, {review}merges it with the newest \
         {branch}, runs the task's check{check} in a clean checkout, and lands one commit. A conflict or a failure comes back to you."
    ))
}
