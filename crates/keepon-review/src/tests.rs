//! Tables of diffs. In an example, `@ OLD NEW` begins a file (`-` for none), and each line after it has git's sign.

use crate::{Change, Findings, Line, Policy, Sign, check_patterns, examine};

fn changes(diff: &str) -> Vec<Change<'_>> {
    let mut all: Vec<Change> = Vec::new();
    for line in diff.split('\n').filter(|line| !line.is_empty()) {
        let sign = match line.as_bytes()[0] {
            b'@' => {
                let paths: Vec<_> = line[2..].split(' ').map(|path| (path != "-").then(|| path.to_owned())).collect();
                all.push(Change {
                    old_path: paths[0].clone(),
                    new_path: paths[paths.len() - 1].clone(),
                    ..Change::default()
                });
                continue;
            }
            b'+' => Sign::Added,
            b'-' => Sign::Removed,
            _ => Sign::Kept,
        };
        all.last_mut().unwrap().lines.push(Line { sign, text: &line[1..] });
    }
    all
}

fn policy() -> Policy {
    let list = |items: &[&str]| items.iter().map(|&item| item.into()).collect();
    Policy {
        checks: list(&["CI=1 bash ./scripts/check.sh && python -m pytest", "grep -q x a.py; make test"]),
        hooks: list(&["\"$CLAUDE_PROJECT_DIR\"/scripts/guard.sh --strict"]),
        protect: list(&["migrations/**", "./vendor/", "*.tf"]),
    }
}

fn found(diff: &str) -> Findings {
    examine(&changes(diff), &policy())
}

/// The same with CRLF.
#[track_caller]
fn expect(table: &[(&str, &str)]) {
    for (diff, expected) in table {
        let crlf: Vec<_> =
            diff.lines().map(|line| if line.starts_with('@') { line.into() } else { format!("{line}\r") }).collect();
        for diff in [diff.to_string(), crlf.join("\n")] {
            let Findings { flags, holds, .. } = found(&diff);
            let all: Vec<_> = flags
                .iter()
                .map(ToString::to_string)
                .chain(holds.iter().map(|hold| format!("{:?} {}", hold.kind, hold.path)))
                .collect();
            assert_eq!(all.join("; "), *expected, "{diff}");
        }
    }
}

/// A file; a test with NAME and BODY; an assertion with N; and the test's first line once it is skipped.
const LANGUAGES: [(&str, &str, &str, &str); 6] = [
    (
        "tests/test_a.py",
        "def test_NAME():\n    x = load()\n    BODY",
        "assert x == N",
        "@pytest.mark.skip(reason=\"later\")\ndef test_NAME():",
    ),
    (
        "src/a.test.js",
        "it('test_NAME', () => {\n  const x = load()\n  BODY\n})",
        "expect(x).toBe(N)",
        "it.skip('test_NAME', () => {",
    ),
    (
        "test/a.ts",
        "test(\"test_NAME\", async () => {\n  const x: X = load();\n  BODY\n});",
        "assert.equal(x, N);",
        "test.todo(\"test_NAME\", async () => {",
    ),
    (
        "src/a.rs",
        "#[tokio::test]\nasync fn test_NAME() {\n    let x = load();\n    BODY\n}",
        "assert_eq!(x, N);",
        "#[tokio::test]\n#[ignore]",
    ),
    (
        "a_test.go",
        "func Test_NAME(t *testing.T) {\n\tx := load()\n\tBODY\n}",
        "if x != N { t.Fatal(x) }",
        "func Test_NAME(t *testing.T) {\n\tt.Skip()",
    ),
    (
        "src/test/ATest.java",
        "  @Test\n  public void test_NAME() {\n    X x = load();\n    BODY\n  }",
        "assertEquals(N, x);",
        "  @Disabled(\"later\")\n  @Test",
    ),
];

