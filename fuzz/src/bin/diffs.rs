//! Any text as the diff of a file of each kind: line endings change no flag, and a file that stays as it was earns none.
#![no_main]

use keepon_review::{Change, FlagKind, Line, Policy, Sign, examine};

const PATHS: [&str; 10] = [
    "tests/test_a.py",
    "src/a.test.ts",
    "src/lib.rs",
    "a_test.go",
    "src/test/java/ATest.java",
    "package.json",
    "Makefile",
    "pyproject.toml",
    "scripts/check.sh",
    "key.pem",
];

fn line(line: &str) -> Line<'_> {
    match line.split_at_checked(1) {
        Some(("+", text)) => Line { sign: Sign::Added, text },
        Some(("-", text)) => Line { sign: Sign::Removed, text },
        _ => Line { sign: Sign::Kept, text: line },
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (first, diff) = text.split_once('\n').unwrap_or(("", text));
    let policy = Policy {
        checks: vec![first.into(), "npm test && make test && scripts/check.sh".into()],
        hooks: vec![first.into()],
        protect: vec![first.into()],
    };
    let path = Some(PATHS[text.len() % PATHS.len()].to_owned());
    let flags = |lines: Vec<Line>| {
        examine(&[Change { old_path: path.clone(), new_path: path.clone(), lines, ..Change::default() }], &policy).flags
    };
    let lf = diff.replace('\r', "");
    let crlf = lf.replace('\n', "\r\n");
    assert_eq!(flags(lf.split('\n').map(line).collect()), flags(crlf.split('\n').map(line).collect()));

    let kept = flags(lf.split('\n').map(|text| Line { sign: Sign::Kept, text }).collect());
    let about_tests = [FlagKind::TestDeleted, FlagKind::TestSkipped, FlagKind::AssertionsRemoved];
    assert!(!kept.iter().any(|flag| about_tests.contains(&flag.kind)));
});
