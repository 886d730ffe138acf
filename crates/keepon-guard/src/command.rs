//! The decision on a command: each part and each redirect is judged, and the strictest verdict holds.

use std::path::{Path, PathBuf};

use keepon_settings::{Mode, RuleKind};

use crate::access::Access;
use crate::files::Files;
use crate::pattern::Wildcard;
use crate::reading::{find_acts, only_reads};
use crate::risk::risk;
use crate::rule::{Rule, Target};
use crate::shell::{self, Dirs, Part, Script, Word, among, has_flag, operands};
use crate::{Scene, Verdict};

/// These take the names of files, and do not show what is in them.
const NEVER_READ: &str = "basename cd dirname du echo find ls printf realpath readlink stat test";
/// Every operand of these is a file that they read, whether or not it is there yet.
const ALWAYS_READ: &str = ". base64 cat head less more nl od source strings tac tail xxd";
const CHANGE_OPERANDS: &str = "chmod chown mkdir mv rm rmdir shred tee touch truncate unlink";
const LONGEST_PATH: usize = 4096;

pub(crate) fn decide(scene: &Scene, command: &str, unsandboxed: bool) -> Verdict {
    let files = Files::new(scene);
    let names_all =
        |rule: &&Rule| rule.names_tool("bash") || (unsandboxed && matches!(rule.target, Target::Unsandboxed));
    let whole = Verdict::of_rules(scene.rules.all().filter(names_all), "this command");
    if scene.mode == Mode::Bypass && !files.shuts_any() && !patterns(scene).any(|(rule, _)| rule.shuts()) {
        return whole;
    }
    let script = shell::parse(command, scene.cwd, scene.home);
    let judge = Judge { scene, files, script: &script, command: command.trim(), unsandboxed };
    whole.and(judge.shut()).and(match scene.mode {
        Mode::Plan => judge.plan(),
        _ if judge.is_allowed_whole() => Verdict::Allow,
        Mode::Bypass => judge.dodges(),
        Mode::Ask | Mode::Auto => judge.dodges().and(judge.needs_approval()),
    })
}

/// The real paths that an admitted command had to ask about: those that it reads, and those that it changes.
pub(crate) fn asked_about(scene: &Scene, files: Files, command: &str) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let script = shell::parse(command, scene.cwd, scene.home);
    let judge = Judge { scene, files, script: &script, command, unsandboxed: false };
    let redirected = |access| {
        let redirects = script.redirects.iter().filter(move |redirect| redirect.access == access);
        redirects.flat_map(|redirect| judge.paths(&redirect.target, &redirect.dirs))
    };
    let changed = || script.parts.iter().flat_map(|part| judge.changed(part));
    let asks = |verdict| matches!(verdict, Verdict::Ask { .. });
    let (mut read, mut edited) = (Vec::new(), Vec::new());
    if judge.files.shuts_any() {
        read.extend(script.parts.iter().flat_map(|part| judge.read(part)).chain(redirected(Access::Read)));
        read.retain(|path| asks(judge.files.shut(Access::Read, path)));
        edited.extend(
            changed().chain(redirected(Access::Edit)).filter(|path| asks(judge.files.shut(Access::Edit, path))),
        );
    }
    let settings = changed().filter(|path| judge.is_own(path)).chain(redirected(Access::Edit));
    edited.extend(settings.filter(|path| asks(judge.files.protect(path))));
    if judge.only_configures_git() {
        edited.extend(scene.protected.iter().filter(|path| path.ends_with("config") && !scene.own_repository).cloned());
    }
    let real = |paths: Vec<PathBuf>| paths.iter().map(|path| scene.disk.resolve(path)).collect();
    (real(read), real(edited))
}

fn patterns<'a>(scene: &Scene<'a>) -> impl Iterator<Item = (&'a Rule, &'a Wildcard)> {
    scene.rules.all().filter_map(|rule| match &rule.target {
        Target::Command(pattern) => Some((rule, pattern)),
        _ => None,
    })
}

struct Judge<'a> {
    scene: &'a Scene<'a>,
    files: Files<'a>,
    script: &'a Script,
    command: &'a str,
    unsandboxed: bool,
}