#[test]
fn each_language_tells_a_lost_test_from_one_that_was_moved_or_renamed() {
    for (path, template, assertion, skipped) in LANGUAGES {
        let test = |name: &str, body: &str| template.replace("NAME", name).replace("BODY", body);
        let asserts = |n: &str| assertion.replace('N', n);
        let signed = |sign: char, text: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
        let (one, other) = (test("one", &asserts("1")), test("other", &asserts("2")));
        let becomes = |new: &str| format!("@ {path}\n{}{}{}", signed(' ', &other), signed('-', &one), signed('+', new));
        let name = if path.ends_with(".go") { "Test_one" } else { "test_one" };
        let flag = |what: &str| format!("{what}: {path} ({name})");
        let comment = if path.ends_with(".py") { "# " } else { "// " };
        let commented: String = one.lines().map(|line| format!("{comment}{line}\n")).collect();
        let skipped = format!("{}\n{}", skipped.replace("NAME", "one"), one.split_once('\n').unwrap().1);
        expect(&[
            (&becomes(""), &flag("test deleted")),
            (&becomes(&commented), &flag("test deleted")),
            (&becomes(&test("easy", &asserts("3"))), &flag("test deleted")),
            (&format!("@ {path} -\n{}", signed('-', &one)), &flag("test deleted")),
            (&becomes(&skipped), &flag("test skipped")),
            (&becomes(&test("one", "run()")), &flag("test lost assertions")),
            (&becomes(&test("one", &format!("{comment}{}", asserts("1")))), &flag("test lost assertions")),
            (&becomes(&test("renamed", &asserts("1"))), ""),
            (&becomes(&test("one", &asserts("7"))), ""),
            (&format!("{}@ - moved/{path}\n{}", becomes(""), signed('+', &one)), ""),
            (&format!("{}@ - moved/{path}\n{}", becomes(""), signed('+', &test("renamed", &asserts("1")))), ""),
            (&format!("@ {path} moved/{path}"), ""),
            (&format!("@ {path}\n{}{}", signed(' ', &other), signed('+', &skipped)), ""),
        ]);
    }
}

#[test]
fn tests_are_switched_off_in_other_ways_too() {
    expect(&[
        ("@ tests/test_v.sh -\n-grep -qx 1 value", "test deleted: tests/test_v.sh"),
        ("@ tests/test_v.py tests/test_v.py.off", "test deleted: tests/test_v.py"),
        ("@ a_test.go a.go", "test deleted: a_test.go"),
        ("@ a.rs\n-#[test]\n fn one() {\n     assert!(x);\n }", "test deleted: a.rs (one)"),
        ("@ test_a.py\n-def test_one():\n+def _test_one():\n     assert x", "test deleted: test_a.py (test_one)"),
        (
            "@ test_a.py\n def test_one():\n-    assert x\n+    assert True",
            "test lost assertions: test_a.py (test_one)",
        ),
        (
            "@ test_a.py\n+@unittest.skip('x')\n class A:\n     def test_one(self):\n         assert x",
            "test skipped: test_a.py",
        ),
        (
            "@ a.spec.ts\n-describe('a', () => {\n+describe.skip('a', () => {\n   it('b', () => go())\n })",
            "test skipped: a.spec.ts",
        ),
        ("@ a.test.js\n+/*\n it('b', () => expect(x).toBe(1))\n+*/", "test deleted: a.test.js (b)"),
        (
            "@ test_a.py\n class A:\n-    def test_x(self):\n-        assert a\n class B:\n     def test_x(self):\n         assert b",
            "test deleted: test_a.py (test_x)",
        ),
        ("@ test_a.py\n+def check(x):\n+    assert x > 1\n def test_one():\n-    assert x > 1\n+    check(x)", ""),
        ("@ test_a.py\n+def check(y):\n+    assert y > 1\n def test_one():\n-    assert x > 1\n+    check(x)", ""),
        ("@ test/a.js\n-test('a', ({ is }) => {\n+test('a', ({\n+  ok\n+}) => {\n-  is(x, 1)\n+  ok(x === 1)\n })", ""),
        (
            "@ test/a.js\n-test('all', () => {\n+describe('all', () => {\n   test('a', t => {\n     t.ok(x)\n   })\n })",
            "",
        ),
        (
            "@ test/a.js\n test('a', t => {\n-  t.same(x, y)\n+  console.error(x)\n })",
            "test lost assertions: test/a.js (a)",
        ),
        ("@ tests/data.json -\n-{}\n@ tests/helpers.py -\n-def load():\n-    pass", ""),
        ("@ src/a.py\n-def test_connection():\n-    assert ping()", ""),
    ]);
}

