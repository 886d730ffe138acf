//! Whether a process works with a hub, and its link to it.

use std::rc::Rc;

use keepon_git::step::{Hub, Repo, Share, Shared};
use keepon_hub::{Address, Link};
use keepon_settings::{Settings, Trust};
use keepon_store::Store;
use keepon_store::hub::Errands;

use crate::error::Error;
use crate::place::Place;

/// A link that has not connected yet, or `None` where the settings name no hub. A project joins or leaves one here.
pub fn link(place: &Place, store: &Rc<Store>, settings: &Settings) -> Result<Option<Link>, Error> {
    let (hub, is_member) = (&settings.hub, store.hub()?.is_some());
    let Some(project) = &hub.project else {
        if is_member && place.settings_with(Trust::All)?.settings.hub.project.is_some() {
            return Err(Error::usage(
                "this project is on a hub, and its `hub` setting is not trusted now. Run `keepon trust`",
            ));
        }
        // A host may have got its hub from `--settings`.
        if is_member && !has_a_host(store)? {
            store.write(|tx| tx.leave_hub())?;
        }
        return Ok(None);
    };
    let url = place.env.get(&hub.url_env);
    store.hide(url.map(String::from));
    let address = Address::parse(&hub.url_env, url)?;
    store.write(|tx| tx.join_hub(project, &place.project.checkout)).map_err(Error::usage)?;
    Ok(Some(Link::new(Rc::clone(store), address, hub.machine.clone().unwrap_or_else(host_name))))
}

fn has_a_host(store: &Store) -> keepon_store::Result<bool> {
    store.sessions()?.iter().try_fold(false, |any, session| Ok(any || store.host_of(&session.id)?.is_some()))
}

/// A quick look, so that a command in a project without a hub need not load the settings.
pub fn may_have_a_hub(place: &Place, store: &Store) -> Result<bool, Error> {
    let of_the_project = [place.project.checkout.as_path(), place.project.main()].map(|folder| folder.join(".team"));
    let mut files =
        of_the_project.into_iter().chain([place.env.config_dir()?]).map(|folder| folder.join("config.json"));
    Ok(store.hub()?.is_some()
        || files.any(|file| std::fs::read_to_string(file).is_ok_and(|text| text.contains("\"hub\""))))
}

fn host_name() -> String {
    let system = rustix::system::uname();
    let first = system.nodename().to_bytes().iter().take_while(|&&byte| byte != b'.').take(40);
    let name: String =
        first.filter(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte)).map(|&byte| byte as char).collect();
    if name.is_empty() { "machine".into() } else { name }
}

/// The repository as a project on a hub has it, for steps that are run with no queue.
pub fn shared_repo(place: &Place, settings: &Settings, branch: Option<&str>) -> Result<Repo, keepon_git::Error> {
    let hub = settings.hub.project.clone().map(|project| Hub { remote: settings.team.remote.clone(), project });
    Ok(Repo { hub, ..keepon_git::repo(&place.project, branch.or(settings.team.branch.as_deref()))? })
}

/// With no queue: pushes the unlanded work that the hub is about to hear of, as when a board first moves there, and
/// with `fetch` takes in the others'. Returns what went wrong.
pub async fn share_work(
    place: &Place,
    store: &Store,
    settings: &Settings,
    branch: Option<&str>,
    fetch: bool,
) -> Result<Option<String>, Error> {
    let (errands, landed) = (store.errands("", false)?, store.landed_before_the_hub()?);
    if errands.push.is_empty() && landed.is_empty() && !fetch {
        return Ok(None);
    }
    let (repo, step) =
        (shared_repo(place, settings, branch), Share { push: errands.push.clone(), delete: Vec::new(), fetch: true });
    let shared = tokio::task::spawn_blocking(move || keepon_git::run(&repo?, step)).await;
    let why = match shared.map_err(|error| Error::Failed(format!("a bug in keepon: {error}")))? {
        Ok(Shared::Yes { commits, gone, unpushed, .. }) => {
            if let Some((task, _)) = landed.iter().find(|(_, commit)| unpushed.contains(commit)) {
                return Err(Error::usage(format!(
                    "task `{task}` has landed here and is not on the remote {}, so other machines would go on without it. \
                     Push the branch, and the board moves to the hub",
                    settings.team.remote
                )));
            }
            // A host's own fetch also reads the tip, so this one does not count as that.
            store.write(|tx| tx.finish_errands(&Errands { fetch: false, ..errands }, commits, &gone))?;
            return Ok(None);
        }
        Ok(Shared::Away { why } | Shared::Refused { why }) => why,
        Err(error) => error.to_string(),
    };
    Ok(Some(format!("commits cannot be shared through the git remote {}: {why}", settings.team.remote)))
}