impl Judge<'_> {
    fn shutting(&self) -> impl Iterator<Item = (&Rule, &Wildcard)> {
        patterns(self.scene).filter(|(rule, _)| rule.shuts())
    }

    fn allowing(&self) -> impl Iterator<Item = (&Rule, &Wildcard)> {
        patterns(self.scene).filter(|(rule, _)| !rule.shuts())
    }

    fn is_allowed_whole(&self) -> bool {
        self.allowing().any(|(_, pattern)| pattern.is_exact() && pattern.matches(self.command))
    }

    /// What deny and ask rules say.
    fn shut(&self) -> Verdict {
        // A rule such as `Bash(curl * | sh)` is about more than one part.
        let line = self.command.split_whitespace().collect::<Vec<_>>().join(" ");
        let spans = |rule: &Rule| rule.text.contains(['|', ';', '&', '>', '<']) || self.script.unknown.is_some();
        let whole = self.shutting().filter(|(rule, pattern)| spans(rule) && pattern.matches_command(&line));
        let parts = self.script.parts.iter().map(|part| {
            let lines = spellings(part);
            let naming = self.shutting().filter(|(_, pattern)| lines.iter().any(|line| pattern.matches_command(line)));
            Verdict::of_rules(naming.map(|(rule, _)| rule), &quote(part)).and(self.shut_arguments(part))
        });
        let redirects = self.script.redirects.iter().flat_map(|redirect| {
            self.paths(&redirect.target, &redirect.dirs).into_iter().map(|path| self.files.shut(redirect.access, &path))
        });
        Verdict::of_rules(whole.map(|(rule, _)| rule), "this command").and(Verdict::all(parts.chain(redirects)))
    }

    fn shut_arguments(&self, part: &Part) -> Verdict {
        if !self.files.shuts_any() {
            return Verdict::Allow;
        }
        let read = self.read(part).into_iter().map(|path| self.files.shut(Access::Read, &path));
        Verdict::all(read.chain(self.changed(part).into_iter().map(|path| self.files.shut(Access::Edit, &path))))
    }

    /// The files that a program seems to be told to read.
    fn read(&self, part: &Part) -> Vec<PathBuf> {
        let mut read = Vec::new();
        for arg in part.args().iter().filter(|_| !among(NEVER_READ, part.name())) {
            read.extend(self.paths(arg, &part.dirs));
            // As in `--file=.env`, `@.env` and `HEAD:.env`.
            let tail = arg.value.as_deref().and_then(|value| value.rsplit_once(['=', '@', ':'])).map(|(_, tail)| tail);
            read.extend(shell::paths(tail.filter(|tail| !tail.is_empty()), &part.dirs).into_iter().flatten());
        }
        // Any other word that looks like a denied file may be a message or a pattern.
        read.retain(|path| among(ALWAYS_READ, part.name()) || self.scene.disk.exists(path));
        read
    }

    /// Git is all that could write to its settings, and it does so only in ways that have been judged.
    fn only_configures_git(&self) -> bool {
        let Script { parts, redirects, unknown, spliced, intricate } = self.script;
        let configures = |part: &Part| {
            let is_plain =
                part.is_system_program() && part.variables.is_empty() && part.words.iter().all(|word| word.literal);
            let is_known = part.args().first().is_some_and(|command| match command.best() {
                "push" => has_flag(part.args(), "u", &["set-upstream"]),
                "config" => !has_flag(part.args(), "e", &["edit"]),
                "remote" => part.args().get(1).is_some_and(|verb| among("add remove rm rename set-url", verb.best())),
                command => command == "branch",
            });
            // In another folder, git could be running the hooks of a repository that a script has made.
            let is_here = part
                .dirs
                .iter()
                .all(|dir| dir.as_ref().is_some_and(|dir| [self.scene.cwd, self.scene.workspace].contains(&&**dir)));
            part.name() == "git" && is_plain && is_known && is_here
        };
        let writes =
            |redirect: &shell::Redirect| redirect.access == Access::Edit && redirect.target.best() != "/dev/null";
        parts.iter().any(configures)
            && parts.iter().all(|part| configures(part) || (part.name() != "git" && only_reads(part)))
            && !(redirects.iter().any(writes) || unknown.is_some() || *spliced || *intricate)
    }

    /// The files that a well-known program is told to change.
    fn changed(&self, part: &Part) -> Vec<PathBuf> {
        let all: Vec<_> = operands(part.args()).collect();
        let changed = match part.name() {
            name if among(CHANGE_OPERANDS, name) => &all[..],
            "cp" | "ln" | "install" => &all[all.len().saturating_sub(1)..],
            "sed" | "perl" if has_flag(part.args(), "i", &["in-place"]) => all.get(1..).unwrap_or_default(),
            _ => &[],
        };
        changed.iter().flat_map(|word| self.paths(word, &part.dirs)).collect()
    }

    /// Those that can be known.
    fn paths(&self, word: &Word, dirs: &Dirs) -> Vec<PathBuf> {
        let Some(value) = word.value.as_deref().filter(|value| value.len() <= LONGEST_PATH) else { return Vec::new() };
        let mut paths: Vec<_> = shell::paths(Some(value), dirs).into_iter().flatten().collect();
        if word.glob {
            paths.extend(dirs.iter().flatten().flat_map(|dir| self.scene.disk.expand(dir, value)));
        }
        paths
    }

    /// Asks if a deny or ask rule might name what the command turns out to run.
    fn dodges(&self) -> Verdict {
        let hidden = self.script.unknown.or(self.script.spliced.then_some("it runs text that holds a variable"));
        let doubt = self.shutting().find_map(|(rule, pattern)| {
            let open = || self.script.parts.iter().any(|part| could_become(part, pattern));
            Some((rule, hidden.or_else(|| open().then_some("its subcommand is known only when it runs"))?))
        });
        doubt.map_or(Verdict::Allow, |(rule, why)| Verdict::Ask {
            why: format!("the command cannot be checked against {}: {why}", rule.text),
            always: Vec::new(),
            by_rule: true,
        })
    }

    fn plan(&self) -> Verdict {
        let Script { parts, redirects, unknown, spliced, intricate } = self.script;
        if let Some(part) = parts.iter().find(|part| !part.transparent && !only_reads(part)) {
            Verdict::planning(&format!("{}, which is not known only to read", quote(part)))
        } else if let Some(redirect) = redirects.iter().find(|redirect| redirect.access == Access::Edit) {
            Verdict::planning(&format!("writing to {}", redirect.target.text))
        } else if self.unsandboxed {
            Verdict::planning("a command outside the sandbox")
        } else if unknown.is_some() || *spliced || *intricate {
            Verdict::planning("a command that is too intricate to check")
        } else {
            Verdict::Allow
        }
    }

    fn needs_approval(&self) -> Verdict {
        let Scene { mode, sandbox_available, rules, .. } = *self.scene;
        let Script { parts, unknown, spliced, intricate, .. } = self.script;
        // Why the sandbox does not answer for it.
        let exposed = match mode {
            Mode::Auto if self.unsandboxed => Some("would run outside the sandbox"),
            Mode::Auto if sandbox_available => None,
            Mode::Auto => Some("needs approval, since this system has no sandbox"),
            _ => Some("needs approval in ask mode"),
        };
        let writes = self.writes(exposed.is_some());
        if rules.of(RuleKind::Allow).any(|rule| rule.names_tool("bash")) {
            return writes;
        }
        if let Some(why) = unknown {
            return self.ask_whole(format!("the command cannot be checked: {why}"));
        }
        let each = Verdict::all(parts.iter().map(|part| self.part(part, exposed))).and(writes);
        let escapes = (mode == Mode::Auto || !self.scene.private.is_empty())
            && self.unsandboxed
            && each == Verdict::Allow
            && !parts.iter().any(|part| self.is_allowed(part));
        match exposed {
            Some(why) if *spliced || *intricate || escapes => self.ask_whole(format!("the command {why}")),
            _ => each,
        }
    }

    fn part(&self, part: &Part, exposed: Option<&str>) -> Verdict {
        if part.transparent || only_reads(part) || self.is_allowed(part) {
            return Verdict::Allow;
        }
        match risk(self.scene, part).or(exposed) {
            None => Verdict::Allow,
            Some(why) if part.words.iter().all(|word| word.literal) => {
                Verdict::ask(format!("{} {why}", quote(part)), exact(&part.line()))
            }
            Some(why) => self.ask_whole(format!("{} {why}", quote(part))),
        }
    }

    /// Redirects count as edits. The sandbox judges them where it can, but settings ask.
    fn writes(&self, exposed: bool) -> Verdict {
        let redirects =
            self.script.redirects.iter().filter(|redirect| redirect.access == Access::Edit).map(|redirect| {
                let paths = self.paths(&redirect.target, &redirect.dirs);
                let value = redirect
                    .target
                    .value
                    .as_deref()
                    .filter(|value| redirect.target.literal && value.len() <= LONGEST_PATH);
                if exposed && shell::paths(value, &redirect.dirs).contains(&None) {
                    return self.ask_whole(format!("it is not known where {} is", redirect.target.text));
                }
                Verdict::all(
                    paths.iter().map(|path| if exposed { self.files.edit(path) } else { self.files.protect(path) }),
                )
            });
        let changed = self.script.parts.iter().flat_map(|part| self.changed(part));
        Verdict::all(redirects.chain(changed.filter(|path| self.is_own(path)).map(|path| self.files.protect(&path))))
    }

    /// A scratch repository's own files are nobody's settings.
    fn is_own(&self, path: &Path) -> bool {
        let Scene { workspace, project, home, disk, .. } = *self.scene;
        [workspace, project, home].iter().any(|dir| disk.resolve(path).starts_with(disk.resolve(dir)))
    }

    fn is_allowed(&self, part: &Part) -> bool {
        let acts = part.name() == "find" && find_acts(part.args());
        let runners = std::iter::successors(part.parent, |index| self.script.parts[*index].parent);
        let lines = |part: &Part| [part.line(), part.plain_line()];
        let (own, outer) =
            (lines(part), runners.flat_map(|index| lines(&self.script.parts[index])).collect::<Vec<_>>());
        self.allowing().any(|(_, pattern)| {
            let matches = |lines: &[String]| lines.iter().any(|line| pattern.matches_command(line));
            // `Bash(sudo apt:*)` covers the `apt` in it, and `Bash(sudo:*)` does not.
            let covers = pattern.is_exact() || among(pattern.head(), part.name());
            (matches(&own) && (!acts || pattern.is_exact())) || (covers && matches(&outer))
        })
    }

    fn ask_whole(&self, why: String) -> Verdict {
        Verdict::ask(why, exact(self.command))
    }
}

