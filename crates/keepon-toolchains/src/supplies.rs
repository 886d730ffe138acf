//! What each checkout is given: copies, and the variables that lead to them.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::copy::Copier;
use crate::python;
use crate::redirect::{Redirects, under};

/// Written last into a copied folder, with the [`stamp`] of its original.
const STAMP: &str = ".keepon-copy";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supplies {
    pub(crate) copies: Vec<Supply>,
    /// Those that `team.setup` stands in for. One that it links to is copied after all.
    pub(crate) spares: Vec<Supply>,
    pub(crate) redirects: Redirects,
    /// Each is a list, as `PATH` is.
    pub(crate) variables: Vec<(String, Vec<Entry>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Supply {
    pub from: PathBuf,
    /// From the top of a checkout.
    pub to: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Entry {
    AsItIs(PathBuf),
    InCheckout(PathBuf),
}

impl Supplies {
    /// The paths that a checkout is given, from its top.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.copies.iter().map(|supply| supply.to.as_path())
    }

    /// Differs after something was installed in the project folder.
    pub fn stamp(&self) -> String {
        self.copies.iter().map(|supply| stamp(&supply.from)).collect()
    }

    /// What commands in this checkout get in place of the host's variables.
    pub fn variables(&self, checkout: &Path) -> Vec<(String, String)> {
        let spell = |entry: &Entry| match entry {
            Entry::AsItIs(path) => path.to_string_lossy().into_owned(),
            Entry::InCheckout(path) => under(checkout, path).to_string_lossy().into_owned(),
        };
        let value = |entries: &[Entry]| entries.iter().map(spell).collect::<Vec<_>>().join(":");
        self.variables.iter().map(|(name, entries)| (name.clone(), value(entries))).collect()
    }

    /// Makes the copies that are missing or out of date, but for the paths that the checkout `tracks`.
    pub fn provision(&self, checkout: &Path, tracks: impl Fn(&Path) -> bool) -> io::Result<()> {
        let is_due = |supply: &&Supply| {
            let to = checkout.join(&supply.to);
            let is_current = fs::read_to_string(to.join(STAMP)).is_ok_and(|old| old == stamp(&supply.from));
            supply.from.exists() && to.parent().is_some_and(Path::exists) && !is_current && !tracks(&supply.to)
        };
        self.copies.iter().filter(is_due).try_for_each(|supply| self.replace(supply, checkout))
    }

    /// Puts a copy in place of each link to an environment that would load the project folder's code.
    pub fn replace_links(&self, checkout: &Path) -> io::Result<()> {
        let is_linked = |supply: &&Supply| {
            let to = checkout.join(&supply.to);
            to.is_symlink() && to.canonicalize().ok() == supply.from.canonicalize().ok()
        };
        self.spares.iter().filter(is_linked).try_for_each(|supply| self.replace(supply, checkout))
    }

    fn replace(&self, Supply { from, to }: &Supply, checkout: &Path) -> io::Result<()> {
        let to = checkout.join(to);
        let work = || {
            match to.symlink_metadata() {
                Ok(old) if old.is_dir() => fs::remove_dir_all(&to)?,
                Ok(_) => fs::remove_file(&to)?,
                Err(_) => {}
            }
            let stamp = stamp(from);
            Copier { redirects: &self.redirects, checkout }.copy(from, &to)?;
            if from.is_dir() { fs::write(to.join(STAMP), stamp) } else { Ok(()) }
        };
        work().map_err(|error| io::Error::new(error.kind(), format!("cannot copy {}: {error}", from.display())))
    }
}

/// The times of the folders and files that an install changes.
fn stamp(original: &Path) -> String {
    let records = [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", "modules.txt"];
    let paths = records.map(|name| original.join(name)).into_iter().chain(python::site_packages(original));
    let time = |path: PathBuf| fs::metadata(path).ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok();
    paths.chain([original.to_owned()]).filter_map(time).map(|time| format!("{}\n", time.as_nanos())).collect()
}