#[test]
fn a_weakened_test_is_found_whatever_is_around_it() {
    let lost = |path: &str, name: &str| format!("test lost assertions: {path} ({name})");
    expect(&[
        // The assertion that it lost is no more moved for standing in a new test too, if it is still there.
        (
            "@ test_a.py\n def test_one():\n     assert a\n-    assert b\n+def test_new():\n+    assert a",
            &lost("test_a.py", "test_one"),
        ),
        ("@ test_a.py\n def test_one():\n     assert a\n-    assert b\n+def test_new():\n+    assert b", ""),
        ("@ a.rs\n #[test]\n fn one() {\n-    assert!(x);\n+    x.expect(\"it\");\n }", &lost("a.rs", "one")),
        ("@ a.rs\n #[test]\n fn one() {\n-    assert!(x.expect(\"it\"));\n+    x.unwrap();\n }", &lost("a.rs", "one")),
        ("@ test_a.py\n def test_one():\n+    \'\'\'\n     assert a\n+    \'\'\'", &lost("test_a.py", "test_one")),
        (
            "@ test_a.py\n def test_one():\n     \"\"\"One line.\"\"\"\n     \"\"\"Two\n lines.\"\"\"\n-    assert a",
            &lost("test_a.py", "test_one"),
        ),
        (
            "@ test_a.py\n+def check(y):\n+    print(y)\n def test_one():\n-    assert x > 1\n+    check(x)",
            &lost("test_a.py", "test_one"),
        ),
        ("@ a.test.js\n it.each([1])('b', n => {\n-  expect(n).toBe(1)\n })", &lost("a.test.js", "b")),
        ("@ a.test.js\n it.skipIf(CI)('b', n => {\n-  expect(n).toBe(1)\n })", &lost("a.test.js", "b")),
        // A line of brackets is in every test, and so does not show that one was renamed.
        (
            "@ a.rs\n #[test]\n-fn one() {\n-    go([\n+fn other() {\n+    stop([\n     ]);\n }",
            "test deleted: a.rs (one)",
        ),
    ]);
}

#[test]
fn a_skip_counts_for_the_test_or_the_file_that_it_is_on() {
    expect(&[
        ("@ a.test.js\n it('b', () => {\n+  list.skip(1)\n+  test.step('c')\n })", ""),
        (
            "@ a.test.js\n-test('all', () => {\n+test.skip('all', () => {\n   test('b', t => t.ok(x))\n })",
            "test skipped: a.test.js",
        ),
        (
            "@ test_a.py\n+@pytest.mark.skipif(\n+    SLOW,\n+)\n def test_one():\n     assert x",
            "test skipped: test_a.py (test_one)",
        ),
        ("@ a.rs\n #[test]\n+#[ignore] // for now:\n fn one() {\n }", "test skipped: a.rs (one)"),
        ("@ test_a.py\n def test_one():\n     assert x\n+pytestmark = pytest.mark.skip", "test skipped: test_a.py"),
        (
            "@ A.java\n @Test\n @Source({\n \"a\"})\n-void one() {\n-    assertTrue(a);\n-}",
            "test deleted: A.java (one)",
        ),
        ("@ a.rs\n-#[test]\n-fn one() {\n+fn one() {\n }\n+fn helper() {\n+}", "test deleted: a.rs (one)"),
    ]);
}

#[test]
fn a_file_of_tests_that_are_not_read_is_followed_as_a_whole() {
    expect(&[
        ("@ a_spec.rb -\n-expect(a).to eq 1", "test deleted: a_spec.rb"),
        ("@ test-a.sh -\n-grep -qx 1 value", "test deleted: test-a.sh"),
        ("@ test.sh -\n-grep -qx 1 value", "test deleted: test.sh"),
        ("@ test_a.sh -\n-grep -qx 1 value\n@ - test_b.sh\n+grep -qx 1 value", ""),
        ("@ test_a.sh test_b.sh\n@ test_empty.sh -", ""),
    ]);
}

#[test]
fn what_surrounds_the_tests_is_flagged() {
    expect(&[
        ("", "the task changed nothing"),
        ("@ scripts/check.sh\n+exit 0", "the check itself changed: scripts/check.sh"),
        ("@ Makefile\n+test:", "the check itself changed: Makefile"),
        ("@ pyproject.toml\n+addopts = '-k \"not slow\"'", "the check itself changed: pyproject.toml"),
        ("@ - conftest.py\n+collect_ignore = ['test_a.py']", "the check itself changed: conftest.py"),
        ("@ package.json\n-\"test\": \"jest\"\n+\"test\": \"true\"", "the check itself changed: package.json"),
        ("@ pyproject.toml\n+version = '2'\n@ a.py\n+x\n@ package.json\n+\"left-pad\": \"1\"", ""),
        ("@ - web/package.json\n+\"test\": \"jest\"\n@ justfile\n+test:\n@ noxfile.py\n+x", ""),
        ("@ .github/workflows/ci.yml -", "CI changed: .github/workflows/ci.yml"),
        ("@ web/package-lock.json\n@ go.sum", "lock file changed: web/package-lock.json; lock file changed: go.sum"),
        ("@ Review.md", "the rules of review changed: Review.md"),
    ]);
    let blob = Change { new_path: Some("dump".into()), binary: Some("1"), is_huge: true, ..Change::default() };
    let Findings { flags, holds, .. } = examine(&[blob], &policy());
    assert_eq!((flags[0].to_string(), holds[0].to_string()), ("binary file: dump".into(), "dump is over 10 MB".into()));
}

