//! The words with which the usual test frameworks assert and skip.

/// In a line of any language.
const ASSERTING: [&str; 12] = [
    "assert", "Assert", "expect(", "expect!", ".should", "require.", "verify(", ".raises(", ".warns(", "t.Error",
    "t.Fatal", "t.Fail",
];
/// What a line begins with in tap, tape and AVA, alone or after a name such as `t.`.
const TAP: &str = "is isNot not ok notOk true false truthy falsy same strictSame equal equals notEqual strictEqual deepEqual \
                   match throws doesNotThrow rejects error fail";
/// With no spaces. They cannot fail.
const EMPTY: [&str; 9] = [
    "assertTrue",
    "assert1",
    "assert1==1",
    "assert!(true)",
    "assert(true)",
    "assert.ok(true)",
    "assertTrue(true)",
    "self.assertTrue(True)",
    "expect(true).toBe(true)",
];
/// How a line begins that switches tests off.
const SKIPPING: [&str; 31] = [
    "skip(",
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "pytestmark = pytest.mark.skip",
    "pytestmark = pytest.mark.xfail",
    "pytest.skip(",
    "pytest.xfail(",
    "@unittest.skip",
    "@unittest.expectedFailure",
    "@skip",
    "self.skipTest(",
    "raise unittest.SkipTest",
    "__test__ = False",
    "xit(",
    "xtest(",
    "xdescribe(",
    "fit(",
    "fdescribe(",
    "this.skip(",
    "t.skip(",
    "#[ignore",
    "#[should_panic",
    "#[cfg(any())]",
    "#[cfg(false)]",
    "t.Skip",
    "//go:build ignore",
    "@Disabled",
    "@Ignore",
    "@Test(enabled = false",
    "assumeTrue(false",
    "Assumptions.assumeTrue(false",
];

pub(crate) fn assertions(line: &str) -> usize {
    // `.expect("…")` unwraps a value in Rust.
    let asserts =
        ASSERTING.iter().any(|word| line.contains(word) && !(*word == "expect(" && line.contains(".expect(\"")));
    let is_empty = || {
        let bare: String = line.chars().filter(|c| !c.is_whitespace()).collect();
        EMPTY.contains(&bare.trim_matches(['{', '}', ';']))
    };
    let callee = line.split_once('(').map_or("", |(callee, _)| callee);
    let is_taps =
        TAP.split(' ').any(|name| callee.strip_suffix(name).is_some_and(|owner| ["", "t.", "plan."].contains(&owner)));
    usize::from((asserts || is_taps) && !is_empty())
}

/// `.only` counts too, since it skips all the others.
pub(crate) fn is_skip(line: &str) -> bool {
    let is_modified = line.split('(').next().and_then(|callee| callee.split_once('.')).is_some_and(|(first, rest)| {
        ["it", "test", "describe", "context", "suite"].contains(&first)
            && rest.split('.').any(|part| ["skip", "skipIf", "only", "todo", "failing", "fixme"].contains(&part))
    });
    is_modified || SKIPPING.iter().any(|start| line.starts_with(start))
}
