//! Makes a task's work one commit on top of another.

use std::path::Path;

use crate::clone::{self, Head, Source};
use crate::command::{Git, lossy, records};
use crate::disk::write;
use crate::error::{At, Error, Result};
use crate::repository::Repository;
use crate::step::{AtTip, Commit, Stack, Stacked, Work};

const SPARSE: [&str; 6] =
    ["-c", "core.sparseCheckout=true", "-c", "core.sparseCheckoutCone=false", "-c", "index.sparse=false"];

pub(crate) fn stack(person: &Repository, step: &Stack) -> Result<AtTip<Stacked>> {
    let (tip, work) = (person.tip()?.commit, &step.work);
    let onto = step.onto.as_ref().unwrap_or(&tip);
    let merged =
        if work.base == onto.id { Ok(work.head.tree.clone()) } else { merge(person, &step.scratch, work, onto)? };
    let answer = match merged {
        Ok(tree) if tree == onto.tree => Stacked::Candidate(onto.clone()),
        Ok(tree) => commit(person, tree, &[onto], &step.message)?,
        Err(files) => Stacked::Conflict { tasks: tasks_that_changed(person, &files, &work.base, &onto.id)?, files },
    };
    Ok(AtTip { tip, answer })
}

/// Gives the tree, or the files in conflict. `git merge-tree` would be simpler, but takes a base only from git 2.40.
pub(crate) fn merge(
    person: &Repository,
    scratch: &Path,
    work: &Work,
    onto: &Commit,
) -> Result<std::result::Result<String, Vec<String>>> {
    let folder = tempfile::Builder::new().prefix("stack-").tempdir_in(scratch).at(scratch)?;
    let (dot_git, head) = (folder.path().join(".git"), Head { branch: None, commit: &onto.id });
    clone::make(&dot_git, &Source::project(person), b"", head, &[])?;
    // Nothing is checked out but the files that both sides have changed.
    write(&dot_git.join("info/sparse-checkout"), "!/*\n")?;
    let git = Git::in_clone(folder.path()).with("GIT_OBJECT_DIRECTORY", person.git_dir.join("objects"));
    git.run(&[&SPARSE[..], &["read-tree", &onto.id]].concat())?;
    if git.ask(&[&SPARSE[..], &["merge-recursive", &work.base, "--", &onto.id, &work.head.id]].concat())?.is_some() {
        return git.text(&[&SPARSE[..], &["write-tree", "--missing-ok"]].concat()).map(Ok);
    }
    let unmerged = git.run(&["ls-files", "-uz"])?;
    let mut files: Vec<_> =
        records(&unmerged).filter_map(|entry| Some(lossy(entry).split_once('\t')?.1.to_owned())).collect();
    files.dedup();
    Ok(Err(files))
}

pub(crate) fn commit(person: &Repository, tree: String, parents: &[&Commit], message: &str) -> Result<Stacked> {
    let signs = person.repo.settings.signs;
    let mut args = vec!["commit-tree", if signs { "--gpg-sign" } else { "--no-gpg-sign" }, &tree];
    args.extend(parents.iter().flat_map(|parent| ["-p", &parent.id]));
    // In the project folder, where a setting that depends on the folder or the branch holds.
    let git = Git::at(person.folder());
    // Trying costs less than asking first whether the person has an identity.
    let made =
        git.feed(&args, message.as_bytes(), None).or_else(|error| match git.run(&["var", "GIT_COMMITTER_IDENT"]) {
            Ok(_) => Err(error),
            Err(_) => git.as_keepon().feed(&args, message.as_bytes(), None),
        });
    match made {
        Ok(id) => Ok(Stacked::Candidate(Commit { id: lossy(id.trim_ascii()), tree })),
        Err(Error::Git { message, .. }) if signs && person.git.has(&parents[0].id)? && person.git.has(&tree)? => {
            Ok(Stacked::Stuck { why: format!("its commit cannot be signed: {message}") })
        }
        Err(error) => Err(error),
    }
}

fn tasks_that_changed(person: &Repository, files: &[String], base: &str, onto: &str) -> Result<Vec<String>> {
    let (range, format) = (format!("{base}..{onto}"), "--format=%(trailers:key=Task,valueonly)");
    let mut args =
        vec!["--literal-pathspecs", "log", "--no-show-signature", "--no-follow", "-20", format, &range, "--"];
    args.extend(files.iter().take(200).map(String::as_str));
    Ok(person.git.text(&args)?.split_whitespace().map(String::from).collect())
}
