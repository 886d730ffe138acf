//! Moving the files from one snapshot to another, where nobody else has touched them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::error::{Result, at};
use crate::git;
use crate::journal::Spared;
use crate::snapshot::{Blob, Snapshot, Snapshots, obstacle};
use crate::undone::{Reason, Undone};

const LINK: u32 = 0o120000;
const PROGRAM: u32 = 0o100755;

type Changes = BTreeMap<PathBuf, Option<Blob>>;

/// Doing it again after a kill finishes it.
pub fn restore(
    snapshots: Snapshots,
    (from, to): (&Snapshot, &Snapshot),
    spared: &BTreeMap<String, Spared>,
    outcome: &mut Undone,
) -> Result<()> {
    let now = snapshots.take()?;
    let (touched, unlike) = (snapshots.difference(from, &now)?, snapshots.difference(&now, to)?);
    let unsaved = from.left_out.keys().chain(to.left_out.keys());
    let unsaved = unsaved.filter(|name| from.left_out.get(*name) != to.left_out.get(*name));
    outcome.left.extend(unsaved.map(|name| (name.clone(), Reason::NotSaved)));

    let mut changes = snapshots.difference(from, to)?;
    changes.retain(|path, _| unlike.contains_key(path));
    let is_rules = |path: &Path| path.ends_with(".gitignore");
    let all_rules: Vec<_> = changes.keys().filter(|path| is_rules(path)).cloned().collect();
    leave(&mut changes, outcome, |path, _| match spared.get(&name(path)) {
        Some(Spared::Landed) => Some(Reason::Landed),
        _ if [from, to, &now].iter().any(|one| one.left_out.contains_key(&name(path))) => Some(Reason::NotSaved),
        Some(Spared::AfterAKill) => Some(Reason::ChangedSince),
        None => touched.contains_key(path).then_some(Reason::ChangedSince),
    });
    // A file that looks new may only have lost the pattern that hid it. So the patterns go back first, and where they
    // cannot, nothing is deleted.
    let unsure: Vec<_> =
        all_rules.iter().filter(|path| !changes.contains_key(*path)).filter_map(|path| path.parent()).collect();
    let (rules, mut changes): (Changes, Changes) =
        changes.into_iter().partition(|(path, blob)| is_rules(path) && blob.is_some());
    apply(snapshots, &rules, outcome)?;
    let ignored = ignored(snapshots, &changes)?;
    leave(&mut changes, outcome, |path, blob| {
        let may_have_been = blob.is_none() && unsure.iter().any(|folder| path.starts_with(folder));
        (ignored.contains(path) || may_have_been).then_some(Reason::Ignored)
    });
    apply(snapshots, &changes, outcome)
}

fn name(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn leave(changes: &mut Changes, outcome: &mut Undone, reason: impl Fn(&Path, &Option<Blob>) -> Option<Reason>) {
    changes.retain(|path, blob| reason(path, blob).map(|reason| outcome.left.insert(name(path), reason)).is_none());
}

fn ignored(snapshots: Snapshots, changes: &Changes) -> Result<BTreeSet<PathBuf>> {
    let reachable = changes.keys().filter(|path| obstacle(snapshots.repository.folder, path).is_none());
    let matched = snapshots.git().with_paths(&["check-ignore", "--no-index", "-z", "--stdin"], reachable)?;
    let forced = BTreeSet::from_iter(if matched.is_empty() { Vec::new() } else { snapshots.repository.forced() });
    Ok(matched.into_iter().filter(|path| !forced.contains(path)).collect())
}

fn apply(snapshots: Snapshots, changes: &Changes, outcome: &mut Undone) -> Result<()> {
    let (folder, store) = (snapshots.repository.folder, snapshots.store);
    // Fetched before anything is touched, so that a damaged store changes nothing.
    let wanted: Vec<_> = changes.iter().filter_map(|(path, blob)| Some((path, blob.as_ref()?))).collect();
    let ids: String = wanted.iter().map(|(_, blob)| format!("{}\n", blob.id)).collect();
    let mut contents = tempfile::tempfile_in(store).map_err(at(store))?;
    snapshots.git().feed(&["cat-file", "--batch"], ids.as_bytes(), contents.try_clone().map_err(at(store))?.into())?;
    contents.rewind().map_err(at(store))?;
    let mut contents = BufReader::new(contents);

    for path in changes.iter().filter(|(_, blob)| blob.is_none()).map(|(path, _)| path) {
        let full = folder.join(path);
        fs::remove_file(&full).map_err(at(&full))?;
        let above = full.ancestors().skip(1).take_while(|above| *above != folder);
        let _ = above.into_iter().try_for_each(fs::remove_dir);
        outcome.restored.insert(name(path));
    }
    for (path, blob) in wanted {
        let (full, content) = (folder.join(path), next_blob(&mut contents).map_err(at(store))?);
        let is_folder = full.symlink_metadata().is_ok_and(|found| found.is_dir()) && fs::remove_dir(&full).is_err();
        if is_folder || obstacle(folder, path).is_some() {
            outcome.left.insert(name(path), Reason::InTheWay);
        } else {
            write(&full, blob.mode, &content).map_err(at(&full))?;
            outcome.restored.insert(name(path));
        }
    }
    Ok(())
}

fn next_blob(batch: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut header = String::new();
    batch.read_line(&mut header)?;
    let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
    let mut content =
        vec![0; size.ok_or_else(|| io::Error::other(format!("a snapshot is damaged: {}", header.trim_end())))?];
    batch.read_exact(&mut content)?;
    batch.read_exact(&mut [0]).map(|()| content)
}

/// A file that is there keeps its permissions, but for whether it is a program.
fn write(path: &Path, mode: u32, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new();
    if mode == LINK {
        draft.make_in(folder, |draft| symlink(git::path(content), draft))?.persist(path)?;
        return Ok(());
    }
    let old = path.symlink_metadata().ok().filter(|old| old.is_file()).map(|old| old.permissions().mode());
    let fresh = if mode == PROGRAM { 0o777 } else { 0o666 };
    let mut file = draft.permissions(Permissions::from_mode(old.map_or(fresh, |_| 0o600))).tempfile_in(folder)?;
    file.write_all(content)?;
    if let Some(old) = old {
        let bits = match (mode == PROGRAM, old & 0o100 != 0) {
            (true, false) => old | (old & 0o444) >> 2,
            (false, true) => old & !0o111,
            _ => old,
        };
        file.as_file().set_permissions(Permissions::from_mode(bits))?;
    }
    file.persist(path)?;
    Ok(())
}