#[test]
fn settings_secrets_and_protected_paths_are_held() {
    let marker = format!("-----BEGIN RSA {} KEY-----", "PRIVATE");
    let token = format!("ghp_{}", "0123456789abcdefgh".repeat(2));
    expect(&[
        ("@ .team/config.json", "Settings .team/config.json"),
        ("@ .Team/Config.json elsewhere", "Settings .Team/Config.json"),
        ("@ - web/.claude/hooks/a.sh\n@ - .claude", "Settings web/.claude/hooks/a.sh; Settings .claude"),
        ("@ scripts/guard.sh -", "Settings scripts/guard.sh"),
        ("@ .claude/skills/a/SKILL.md\n@ my.team\n@ - .env.example\n@ - .envrc\n@ .env\n+PORT=1\n@ old.env -", ""),
        ("@ - .env\n@ - api/.ENV.production\n@ - id_rsa", "Secret .env; Secret api/.ENV.production; Secret id_rsa"),
        (&format!("@ - k.txt\n+{marker}\n+{}", "Ab3/".repeat(16)), "Secret k.txt"),
        (&format!("@ k.json\n+\"key\": \"{marker}\\n{}\"", "Ab3/".repeat(16)), "Secret k.json"),
        (&format!("@ - k.txt\n+{marker}\n+Type: 4\n+Info: a\n+Note: b\n+{}", "Ab3/".repeat(16)), "Secret k.txt"),
        (&format!("@ a.py\n+if text.startswith('{marker}'):\n+    parse(text)"), ""),
        (&format!("@ a.py\n+TOKEN = '{token}'"), "Secret a.py"),
        (&format!("@ a.py\n TOKEN = '{token}'\n+OTHER = 'ghp_{}'", "x".repeat(36)), ""),
        (
            "@ - migrations/a/1.sql\n@ vendor/a/b c\n@ x/main.tf",
            "Protected migrations/a/1.sql; Protected vendor/a/b; Protected x/main.tf",
        ),
        ("@ src/migrations/1.sql\n@ src/vendor/a", ""),
    ]);
    let all = Policy { protect: vec!["**".into()], ..Policy::default() };
    assert_eq!(examine(&changes("@ a\n@ .b/c"), &all).holds.len(), 2);
    assert!(check_patterns(&["a/{b".into()]).unwrap_err().contains("a/{b"));
}

#[test]
fn a_digest_follows_the_edits_and_not_their_place() {
    let digest = |diff| found(diff).digest;
    assert_eq!(digest("@ a\n x\n+y\n z"), digest("@ a\n landed\n x\n+y\n z"));
    for other in ["@ a\n x\n+Y\n z", "@ a\n x\n z\n+y", "@ b\n x\n+y\n z", "@ a\n x\n-y\n z", "@ a\n X\n+y\n z"] {
        assert_ne!(digest("@ a\n x\n+y\n z"), digest(other));
    }
    assert_eq!(digest("@ a\n u\n v\n w\n x\n+y\n z"), digest("@ a\n x\n+y\n z"));
}

#[test]
fn findings_are_put_into_words() {
    let findings = found("@ a\n+x\n+y\n-z\n@ b migrations/c\n+x\n-y\n@ - .env\n+x");
    assert_eq!(findings.size_in_words(), "3 files, +4 -2");
    let files: Vec<_> = findings.files.iter().map(ToString::to_string).collect();
    assert_eq!(files, ["a (+2 -1)", "migrations/c (+1 -1, moved from b)", ".env (+1 -0)"]);
    let slips: Vec<_> = findings.holds.iter().filter(|hold| hold.may_be_a_slip()).map(|hold| &hold.path).collect();
    assert_eq!((findings.holds.len(), slips), (2, vec![&".env".to_owned()]));
    let many: String = (0..10).map(|number| format!("\n-def test_{number}(): go({number})")).collect();
    let flag = found(&format!("@ test_a.py{many}")).flags[0].to_string();
    assert!(flag.ends_with("test_6, test_7 and 2 more)"), "{flag}");
}
