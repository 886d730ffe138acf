//! Reads what git says has changed: in a checkout, or between two commits.

use std::path::PathBuf;

use crate::command::{Git, lossy, path, records};
use crate::error::Result;

#[derive(Default)]
pub(crate) struct Status {
    /// None before the first commit.
    pub head: Option<String>,
    /// None if HEAD is detached.
    pub branch: Option<String>,
    /// Every path that differs from HEAD, or is untracked.
    pub changed: Vec<String>,
    pub unmerged: Vec<String>,
    pub changed_submodules: Vec<PathBuf>,
    /// With `all` untracked files, only repositories of their own are listed as folders.
    pub untracked_folders: Vec<PathBuf>,
}

impl Status {
    /// `untracked` is `all` or `normal`.
    pub fn read(git: &Git, untracked: &str) -> Result<Status> {
        let untracked = format!("--untracked-files={untracked}");
        let form = ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];
        let output = git.run(&[&form[..], &["--ignore-submodules=none", &untracked]].concat())?;
        let mut status = Status::default();
        records(&output).for_each(|record| status.take(record));
        Ok(status)
    }

    fn take(&mut self, record: &[u8]) {
        let fields = |count| record.splitn(count, |&byte| byte == b' ').collect::<Vec<_>>();
        let count = match record.first() {
            Some(b'#') => 3,
            Some(b'1') => 9,
            Some(b'u') => 11,
            _ => 2,
        };
        match fields(count)[..] {
            [b"#", b"branch.oid", head] if head != b"(initial)" => self.head = Some(lossy(head)),
            [b"#", b"branch.head", branch] if branch != b"(detached)" => self.branch = Some(lossy(branch)),
            [b"#", ..] | [] => {}
            [kind, ref middle @ .., name] => {
                self.changed.push(lossy(name));
                match (kind, middle) {
                    (b"u", _) => self.unmerged.push(lossy(name)),
                    (b"1", [_, [b'S', ..], ..]) => self.changed_submodules.push(path(name)),
                    (b"?", _) if name.ends_with(b"/") => self.untracked_folders.push(path(name)),
                    _ => {}
                }
            }
            [_] => {}
        }
    }
}

/// A file that differs between two commits.
pub(crate) struct Change {
    pub path: PathBuf,
    /// The mode and the object, where the file is there.
    pub old: Option<(String, String)>,
    pub new: Option<(String, String)>,
}

pub(crate) fn changes(git: &Git, from: &str, to: &str) -> Result<Vec<Change>> {
    let output = git.run(&["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to])?;
    let (mut records, mut all) = (records(&output), Vec::new());
    while let (Some(facts), Some(name)) = (records.next().map(lossy), records.next()) {
        let side = |mode: &str, object: &str| (mode != "000000").then(|| (mode.into(), object.into()));
        if let [old_mode, new_mode, old, new, _] = facts.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..] {
            all.push(Change { path: path(name), old: side(old_mode, old), new: side(new_mode, new) });
        }
    }
    Ok(all)
}