/// The forms in which a deny or ask rule may have been written.
fn spellings(part: &Part) -> Vec<String> {
    let name = part.name();
    let line = |args: &[Word], form: fn(&Word) -> &str| {
        [name].into_iter().chain(args.iter().map(form)).collect::<Vec<_>>().join(" ")
    };
    let bare = Part { variables: Vec::new(), ..part.clone() };
    let mut lines = vec![
        part.plain_line(),
        bare.line(),
        bare.plain_line(),
        line(part.args(), |word| &word.text),
        line(part.args(), Word::best),
    ];
    lines.extend((name == "git").then(|| line(part.git_args(), Word::best)));
    lines.dedup();
    lines
}

/// Whether a word that is not known stands where the pattern has a subcommand, as in `git $x` and `git push:*`.
fn could_become(part: &Part, pattern: &Wildcard) -> bool {
    let args = if part.name() == "git" { part.git_args() } else { part.args() };
    let mut wanted = pattern.head().split_whitespace();
    wanted.next() == Some(part.name())
        && args
            .iter()
            .zip(wanted)
            .find(|(arg, wanted)| arg.best() != *wanted)
            .is_some_and(|(arg, wanted)| arg.value.is_none() && wanted.starts_with(|c: char| c.is_ascii_alphabetic()))
}

fn exact(line: &str) -> String {
    format!("Bash({})", line.replace('*', "\\*"))
}

fn quote(part: &Part) -> String {
    format!("`{}`", keepon_text::clip(&part.line(), 120))
}
