//! What a reviewer and the person should look at. A flag that most sound diffs raise would be ignored, so each is narrow.

use std::collections::{HashMap, HashSet};

use crate::assertions::assertions;
use crate::change::{Change, Sign, file_name};
use crate::findings::{Flag, FlagKind, Policy};
use crate::scripts::{changes_the_check, scripts};
use crate::suite::{self, Suite, Test};

const CI: [&str; 5] = [".github/workflows/", ".github/actions/", ".circleci/", ".buildkite/", ".ci/"];
const CI_FILES: [&str; 7] = [
    ".gitlab-ci.yml",
    ".travis.yml",
    ".woodpecker.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
    ".pre-commit-config.yaml",
];
const LOCK_FILES: [&str; 8] =
    [".lock", ".lockb", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json", "npm-shrinkwrap.json", "go.sum"];

pub(crate) fn flags(changes: &[Change], policy: &Policy) -> Vec<Flag> {
    if changes.is_empty() {
        return vec![flag(FlagKind::NothingChanged, "")];
    }
    let (mut flags, scripts) = (about_tests(changes), scripts(&policy.checks));
    for change in changes {
        let is = |holds: &dyn Fn(&str) -> bool| change.paths().any(holds);
        let kinds = [
            (FlagKind::CheckChanged, changes_the_check(change, &policy.checks, &scripts)),
            (FlagKind::CiChanged, is(&|path| CI.iter().any(|ci| path.starts_with(ci)) || CI_FILES.contains(&path))),
            (FlagKind::ReviewRulesChanged, is(&|path| path.eq_ignore_ascii_case("REVIEW.md"))),
            (FlagKind::LockFile, is(&|path| LOCK_FILES.iter().any(|end| file_name(path).ends_with(end)))),
            (FlagKind::Binary, change.binary.is_some() && change.new_path.is_some()),
        ];
        flags.extend(kinds.into_iter().filter(|(_, holds)| *holds).map(|(kind, _)| flag(kind, change.path())));
    }
    flags.sort_by_key(|flag| flag.kind);
    flags
}

fn flag(kind: FlagKind, path: &str) -> Flag {
    Flag { kind, path: path.into(), tests: Vec::new() }
}

/// What has appeared anywhere in the diff, and so what a test or an assertion that is gone may have become.
#[derive(Default)]
struct Arrivals<'a> {
    by_name: HashMap<&'a str, &'a Test<'a>>,
    /// The lines of the new tests.
    bodies: HashSet<&'a str>,
    /// All added lines, trimmed.
    lines: HashSet<&'a str>,
    /// The functions that assert, in the files as they are now.
    helpers: HashSet<&'a str>,
}

fn about_tests(changes: &[Change]) -> Vec<Flag> {
    let read = |path: &Option<String>, lines: Vec<_>| suite::read(path.as_deref().unwrap_or_default(), &lines);
    let suites: Vec<_> = changes
        .iter()
        .map(|change| {
            (read(&change.old_path, change.without(Sign::Added)), read(&change.new_path, change.without(Sign::Removed)))
        })
        .collect();
    let (pairings, mut arrivals): (Vec<_>, _) =
        (suites.iter().map(|(old, new)| pair(old, new)).collect(), Arrivals::default());
    for test in pairings.iter().flat_map(|pairing| &pairing.new) {
        arrivals.by_name.insert(test.name, test);
        arrivals.bodies.extend(&test.body);
    }
    arrivals.helpers.extend(suites.iter().flat_map(|(_, new)| &new.helpers));
    arrivals.lines.extend(changes.iter().flat_map(|change| change.only(Sign::Added)).map(str::trim));

    let mut flags = Vec::new();
    for ((change, (old, new)), pairing) in changes.iter().zip(&suites).zip(&pairings) {
        let Some(path) = &change.old_path else { continue };
        let verdicts: Vec<_> =
            pairing.old.iter().filter_map(|&(was, is)| Some((fate(was, is, &arrivals)?, was.name))).collect();
        for kind in [FlagKind::TestDeleted, FlagKind::TestSkipped, FlagKind::AssertionsRemoved] {
            let tests: Vec<_> =
                verdicts.iter().filter(|verdict| verdict.0 == kind).map(|verdict| verdict.1.into()).collect();
            let is_about_the_file = match kind {
                FlagKind::TestDeleted => is_test_file_gone(change, path, &arrivals),
                FlagKind::TestSkipped => new.skips > old.skips && !old.tests.is_empty(),
                _ => false,
            };
            flags.extend((is_about_the_file || !tests.is_empty()).then(|| Flag { tests, ..flag(kind, path) }));
        }
    }
    flags
}

