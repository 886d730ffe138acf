//! Programs that run other commands.

use super::arguments::after_flags;
use super::{Part, Word, among, has_flag};

/// What a wrapper runs.
pub(super) enum Inner {
    /// `moved` is set if it runs in another folder.
    Command {
        words: Vec<Word>,
        moved: bool,
    },
    Script(Word),
    /// A shell that reads its commands from standard input.
    Input,
}

/// Names, the flags that take a value, and the number of operands before the command.
const WRAPPERS: &[(&str, &[&str], usize)] = &[
    ("timeout", &["-s", "-k", "--signal", "--kill-after"], 1),
    ("nice", &["-n", "--adjustment"], 0),
    ("ionice", &["-c", "-n"], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("time", &["-f", "-o", "--format", "--output"], 0),
    ("exec", &["-a"], 0),
    ("env", &["-u", "-C", "--unset", "--chdir"], 0),
    ("sudo doas", &["-u", "-g", "-C", "-D", "-h", "-p", "-R", "-T", "--user", "--group", "--chdir"], 0),
    ("xargs", &["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s", "--max-args", "--max-procs", "--delimiter"], 0),
    ("flock", &["-w", "-E", "--timeout"], 1),
    ("taskset chrt", &[], 1),
    ("nohup setsid command builtin noglob busybox npx bunx", &[], 0),
    // After `time` or `coproc`, the grammar takes these keywords for programs.
    ("coproc { ! if then elif else while until do", &[], 0),
];
const TRANSPARENT: &str = "timeout nice stdbuf time nohup command builtin noglob env xargs bash sh";
const SHELLS: &str = "bash sh dash zsh ksh ash";

pub(super) fn is_transparent(part: &Part) -> bool {
    let flags = || &part.args()[..part.args().iter().take_while(|arg| arg.text.starts_with('-')).count()];
    let does_more = match part.name() {
        "time" | "env" | "xargs" => !flags().is_empty(),
        "bash" | "sh" => flags().iter().any(|flag| !among("-c -e -ec", &flag.text)),
        _ => false,
    };
    among(TRANSPARENT, part.name()) && part.is_system_program() && !does_more
}

pub(super) fn inner(part: &Part) -> Vec<Inner> {
    let (name, args) = (part.name(), part.args());
    match name {
        _ if among(SHELLS, name) => shell(args).into_iter().collect(),
        "eval" => vec![Inner::Script(joined(after_flags(args, &[])))],
        "watch" => vec![Inner::Script(joined(after_flags(args, &["-n", "--interval"])))],
        "trap" => after_flags(args, &[]).iter().take(1).cloned().map(Inner::Script).collect(),
        "find" => find(args),
        "command" if args.first().is_some_and(|flag| among("-v -V", &flag.text)) => vec![],
        _ => wrapped(name, args).into_iter().collect(),
    }
}

fn wrapped(name: &str, args: &[Word]) -> Option<Inner> {
    let (_, valued, operands) = WRAPPERS.iter().find(|(names, ..)| among(names, name))?;
    let mut words = after_flags(args, valued).get(*operands..)?.to_vec();
    let flags = &args[..args.len() - words.len()];
    match name {
        "env" if has_flag(flags, "S", &["split-string"]) => {
            // The string may be attached to its flag, so it is not known where the command begins.
            return Some(Inner::Script(Word::unknown("$SPLIT")));
        }
        "flock" if words.first()?.text == "-c" => return words.get(1).cloned().map(Inner::Script),
        "xargs" if !words.is_empty() => {
            let marker = flags.iter().skip_while(|flag| flag.text != "-I").nth(1).map(|marker| marker.text.as_str());
            let marker = marker.or(flags.iter().find_map(|flag| flag.text.strip_prefix("-I"))).unwrap_or("{}");
            words
                .iter_mut()
                .filter(|word| word.text.contains(marker))
                .for_each(|word| *word = Word::unknown(&word.text));
            words.push(Word::unknown("$INPUT"));
        }
        _ => {}
    }
    let moved = among("env sudo", name) && has_flag(flags, "CDi", &["chdir"]);
    (!words.is_empty()).then_some(Inner::Command { words, moved })
}

fn shell(args: &[Word]) -> Option<Inner> {
    let mut rest = args;
    while let [flag, after @ ..] = rest
        && flag.best().starts_with(['-', '+'])
    {
        let valued = among("--rcfile --init-file", flag.best())
            || (!flag.text.starts_with("--") && flag.text.ends_with(['o', 'O']));
        rest = after.get(usize::from(valued)..).unwrap_or_default();
    }
    let flags = &args[..args.len() - rest.len()];
    match rest.first() {
        Some(script) if has_flag(flags, "c", &[]) => Some(Inner::Script(script.clone())),
        _ if has_flag(flags, "n", &["version", "help"]) => None,
        Some(file) if !has_flag(flags, "s", &[]) && file.text != "/dev/stdin" && !file.source.starts_with("<(") => None,
        _ => Some(Inner::Input),
    }
}

fn joined(words: &[Word]) -> Word {
    let text = words.iter().map(Word::best).collect::<Vec<_>>().join(" ");
    if words.iter().all(|word| word.value.is_some()) { Word::plain(&text) } else { Word::unknown(&text) }
}

fn find(args: &[Word]) -> Vec<Inner> {
    let found = found_by(args);
    let fill = |word: &Word| match found.as_slice() {
        [found] if word.text == "{}" => Word { value: found.value.clone(), glob: found.glob, ..Word::unknown("{}") },
        _ if word.text.contains("{}") => Word::unknown(&word.text),
        _ => word.clone(),
    };
    let mut inner = Vec::new();
    let mut rest = args.iter();
    while let Some(action) = rest.find(|arg| among("-exec -execdir -ok -okdir", arg.best())) {
        let words = rest.by_ref().take_while(|arg| !among("; +", arg.best())).map(fill).collect();
        inner.push(Inner::Command { words, moved: action.text.ends_with("dir") });
    }
    inner
}

/// Paths that stand for what `find` finds: each starting point, narrowed by the name if all it finds has one.
pub(crate) fn found_by(args: &[Word]) -> Vec<Word> {
    let mut starts: Vec<_> = args.iter().take_while(|arg| !arg.best().starts_with(['-', '(', '!'])).cloned().collect();
    if starts.is_empty() {
        // Flags such as `-L` may come before the starting points.
        let flagged =
            args.first().is_some_and(|first| among("-H -L -P -D", &first.text) || first.text.starts_with("-O"));
        starts.push(if flagged { Word::unknown("{}") } else { Word::plain(".") });
    }
    let narrows = !args.iter().any(|arg| among("-o -or -not ! ,", arg.best()));
    let tests = args.iter().take_while(|arg| !among("-delete -exec -execdir -ok -okdir", arg.best()));
    let name = tests.skip_while(|arg| arg.text != "-name").nth(1).filter(|name| narrows && name.literal);
    let name = name.map_or("*", |name| &name.text);
    let narrow = |start: Word| Word {
        value: start.value.clone().map(|dir| format!("{dir}/{name}")),
        glob: name.contains(['*', '?', '[']),
        ..start
    };
    starts.into_iter().map(narrow).collect()
}
