//! Commands that lose work or reach other people, which no sandbox prevents.

use std::path::Path;

use crate::Scene;
use crate::discard::discards;
use crate::reading::git_config_reads;
use crate::shell::{Part, Word, among, found_by, has_flag, operands, paths};

/// Programs, and the words among their first arguments with which they publish.
const PUBLISHING: &[(&str, &str)] = &[
    ("npm pnpm yarn bun lerna changeset", "publish unpublish deprecate"),
    ("cargo", "publish yank"),
    ("uv poetry hatch flit pdm deno jsr vsce", "publish"),
    ("twine", "upload"),
    ("gem docker podman helm nuget dotnet", "push"),
    ("mvn mvnw gradle gradlew", "deploy publish"),
    ("gh glab", "create merge delete upload close comment edit review"),
    ("terraform tofu kubectl", "apply destroy delete"),
];

/// Why the part is risky, if it is.
pub(crate) fn risk(scene: &Scene, part: &Part) -> Option<&'static str> {
    let args = part.args();
    let removes = |targets: &[Word]| {
        let loses = targets.iter().any(|target| !is_disposable(scene, part, target));
        loses.then_some("removes files that are neither ignored nor temporary")
    };
    let why = match part.name() {
        "sudo" | "doas" | "su" | "pkexec" => Some("runs as another user"),
        "git" => git(scene, part),
        "rm" if has_flag(args, "rR", &["recursive"]) => removes(&operands(args).cloned().collect::<Vec<_>>()),
        "find" if args.iter().any(|arg| arg.best() == "-delete") => removes(&found_by(args)),
        name if name.starts_with("python") && args.first().is_some_and(|flag| flag.text == "-m") => {
            publishes(args.get(1)?.best(), &args[2..])
        }
        name => publishes(name, args),
    };
    why.or_else(|| discards(scene, part))
}

fn publishes(name: &str, args: &[Word]) -> Option<&'static str> {
    let (_, verbs) = PUBLISHING.iter().find(|(programs, _)| among(programs, name))?;
    // In `cargo test publish`, the word is the name of a test.
    let mut own = operands(args)
        .map(Word::best)
        .take(3)
        .take_while(|word| !among("test t add install exec build list view", word));
    let rehearses = args.iter().any(|arg| arg.text == "--dry-run");
    (own.any(|word| among(verbs, word)) && !rehearses).then_some("publishes")
}

fn git(scene: &Scene, part: &Part) -> Option<&'static str> {
    let (command, args) = part.git_args().split_first()?;
    let first = operands(args).next().map_or("", Word::best);
    // After another flag, the first word need not be the key.
    let is_plain =
        |arg: &Word| !arg.best().starts_with('-') || among("--local --global --add --unset --replace-all", arg.best());
    let sets_identity = first.starts_with("user.") && args.iter().all(is_plain);
    let loses = match command.best() {
        _ if command.value.is_none() => return Some("is a git command that is known only when it runs"),
        _ if part.args().iter().any(|arg| arg.text.starts_with("alias.") && arg.text.contains('=')) => {
            return Some("defines a git alias");
        }
        "push" | "send-pack" => return Some("changes a remote repository"),
        "subtree" | "lfs" if first == "push" => return Some("changes a remote repository"),
        "config" if first.starts_with("alias.") && !git_config_reads(args) => return Some("defines a git alias"),
        // The sandbox keeps them from any other repository, and where there is none every command asks.
        _ if scene.own_repository => false,
        "config" if !git_config_reads(args) && !sets_identity => return Some("changes git's settings"),
        "reset" => has_flag(args, "", &["hard"]),
        "clean" => !args.iter().any(|arg| {
            arg.text == "--dry-run"
                || (arg.text.starts_with('-')
                    && arg.text.contains('n')
                    && arg.text.chars().all(|c| "-ndfxXq".contains(c)))
        }),
        "stash" => among("drop clear", first),
        "branch" => has_flag(args, "D", &[]) || (has_flag(args, "d", &["delete"]) && has_flag(args, "f", &["force"])),
        "worktree" => first == "remove" && has_flag(args, "f", &["force"]),
        "reflog" => among("expire delete", first),
        command => among("filter-branch filter-repo", command),
    };
    loses.then_some("can discard work for good")
}

fn is_disposable(scene: &Scene, part: &Part, target: &Word) -> bool {
    let mut places = paths(target.value.as_deref(), &part.dirs).into_iter();
    places.all(|path| path.is_some_and(|path| is_disposable_path(scene, &scene.disk.resolve(&path), target.glob)))
}

fn is_disposable_path(scene: &Scene, path: &Path, glob: bool) -> bool {
    let disk = scene.disk;
    let workspace = disk.resolve(scene.workspace);
    if let Ok(inside) = path.strip_prefix(&workspace) {
        let pattern = globset::Glob::new(&inside.to_string_lossy());
        let takes_git =
            glob && pattern.is_ok_and(|pattern| globset::GlobSet::new([pattern]).is_ok_and(|set| set.is_match(".git")));
        return path != workspace && !inside.starts_with(".git") && !takes_git && disk.is_ignored(&workspace, path);
    }
    // A project, or a home, may itself be in /tmp.
    let text = path.to_string_lossy();
    let stem = text.split(['*', '?', '[']).next().filter(|_| glob);
    let touches = |dir: &Path| {
        path.starts_with(dir)
            || dir.starts_with(path)
            || stem.is_some_and(|stem| dir.to_string_lossy().starts_with(stem))
    };
    let kept =
        [scene.workspace, scene.project, scene.home].into_iter().chain(scene.protected.iter().map(|dir| dir.as_path()));
    disk.is_temporary(path) && !kept.map(|dir| disk.resolve(dir)).any(|dir| touches(&dir))
}