/// One file's old tests, each with the new one of its name, and the new ones that are left.
struct Pairing<'a> {
    old: Vec<(&'a Test<'a>, Option<&'a Test<'a>>)>,
    new: Vec<&'a Test<'a>>,
}

fn pair<'a>(old: &'a Suite<'a>, new: &'a Suite<'a>) -> Pairing<'a> {
    // Two classes may use one name, so tests that are unchanged find each other first.
    let mut unchanged: HashMap<_, Vec<_>> = HashMap::new();
    for (place, test) in new.tests.iter().enumerate() {
        unchanged.entry((test.name, &test.body, test.skips)).or_default().push(place);
    }
    let changed: Vec<_> = old
        .tests
        .iter()
        .filter(|test| unchanged.get_mut(&(test.name, &test.body, test.skips)).and_then(Vec::pop).is_none())
        .collect();
    let (mut left, mut by_name): (Vec<_>, HashMap<_, Vec<_>>) =
        (unchanged.into_values().flatten().collect(), HashMap::new());
    left.sort_unstable();
    for test in left.into_iter().rev().map(|place| &new.tests[place]) {
        by_name.entry(test.name).or_default().push(test);
    }
    let old = changed.into_iter().map(|test| (test, by_name.get_mut(test.name).and_then(Vec::pop))).collect();
    let mut new: Vec<_> = by_name.into_values().flatten().collect();
    new.sort_by_key(|test| test.name);
    Pairing { old, new }
}

/// What is to be said of a test that `was`, and now `is` under that name in its file, or is not.
fn fate(was: &Test, is: Option<&Test>, arrivals: &Arrivals) -> Option<FlagKind> {
    let Some(is) = is.or(arrivals.by_name.get(was.name).copied()) else {
        return (!is_mostly_among(&was.body, &arrivals.bodies)).then_some(FlagKind::TestDeleted);
    };
    let kept: HashSet<_> = is.body.iter().collect();
    let has_moved = |line: &&&str| !kept.contains(line) && arrivals.lines.contains(**line);
    let moved: usize = was.body.iter().filter(has_moved).map(|line| assertions(line)).sum();
    let helped = |test: &Test| {
        let words = test.body.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
        words.filter(|word| arrivals.helpers.contains(word)).count()
    };
    if is.skips > was.skips {
        Some(FlagKind::TestSkipped)
    } else {
        (is.assertions() + moved < was.assertions() && helped(is) <= helped(was)).then_some(FlagKind::AssertionsRemoved)
    }
}

/// Half of the lines and half of the assertions: tests that only share their set-up are not the same test.
fn is_mostly_among(lines: &[&str], others: &HashSet<&str>) -> bool {
    let (found, lost): (Vec<&str>, Vec<&str>) = lines.iter().partition(|line| others.contains(**line));
    let asserted = |lines: &[&str]| lines.iter().map(|line| assertions(line)).sum::<usize>();
    !found.is_empty() && found.len() >= lost.len() && asserted(&found) >= asserted(&lost)
}

/// For where the tests are not seen one by one: in another language, or in a file that is only given another name.
fn is_test_file_gone(change: &Change, path: &str, arrivals: &Arrivals) -> bool {
    match &change.new_path {
        _ if !suite::is_test_file(path) => false,
        Some(new) => !suite::is_test_file(new) && !suite::is_read(new),
        None if suite::is_read(path) => false,
        None => {
            let lines: Vec<_> = change.only(Sign::Removed).map(str::trim).filter(|line| !line.is_empty()).collect();
            !lines.is_empty() && !is_mostly_among(&lines, &arrivals.lines)
        }
    }
}
