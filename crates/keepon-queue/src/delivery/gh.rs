//! Reaches the forge of `team.remote`, with the person's `gh` run as a job outside the sandbox.

use std::rc::Rc;
use std::time::Duration;

use keepon_commands::Commands;
use keepon_forge::{Error, Forge, Gh, GitHub, Ran, Repository};
use keepon_jobs::{End, Spec};
use keepon_store::{Halt, JobKind, NewJob, Owner, refuse};

const KEYS: &str = "gh ";
const DEADLINE: Duration = Duration::from_secs(120);
const MOST_BYTES: usize = 64 << 20;
const TOKENS: [&str; 4] = ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
/// They would colour the output, or put the requests into it.
const UNSET: [&str; 4] = ["GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG"];

/// `address` is the remote's. The forge is not asked anything yet.
pub(super) async fn forge_at(commands: &Rc<Commands>, session: &str, address: &str) -> Result<Rc<dyn Forge>, Halt> {
    let (store, variable) = (&commands.store, |name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    store.hide(TOKENS.into_iter().filter_map(variable));
    let repository = match variable("GH_REPO") {
        Some(name) => Repository::named(&name, variable("GH_HOST").as_deref()).ok_or(format!("GH_REPO is {name:?}")),
        None => Repository::of_remote(address)
            .ok_or(format!("the remote {} is at {address}", commands.settings.team.remote)),
    };
    let repository = match repository {
        Ok(repository) => repository,
        Err(what) => {
            refuse!("{what}, which names no repository on GitHub. Change team.remote, or set GH_REPO to OWNER/NAME")
        }
    };
    // What a killed host had begun ends first, so that a pull request which it was opening is found.
    let mut left = Vec::new();
    for job in store.live_jobs_named(KEYS)? {
        left.extend((job.session == session || store.host_of(&job.session)?.is_none()).then_some(job));
    }
    commands.jobs.stop(&left).await?;
    Ok(Rc::new(GitHub::new(repository, Box::new(Jobs { commands: Rc::clone(commands), session: session.into() }))))
}

struct Jobs {
    commands: Rc<Commands>,
    session: String,
}

impl Jobs {
    async fn collect(&self, spec: &Spec) -> Result<(End, (String, String)), Halt> {
        let (store, key) = (&self.commands.store, format!("{KEYS}{:x}", fastrand::u128(..)));
        // Like git's, it is waited for and never stopped.
        let new = NewJob { key: &key, kind: JobKind::Git, command: "gh api", spec };
        let job = store.write(|tx| tx.record_job(Owner::host(&self.session), &new))?;
        let finished = self.commands.jobs.wait(&job).await?;
        let streams = keepon_jobs::streams(&finished.folder, MOST_BYTES);
        // There are thousands in a day, and none is collected twice.
        if std::fs::remove_dir_all(&finished.folder).is_ok() {
            store.write(|tx| tx.delete_job(job.id))?;
        }
        Ok((finished.end, streams))
    }
}

#[async_trait::async_trait(?Send)]
impl Gh for Jobs {
    async fn run(&self, args: &[&str], stdin: Option<String>) -> keepon_forge::Result<Ran> {
        let spec = Spec {
            argv: ["gh"].iter().chain(args).map(|&word| word.into()).collect(),
            cwd: "/".into(),
            env: ["GH_PROMPT_DISABLED", "GH_NO_UPDATE_NOTIFIER"].map(|name| (name.into(), "1".into())).into(),
            unset: UNSET.map(String::from).into(),
            stdin,
            timeout: Some(DEADLINE),
            split_stderr: true,
            sandbox: None,
        };
        match self.collect(&spec).await.map_err(|halt| Error::Away(halt.to_string()))? {
            (End::Exited(status), (stdout, stderr)) => Ok(Ran { status, stdout, stderr }),
            (End::NotStarted(why), _) => Err(Error::NoProgram(why)),
            (End::TimedOut, _) => Err(Error::Away(format!("`gh` did not finish in {} s", DEADLINE.as_secs()))),
            (End::Signalled(_) | End::Killed | End::Interrupted, _) => Err(Error::Away("`gh` was killed".into())),
        }
    }
}
