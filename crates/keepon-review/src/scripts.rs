//! The files that decide what a command does: its scripts, and the settings of its test runner.

use crate::change::{Change, Sign, file_name};

/// Programs that run the file which they are given, or pass their words on to one that does.
const RUNNERS: [&str; 18] = [
    "sh", "bash", "zsh", "dash", "source", ".", "python", "python3", "node", "ruby", "perl", "php", "tsx", "env",
    "exec", "uv", "poetry", "run",
];

/// A word of the check; the start of a file's name; and what a changed line must hold, if not every line counts.
const RUNNER_SETTINGS: [(&str, &str, &[&str]); 19] = [
    ("make", "Makefile", &[]),
    ("just", "justfile", &[]),
    ("tox", "tox.ini", &[]),
    ("nox", "noxfile.py", &[]),
    ("pytest", "pytest.ini", &[]),
    ("pytest", "conftest.py", &["collect", "pytest_runtest", "pytest_sessionfinish", "skip", "xfail"]),
    ("pytest", "pyproject.toml", PYTEST),
    ("pytest", "setup.cfg", PYTEST),
    ("pytest", "tox.ini", PYTEST),
    ("", "package.json", &["\"test\":", "\"test:", "\"pretest\":", "\"posttest\":", "testPathIgnorePatterns"]),
    ("", "jest.config.", &[]),
    ("", "vitest.config.", &[]),
    ("", ".mocharc", &[]),
    ("cargo", "Cargo.toml", &["test = false", "autotests", "harness", "default-members"]),
    ("nextest", "nextest.toml", &[]),
    ("mvn", "pom.xml", &["skipTests", "testFailureIgnore", "<exclude>", "maven.test"]),
    ("gradle", "build.gradle", &["ignoreFailures", "exclude", "enabled"]),
    ("gradlew", "build.gradle", &["ignoreFailures", "exclude", "enabled"]),
    ("mvnw", "pom.xml", &["skipTests", "testFailureIgnore", "<exclude>", "maven.test"]),
];
const PYTEST: &[&str] = &["addopts", "testpaths", "norecursedirs", "python_files", "python_functions"];

/// The paths that these commands run, from the project's top.
pub(crate) fn scripts(commands: &[String]) -> Vec<String> {
    let script = |part: &str| {
        let mut words = part.split_whitespace().map(|word| word.replace(['"', '\'', '{', '}'], ""));
        let is_before_it = |word: &str| {
            RUNNERS.contains(&file_name(word))
                || word.starts_with('-')
                || word.contains('=')
                || ["do", "then"].contains(&word)
        };
        let word = words.find(|word| !is_before_it(word))?;
        Some(word.trim_start_matches("$CLAUDE_PROJECT_DIR/").trim_start_matches("./").to_owned())
    };
    commands.iter().flat_map(|command| command.split([';', '&', '|', '\n', '(', ')'])).filter_map(script).collect()
}

/// A new script is the task's own work, but a new file of settings changes how the old tests run.
pub(crate) fn changes_the_check(change: &Change, checks: &[String], scripts: &[String]) -> bool {
    let uses = |runner: &str| {
        let mut words = checks.iter().flat_map(|check| check.split(|c: char| !c.is_alphanumeric()));
        words.any(|word| runner.is_empty() || word == runner)
    };
    let is_setting = |&(runner, name, marks): &(&str, &str, &[&str])| {
        let mut changed = change.lines.iter().filter(|line| line.sign != Sign::Kept);
        let is_new_package = change.old_path.is_none() && ["package.json", "Cargo.toml"].contains(&name);
        change.paths().any(|path| file_name(path).starts_with(name))
            && uses(runner)
            && !is_new_package
            && (marks.is_empty() || changed.any(|line| marks.iter().any(|mark| line.text.contains(mark))))
    };
    change.old_path.as_ref().is_some_and(|path| scripts.contains(path)) || RUNNER_SETTINGS.iter().any(is_setting)
}
