//! The few facts about files that a decision needs.

use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

/// As in Linux, which refuses a path that needs more.
const MAX_LINKS: u32 = 40;
const MAX_MATCHES: usize = 10_000;

/// All paths are absolute.
pub trait Disk {
    /// Where the path leads. It need not exist, and its links may dangle.
    fn resolve(&self, path: &Path) -> PathBuf;
    /// Whether git ignores the path, which is inside `workspace`, and tracks nothing under it.
    fn is_ignored(&self, workspace: &Path, path: &Path) -> bool;
    /// Whether a resolved path is inside a folder for temporary files.
    fn is_temporary(&self, path: &Path) -> bool;
    fn exists(&self, path: &Path) -> bool;
    /// The files that a shell pattern names, from `dir`.
    fn expand(&self, dir: &Path, pattern: &str) -> Vec<PathBuf>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RealDisk;

impl Disk for RealDisk {
    fn resolve(&self, path: &Path) -> PathBuf {
        let mut resolved = PathBuf::new();
        follow(&mut resolved, path, &mut { MAX_LINKS });
        resolved
    }

    fn is_ignored(&self, workspace: &Path, path: &Path) -> bool {
        // A pattern such as `target/` matches a folder that is not there only through a name inside it. A trailing
        // slash would not do: to git, a blank line with CRLF matches every path that has one.
        git_ignores(workspace, path) || (!self.exists(path) && git_ignores(workspace, &path.join("keepon-probe")))
    }

    fn is_temporary(&self, path: &Path) -> bool {
        let roots = [self.resolve(Path::new("/tmp")), self.resolve(&std::env::temp_dir())];
        roots.iter().any(|root| root.parent().is_some() && path.starts_with(root) && path != root)
    }

    fn exists(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok()
    }

    fn expand(&self, dir: &Path, pattern: &str) -> Vec<PathBuf> {
        // To bash, `**` is `*`, and `*` passes over a leading dot.
        let mut pattern = pattern.to_owned();
        while pattern.contains("**") {
            pattern = pattern.replace("**", "*");
        }
        let last_is_wild = pattern.rsplit('/').next().is_some_and(|last| last.starts_with(['*', '?', '[']));
        let hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let whole = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(&pattern);
        let found = glob::glob(&whole.to_string_lossy()).into_iter().flatten().flatten();
        found.take(MAX_MATCHES).filter(|path| !last_is_wild || !hidden(path)).collect()
    }
}

fn git_ignores(workspace: &Path, path: &Path) -> bool {
    let kept = ["PATH", "HOME", "XDG_CONFIG_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
    let mut git = Command::new("git");
    // This runs outside the sandbox, so the repository must not get to name a program.
    git.args(["-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--"]).arg(path).current_dir(workspace);
    git.env_clear().envs(kept.into_iter().flatten());
    git.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|end| end.success())
}

fn follow(resolved: &mut PathBuf, path: &Path, links_left: &mut u32) {
    for component in path.components() {
        step(resolved, component);
        if let (Component::Normal(_), 1..) = (component, *links_left)
            && let Ok(target) = resolved.read_link()
        {
            *links_left -= 1;
            resolved.pop();
            follow(resolved, &target, links_left);
        }
    }
}

fn step(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => drop(path.pop()),
        other => path.push(other),
    }
}

/// Takes out `.` and `..`, with no look at the disk.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    path.components().for_each(|component| step(&mut tidied, component));
    tidied
}
