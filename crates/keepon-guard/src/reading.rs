//! Commands that are known only to read.

use crate::shell::{Part, Word, among, has_flag, operands};

/// No argument makes these write or run anything.
const ALWAYS: &str = ": basename cat cd cksum cmp column comm cut df diff dirname du echo egrep exit false fgrep fold \
    grep head hexdump id jq ls md5sum nl nproc od paste pwd readlink realpath rev seq sha1sum sha256sum sleep stat \
    tac tail tr true type uname wc which whoami";
const GIT_ALWAYS: &str = "blame cat-file check-ignore count-objects describe diff diff-tree for-each-ref grep log \
    ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status version";
const GIT_LISTING: &str = "-a -r -v -vv --all --remotes --verbose --show-current --no-color";
const FIND_ACTIONS: &str = "-delete -exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf";

pub(crate) fn only_reads(part: &Part) -> bool {
    if !part.variables.is_empty() || !part.is_system_program() {
        return false;
    }
    let (name, args) = (part.name(), part.args());
    // An expansion could turn into any flag, and so could a wildcard at the start of a word.
    let fixed = args.iter().all(|arg| arg.literal && !(arg.glob && arg.text.starts_with(['*', '?', '[', '-'])));
    let first = args.first().map_or("", |first| &first.text);
    match name {
        _ if among(ALWAYS, name) => true,
        "printf" => args.first().is_some_and(|format| format.literal && !format.glob) && !first.starts_with('-'),
        _ if !fixed => false,
        "test" => !has_flag(args, "v", &[]),
        "command" => among("-v -V", first),
        "find" => !find_acts(args),
        "sort" => !has_flag(args, "oT", &["output", "compress-program", "temporary-directory"]),
        "uniq" => operands(args).count() <= 1 && !args.iter().any(|arg| arg.glob),
        "rg" => !has_flag(args, "", &["pre", "hostname-bin"]),
        "tree" => !has_flag(args, "oR", &[]),
        "file" => !has_flag(args, "C", &["compile"]),
        "date" => args.iter().all(|arg| arg.text.starts_with('+') || among("-u -I -R", &arg.text)),
        "sed" => sed_only_prints(args),
        "git" => git_only_reads(part),
        _ => false,
    }
}

pub(crate) fn find_acts(args: &[Word]) -> bool {
    args.iter().any(|arg| among(FIND_ACTIONS, arg.best()))
}

/// Scripts can write and run commands, so only ranges of lines and one plain substitution pass.
fn sed_only_prints(args: &[Word]) -> bool {
    let mut flags = args.iter().filter(|arg| arg.text.starts_with('-'));
    let prints = |script: &str| match script.split('/').collect::<Vec<_>>().as_slice() {
        [lines] => lines.chars().all(|c| c.is_ascii_digit() || ",;$pqd ".contains(c)),
        _ if script.contains(['\\', '[', '\n']) => false,
        ["s", _, _, "" | "g" | "p"] | ["", _, "p" | "d"] | ["", _, ",", _, "p"] => true,
        _ => false,
    };
    flags.all(|flag| among("-n -E -r", &flag.text)) && operands(args).next().is_some_and(|script| prints(&script.text))
}

fn git_only_reads(part: &Part) -> bool {
    let Some((command, args)) = part.git_args().split_first() else { return false };
    let mut globals = part.args().iter().take(part.args().len() - part.git_args().len());
    while let Some(flag) = globals.next() {
        match flag.text.as_str() {
            "-C" => drop(globals.next()),
            "--no-pager" | "-P" | "--no-optional-locks" => {}
            _ => return false,
        }
    }
    let first = args.first().map_or("", |first| &first.text);
    let lists = |arg: &Word| {
        among(GIT_LISTING, &arg.text) || arg.text.starts_with("--sort=") || arg.text.starts_with("--format=")
    };
    let reads = match command.text.as_str() {
        "branch" | "tag" => match args {
            [list, rest @ ..] if among("-l --list --contains --merged --no-merged", &list.text) => {
                rest.iter().all(|arg| lists(arg) || !arg.text.starts_with('-'))
            }
            _ => args.iter().all(lists),
        },
        "remote" => args.iter().all(lists) || first == "get-url",
        "stash" => among("list show", first),
        "worktree" => first == "list",
        "reflog" => first.is_empty() || first == "show",
        "config" => git_config_reads(args),
        command => among(GIT_ALWAYS, command),
    };
    reads && !has_flag(args, "O", &["output", "ext-diff", "open-files-in-pager", "help"])
}

pub(crate) fn git_config_reads(args: &[Word]) -> bool {
    let mut rest = args.iter().skip_while(|arg| among("--global --local --system --show-origin", &arg.text));
    rest.next().is_some_and(|first| {
        among("get list -l --list --get --get-all --get-regexp", &first.text)
            || (first.text.contains('.') && !first.text.starts_with('-') && first.literal && rest.next().is_none())
    })
}
