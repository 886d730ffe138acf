//! The teammates that flags and settings ask for, and following edits to the settings while a host runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use keepon_settings::{Env, Member, ProjectFiles};
use keepon_store::{Agent, Db, Kind, NewAgent, Profile, Result, Source, Tx, millis, refuse};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::team::Team;

const RETIRED: &str = "retired";
/// Editors save in several writes.
const SETTLE: Duration = Duration::from_millis(150);

/// Whether the roster has dropped this teammate.
pub fn is_retired(db: &Db, agent: &Agent) -> Result<bool> {
    Ok(db.fact(agent.id, RETIRED)? == Some(true))
}

/// A role that names a `.claude/agents` file brings that file's prompt, tools and model.
pub(crate) fn profile(team: &Team, member: &Member, source: Source) -> Result<Profile> {
    let role = member.role.clone().unwrap_or_default();
    let (roles, flags) = (&team.roles, team.flags()?);
    let base = roles.library.role(&role).map(|role| roles.profile(&flags, role)).unwrap_or_default();
    if let Some(Err(error)) = member.model.as_deref().map(|model| roles.models.get(&flags, Some(model))) {
        refuse!("the model of {}: {error}", member.name);
    }
    Ok(Profile {
        role,
        instructions: [base.instructions.as_str(), member.prompt.as_deref().unwrap_or_default()]
            .join("\n")
            .trim()
            .into(),
        capabilities: member.capabilities.clone(),
        model: member.model.clone().or(base.model.clone()),
        plan_approval: member.plan_approval,
        source,
        ..base
    })
}

/// Makes the session's teammates those that `members` and `--workers` ask for. Spawned ones are left alone.
pub fn apply_roster(team: &Team, tx: &Tx, members: &[Member]) -> Result<()> {
    let flags = team.flags()?;
    let mut wanted = Vec::new();
    for member in members.iter().filter(|_| flags.team) {
        wanted.push((member.name.clone(), profile(team, member, Source::Roster)?));
    }
    let worker = Profile { role: "worker".into(), source: Source::Worker, ..Profile::default() };
    wanted.extend((1..=flags.workers.unwrap_or(0)).map(|number| (format!("worker-{number}"), worker.clone())));
    let most = team.settings.team.max_agents;
    if wanted.len() > most {
        refuse!(
            "{} teammates are asked for, and `team.max_agents` is {most}. Raise it, or ask for fewer",
            wanted.len()
        );
    }
    for (name, profile) in &wanted {
        match tx.find_agent(&team.session, name)? {
            Some(agent) if agent.profile.source == profile.source && agent.kind == Kind::Teammate => {
                if is_retired(tx, &agent)? || agent.profile != *profile {
                    tx.set_fact(agent.id, RETIRED, &false)?;
                    tx.reinstate(agent.id, profile)?;
                }
            }
            _ => drop(tx.create_agent(&team.session, &NewAgent::new(name, Kind::Teammate, profile.clone()))?),
        }
    }
    let names: std::collections::HashSet<_> = wanted.iter().map(|(name, _)| name.to_ascii_lowercase()).collect();
    for agent in tx.present_agents(&team.session)? {
        if agent.profile.source != Source::Spawned
            && !names.contains(&agent.name.to_ascii_lowercase())
            && !is_retired(tx, &agent)?
        {
            tx.set_fact(agent.id, RETIRED, &true)?;
            tx.request_dismissal(agent.id, tx.now + millis(team.settings.team.shutdown_grace_s))?;
        }
    }
    Ok(())
}

/// Applies each edit of the roster, for as long as it is polled. A broken one earns a line, and the team goes on.
pub async fn follow_roster(team: &Team, env: &Env, files: ProjectFiles<'_>) -> Result<()> {
    let edited = Arc::new(Notify::new());
    let tell = |text: String| team.store.write(|tx| tx.note(&tx.lead(&team.session)?, text));
    let file = files.config();
    // Each round watches afresh, since the folder may have been deleted, and then reads what it may have missed.
    loop {
        let _watcher = match watch(env, &file, Arc::clone(&edited)) {
            Ok(watcher) => watcher,
            Err(error) => {
                return tell(format!("edits to the roster apply at the next start, as it cannot be watched: {error}"));
            }
        };
        while tokio::time::timeout(SETTLE, edited.notified()).await.is_ok() {}
        let is_half_saved = file.metadata().is_ok_and(|file| file.len() == 0);
        let applied = match keepon_settings::roster(env, files) {
            Ok(_) if is_half_saved => Ok(()),
            Ok(members) => team.store.write(|tx| apply_roster(team, tx, &members)),
            Err(error) => Err(keepon_store::Error::Refused(error.to_string())),
        };
        match applied {
            Err(keepon_store::Error::Refused(why)) => tell(format!("the roster stays as it was: {why}"))?,
            other => other?,
        }
        edited.notified().await;
        tokio::time::sleep(SETTLE).await;
    }
}

fn watch(env: &Env, file: &Path, edited: Arc<Notify>) -> notify::Result<RecommendedWatcher> {
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let is_edit = |event: notify::Event| {
            let matters = |path: &PathBuf| path.ends_with("config.json") || path.ends_with(".team");
            !matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(matters)
        };
        if event.is_ok_and(is_edit) {
            edited.notify_one();
        }
    })?;
    let folder = file.parent().unwrap_or(file);
    std::fs::create_dir_all(folder)?;
    watcher.watch(folder, RecursiveMode::NonRecursive)?;
    if let Some(personal) = env.config_dir().ok().filter(|folder| folder.exists()) {
        watcher.watch(&personal, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}
