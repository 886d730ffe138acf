//! The git folder of a checkout of keepon's: a repository of its own, which borrows the objects of the person's.
//!
//! It is made anew for each task and each check, so that no stash, branch or setting outlives them. Writing its few
//! files takes a tenth of the time that `git clone --shared` and `git config` would.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::command::{Git, full_ref};
use crate::disk::{copy, delete, entries, files_below, is_real_folder, write};
use crate::error::{At, Result};
use crate::project::{ROOT_HINT, follow, own_git_dir};
use crate::repository::Repository;

/// What of the shared git folder is part of a project's set-up.
const CARRIED_OVER: [&str; 6] = ["info/attributes", "info/grafts", "shallow", "git-crypt", "crypt", "hooks"];

/// They follow the person's settings, and so win.
const OWN_SETTINGS: &str = "\
[core]\n\tbare = false\n\tfsmonitor = \n\tsplitIndex = false\n\tlogAllRefUpdates = true
[commit]\n\tgpgSign = false
[tag]\n\tgpgSign = false
[gc]\n\tauto = 0
[maintenance]\n\tauto = false
[lfs]\n\tstorage = lfs
";

/// A checkout of the person's that clones are made of: the project folder, or a submodule in it.
pub(crate) struct Source {
    pub folder: PathBuf,
    pub shared: PathBuf,
    own: PathBuf,
    settings: Vec<PathBuf>,
}

impl Source {
    pub fn project(person: &Repository) -> Self {
        let own = own_git_dir(person.folder()).unwrap_or_else(|| person.git_dir.into());
        Self {
            folder: person.folder().into(),
            shared: person.git_dir.into(),
            own,
            settings: person.repo.settings.files.clone(),
        }
    }

    /// `None` if the person has not checked it out.
    pub fn submodule(&self, name: &Path) -> Option<Self> {
        let folder = self.folder.join(name);
        let own = own_git_dir(&folder)?;
        let shared = follow(&own.join("commondir"), "").unwrap_or_else(|| own.clone());
        Some(Self { settings: vec![shared.join("config")], folder, shared, own })
    }

    /// Its branches and tags, as a clone's `packed-refs`.
    pub fn refs(&self) -> Result<Vec<u8>> {
        let kinds = ["refs/heads", "refs/remotes", "refs/tags", "refs/replace"];
        let all = Git::in_git_dir(&self.shared)
            .run(&[&["for-each-ref", "--format=%(objectname) %(refname)"], &kinds[..]].concat())?;
        let is_a_tasks = |line: &[u8]| {
            let name = line.splitn(2, |&byte| byte == b' ').nth(1).unwrap_or_default();
            name.starts_with(b"refs/heads/keepon/") || name.starts_with(b"refs/heads/keepon-aside/")
        };
        Ok(all.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_a_tasks(line)).flatten().copied().collect())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    /// `None` detaches it.
    pub branch: Option<&'a str>,
    pub commit: &'a str,
}

/// Makes the git folder `dot_git`. Of an old one only the index stays, so that git rewrites no file that is right.
pub(crate) fn make(dot_git: &Path, source: &Source, refs: &[u8], head: Head, provided: &[PathBuf]) -> Result<()> {
    if !is_real_folder(dot_git) {
        delete(dot_git)?;
    }
    delete(&dot_git.join("HEAD"))?;
    entries(dot_git).filter(|entry| !entry.ends_with("index")).try_for_each(|entry| delete(&entry))?;
    let line = |path: &Path| [path.as_os_str().as_bytes(), b"\n"].concat();
    write(&dot_git.join("objects/info/alternates"), line(&source.shared.join("objects")))?;
    write(&dot_git.join(ROOT_HINT), line(&source.folder))?;
    write(&dot_git.join("config"), config(source, head.commit))?;
    write(&dot_git.join("packed-refs"), refs)?;
    for folder in ["refs/heads", "objects/pack"] {
        fs::create_dir_all(dot_git.join(folder)).at(dot_git)?;
    }
    let shared =
        CARRIED_OVER.iter().flat_map(|top| files_below(&source.shared, top)).map(|name| (&source.shared, name));
    for (from, name) in shared.chain([(&source.own, "info/sparse-checkout".into())]) {
        if name.extension().is_none_or(|kind| kind != "sample") {
            copy(&from.join(&name), &dot_git.join(&name), &source.folder)?;
        }
    }
    exclude(dot_git, source, provided)?;
    // Last, since it is what makes the folder a repository.
    let Some(branch) = head.branch.map(full_ref) else {
        return write(&dot_git.join("HEAD"), format!("{}\n", head.commit));
    };
    write(&dot_git.join(&branch), format!("{}\n", head.commit))?;
    write(&dot_git.join("HEAD"), format!("ref: {branch}\n"))
}

pub(crate) fn is_made(dir: &Path) -> bool {
    is_real_folder(&dir.join(".git")) && dir.join(".git/HEAD").exists()
}

/// git takes a repository's format and work tree only from this file itself, never from one that it includes.
fn config(source: &Source, commit: &str) -> Vec<u8> {
    let format = match commit.len() {
        64 => "1\n[extensions]\n\tobjectFormat = sha256",
        _ => "0",
    };
    let mut text = format!("[core]\n\trepositoryFormatVersion = {format}\n[include]\n").into_bytes();
    for file in &source.settings {
        let escaped = file.as_os_str().as_bytes().iter().flat_map(|byte| match byte {
            b'\n' => b"\\n".to_vec(),
            b'"' | b'\\' => vec![b'\\', *byte],
            _ => vec![*byte],
        });
        text.extend(b"\tpath = \"".iter().copied().chain(escaped).chain(*b"\"\n"));
    }
    [text, OWN_SETTINGS.into()].concat()
}

/// Has git ignore what the person's does, and what the checkout was given.
pub(crate) fn exclude(dot_git: &Path, source: &Source, provided: &[PathBuf]) -> Result<()> {
    let mut text = fs::read(source.shared.join("info/exclude")).unwrap_or_default();
    text.extend(provided.iter().flat_map(|path| format!("\n{}", pattern(path)).into_bytes()));
    write(&dot_git.join("info/exclude"), [text, b"\n".into()].concat())
}

/// The `.gitignore` pattern for just this path.
pub(crate) fn pattern(path: &Path) -> String {
    let escape = |letter| match letter {
        '\n' | '\r' => "?".into(),
        '\\' | '*' | '?' | '[' | ' ' => format!("\\{letter}"),
        _ => String::from(letter),
    };
    format!("/{}", path.to_string_lossy().chars().map(escape).collect::<String>())
}
