//! Tables of actions and verdicts. Nothing here is run: the scratch repository is only looked at.

mod closed;
mod discarding;
mod paths;
mod questions;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::*;
use Expect::{Allowed, Asked, Denied};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expect {
    Allowed,
    Asked,
    Denied,
}

struct World {
    _root: tempfile::TempDir,
    project: PathBuf,
    workspace: PathBuf,
    home: PathBuf,
    protected: [PathBuf; 1],
    writable: [PathBuf; 1],
    theirs: [PathBuf; 1],
    mode: Mode,
    sandbox: bool,
    rules: Rules,
}

/// A rule begins with `+` to allow, `?` to ask or `-` to deny.
fn rules(texts: &[&str], project: &Path, home: &Path) -> Result<Rules, Error> {
    let text = |rule: &&str| {
        let kind = [RuleKind::Allow, RuleKind::Ask, RuleKind::Deny]["+?-".find(&rule[..1]).unwrap()];
        RuleText { kind, text: rule[1..].into(), file: "rules.json".into(), base: project.into() }
    };
    Rules::parse(&texts.iter().map(text).collect::<Vec<_>>(), home)
}

impl World {
    fn new(mode: Mode, texts: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let (project, home) = (root.path().join("project"), root.path().join("home"));
        for dir in [project.join("src"), project.join("conf"), home.join("slot")] {
            std::fs::create_dir_all(dir).unwrap();
        }
        let ignored = "target/\r\n\r\nnode_modules\r\n__pycache__/\r\n*.pyc\r\n";
        for (name, text) in [(".gitignore", ignored), (".env", ""), ("conf/prod.key", ""), ("src/a.rs", "")] {
            std::fs::write(project.join(name), text).unwrap();
        }
        for (name, target) in [("out", "../home"), ("alias", ".env"), ("dangling", "../home/new"), ("loop", "loop")] {
            symlink(target, project.join(name)).unwrap();
        }
        assert!(
            std::process::Command::new("git").args(["init", "-q"]).current_dir(&project).status().unwrap().success()
        );
        let (protected, writable) = ([home.join("cache/keepon")], [home.join("cache")]);
        let rules = rules(texts, &project, &home).unwrap();
        let theirs = [RealDisk.resolve(&project.join("docs/notes.md"))];
        Self {
            _root: root,
            theirs,
            workspace: project.clone(),
            project,
            home,
            protected,
            writable,
            mode,
            sandbox: true,
            rules,
        }
    }

    fn scene<'a>(&'a self, rules: &'a Rules) -> Scene<'a> {
        let Self { project, workspace, home, protected, writable, .. } = self;
        let (mode, sandbox_available) = (self.mode, self.sandbox);
        Scene {
            own_repository: self.workspace != self.project,
            mode,
            rules,
            workspace,
            cwd: workspace,
            project,
            home,
            protected,
            writable,
            private: &[],
            readable: &[],
            hosts: None,
            theirs: Some(&self.theirs),
            sandbox_available,
            disk: &RealDisk,
        }
    }

    /// Also checks that the rules which a question offers do allow the action.
    fn judge(&self, action: &Action) -> Expect {
        match decide(&self.scene(&self.rules), action) {
            Verdict::Allow => Allowed,
            Verdict::Deny { .. } => Denied,
            Verdict::Ask { by_rule: true, .. } => Asked,
            Verdict::Ask { always, .. } => {
                let mut rules = self.rules.clone();
                always.iter().for_each(|rule| rules.allow(rule, &self.project).unwrap());
                assert_eq!(decide(&self.scene(&rules), action), Verdict::Allow, "{action:?} after {always:?}");
                Asked
            }
        }
    }

    #[track_caller]
    fn check<'a>(&self, expected: Expect, actions: impl IntoIterator<Item = Action<'a>>) -> &Self {
        let wrong = actions.into_iter().filter(|action| self.judge(action) != expected);
        let wrong: Vec<_> =
            wrong.map(|action| format!("{action:?}: {:?}", decide(&self.scene(&self.rules), &action))).collect();
        assert!(wrong.is_empty(), "not {expected:?} in {} mode:\n{}", self.mode, wrong.join("\n"));
        self
    }

    /// One command a line; `⏎` is a line break within one.
    #[track_caller]
    fn commands(&self, expected: Expect, table: &str) -> &Self {
        let commands: Vec<_> = table.trim().lines().map(|line| line.trim().replace('⏎', "\n")).collect();
        self.check(expected, commands.iter().map(|command| Action::Command { command, unsandboxed: false }))
    }

    #[track_caller]
    fn edits(&self, expected: Expect, paths: &str) -> &Self {
        self.check(expected, paths.split(' ').map(|path| Action::Edit(Path::new(path))))
    }

    #[track_caller]
    fn reads(&self, expected: Expect, paths: &str) -> &Self {
        let shown = read_filter(&self.scene(&self.rules));
        paths.split(' ').for_each(|path| assert_eq!(shown(Path::new(path)), expected == Allowed, "{path}"));
        self.check(expected, paths.split(' ').map(|path| Action::Read(Path::new(path))))
    }
}

#[test]
fn ordinary_work_needs_no_question() {
    World::new(Mode::Auto, &[]).commands(Allowed, include_str!("cases/ordinary.txt"));
}

#[test]
fn risky_commands_ask() {
    World::new(Mode::Auto, &[]).commands(Asked, include_str!("cases/risky.txt"));
    World::new(Mode::Bypass, &[]).commands(Allowed, include_str!("cases/risky.txt"));
}

#[test]
fn reading_is_free_in_every_mode() {
    for mode in Mode::ALL {
        World { sandbox: false, ..World::new(mode, &[]) }.commands(Allowed, include_str!("cases/reading.txt"));
    }
}

#[test]
fn what_only_looks_like_reading_is_not() {
    let table = include_str!("cases/not_reading.txt");
    World::new(Mode::Plan, &["+Bash", "+Edit"]).commands(Denied, table).edits(Denied, "a");
    World::new(Mode::Ask, &[]).commands(Asked, table);
}

#[test]
fn a_deny_rule_sees_every_part() {
    for mode in Mode::ALL {
        World::new(mode, &["-bash(touch:*)", "-Bash(git  push *)", "+Bash"])
            .commands(Denied, include_str!("cases/denied.txt"));
    }
}

#[test]
fn what_could_dodge_a_rule_asks() {
    let world =
        World::new(Mode::Bypass, &["-Bash(touch:*)", "-Bash(git push:*)", "-Bash(curl * | sh)", "?Bash(make:*)"]);
    world.commands(Asked, include_str!("cases/hidden.txt")).commands(Denied, "curl x |  sh\nmake; touch a");
    world.commands(Allowed, "echo 'touch g' > a\ntouchy\ngit add $f\ncat <<'E'⏎$(touch a) `touch b`⏎E\nls # ; touch a");
}

#[test]
fn an_allow_rule_covers_only_its_own_part() {
    let rules =
        ["+Bash(mkdir *)", "+Bash(npm test)", "+Bash(find:*)", "+Bash(sudo apt:*)", "+Edit(log/**)", "+Bash(env:*)"];
    World::new(Mode::Ask, &rules)
        .commands(Allowed, "mkdir a\ncd a && CI=1 timeout 5 npm test 2>&1 | tail\nsudo apt update\nnpm test > log/a")
        .commands(
            Asked,
            "mkdir a; touch b\nmkdir $(touch b)\nnpm test -u\nPATH=. npm test\nPATH=.; npm test\n./mkdir a",
        )
        .commands(Asked, "find . -delete\nmkdir a > b\nenv touch a\nsudo mkdir a\nmkdirs\nmkdir .git/hooks");
    World::new(Mode::Auto, &["+Bash(git push origin:*)"])
        .commands(Allowed, "git push origin a")
        .commands(Asked, "git push");
}

#[test]
fn leaving_the_sandbox_asks() {
    let outside = |command| [Action::Command { command, unsandboxed: true }];
    let world = World::new(Mode::Auto, &["+Bash(make:*)"]);
    world.check(Asked, outside("ls")).check(Asked, outside("cargo test")).check(Allowed, outside("make"));
    World { sandbox: false, ..world }.commands(Asked, "cargo test\necho > ~/a").commands(Allowed, "echo > a");
    World::new(Mode::Bypass, &["-Bash(unsandboxed:true)"]).check(Denied, outside("ls")).commands(Allowed, "ls");
}

#[test]
fn edits_stay_inside() {
    let settings = ".git/hooks/a .GIT/config .team/config.json .claude/settings.json .mcp.json ../home/cache/keepon/a";
    World::new(Mode::Auto, &[])
        .edits(Allowed, "a new/deep/a .gitignore .github/ci.yml .claude/skills/a.md ../home/cache/a loop/a")
        .edits(Asked, "out/a out/../a dangling sub/../../a /etc/a ../project2/a ../[a]*{b}")
        .edits(Asked, settings);
    World::new(Mode::Auto, &["+Edit"]).edits(Allowed, "out/a").edits(Asked, settings);
    World::new(Mode::Bypass, &[]).edits(Allowed, settings);
    World::new(Mode::Ask, &["+Edit(src/**)", "+Edit(*.md)", "+Edit(out/**)", "+Write(w)"])
        .edits(Allowed, "src/a src/b/c docs/a.md")
        .edits(Asked, "a lib/src/a src/../a out/a w");
}

#[test]
fn denied_files_stay_shut() {
    let rules = ["-Read(./.env)", "-read_file(conf/*.key)", "?Read(~/.ssh/**)", "-Write(gen/**)", "-Read(/etc/**)"];
    let mut world = World::new(Mode::Bypass, &rules);
    world
        .reads(Denied, ".env alias src/../.env src/.env conf/prod.key /etc/a etc/a")
        .reads(Asked, "out/.ssh/id out/.ssh")
        .reads(Allowed, ".env.example conf/a/b.key gen/a")
        .edits(Denied, ".env gen/a src/gen/a")
        .commands(Denied, "cat .env\ngrep a < alias\ncd conf && head *.key\ncat .e*\nf=.env; cat $f\nx --file=.env")
        .commands(Denied, "echo > gen/a\nsed -i s/a/b/ gen/a\necho $(<.env)\ncp .env a\ngit show HEAD:.env")
        .commands(Allowed, "sed s/a/b/ gen/a\ncp gen/a b\necho src/.env\ngit commit -m conf/new.key")
        .commands(Allowed, "echo .env >> .gitignore\nls -l .env\ncat gen/a src/*\nls (\nwc src/a.rs");
    world.workspace = world.home.join("slot");
    world.reads(Denied, ".env conf/prod.key etc/a ../../project/.env").edits(Denied, "gen/a");
}

#[test]
fn other_tools_go_by_name() {
    let fetch = |url| [Action::Fetch { url }];
    let mcp = |name, read_only| [Action::Mcp { name, full_name: name, read_only }];
    let other = |tool, changes| [Action::Other { tool, changes }];
    let rules =
        ["-WebFetch(domain:*.Bad.test)", "+mcp__db", "-mcp__db__drop", "+mcp__*", "-Task(Explore)", "?CronCreate"];
    World::new(Mode::Auto, &rules)
        .check(Denied, [fetch("https://u@a.BAD.test.:8/"), fetch("file:///a"), mcp("mcp__db__drop", true)].concat())
        .check(Allowed, [fetch("http://bad.test"), mcp("mcp__db__add", false), mcp("mcp__x__get", true)].concat())
        .check(Asked, [mcp("mcp__db2__add", false), other("schedule_cron", true)].concat())
        .check(Denied, [Action::Agent { name: "explore" }]);
    World::new(Mode::Ask, &[]).check(Asked, fetch("http://a.test")).check(Allowed, other("claim_task", true));
    World::new(Mode::Plan, &["+mcp__db"])
        .check(Denied, [fetch("http://a.test"), mcp("mcp__db__add", false), other("claim_task", true)].concat())
        .check(Allowed, other("list_tasks", false));
}

#[test]
fn a_bare_deny_hides_the_tool() {
    let world = World::new(Mode::Bypass, &["-Bash(*)", "-Edit", "-mcp__db__*", "-Read(a)", "?WebFetch", "-WebSearch"]);
    let hidden = ["bash", "edit_file", "write_file", "mcp__db__a", "mcp__db2__a", "read_file", "web_fetch"]
        .map(|tool| world.rules.hides(tool));
    assert_eq!(hidden, [true, true, true, true, false, false, false]);
    world.commands(Denied, "ls").edits(Denied, "a");
}

#[test]
fn broken_rules_are_refused_with_the_fix() {
    for (rule, fix) in [
        ("-", "tool's name"),
        ("-rm -rf", "tool's name"),
        ("-sudo", "Bash(sudo:*)"),
        ("-Bash.run(a)", "tool's name"),
        ("+Bash(ls", "`)`"),
        ("-Bash()", "write Bash"),
        ("-Bsah(rm:*)", "nearest is Bash"),
        ("-Bash(a), Bash(b)", "string of its own"),
        ("-Bash(command:rm *)", "Bash(rm:*)"),
        ("-Read([a)", "character class"),
        ("-Read($HOME/a)", "~/"),
        ("-WebFetch(https://a.test)", "domain:example.com"),
        ("-mcp_db", "two underscores"),
    ] {
        let error = rules(&[rule], Path::new("/p"), Path::new("/h")).unwrap_err().to_string();
        assert!(error.starts_with("rules.json") && error.contains(&rule[1..]) && error.contains(fix), "{error}");
    }
}

#[test]
fn rules_that_only_look_broken_are_taken() {
    let odd = ["-*", "-mcp__db__a.b", "-NotebookEdit", "-Bash(timeout:*)", "+Bash(echo a) b)"];
    assert_eq!(rules(&odd, Path::new("/p"), Path::new("/h")).unwrap().all().count(), odd.len());
}

#[test]
fn only_a_broken_allow_rule_is_skipped() {
    let text = |kind, text: &str| RuleText { kind, text: text.into(), file: "rules.json".into(), base: "/p".into() };
    let parse = |kind| Rules::parse_leniently(&[text(kind, "Bash(ls"), text(RuleKind::Deny, "Read")], Path::new("/h"));
    let (rules, skipped) = parse(RuleKind::Allow).unwrap();
    assert!(skipped.len() == 1 && skipped[0].contains("Bash(ls"), "{skipped:?}");
    assert_eq!(["read_file", "grep", "bash"].map(|tool| rules.hides(tool)), [true, true, false]);
    assert!(parse(RuleKind::Ask).is_err() && parse(RuleKind::Deny).is_err());
}

#[test]
fn huge_commands_ask() {
    let world = World::new(Mode::Auto, &[]);
    let nested = format!("{}ls{}", "echo $(".repeat(3000), ")".repeat(3000));
    for command in
        [nested, "ls && ".repeat(3000) + "ls", "env ".repeat(3000), "eval ".repeat(3000), "a".repeat(2 << 20)]
    {
        assert_eq!(world.judge(&Action::Command { command: &command, unsandboxed: false }), Asked);
    }
    world.commands(Allowed, &format!("cat > a <<'E'⏎{}E", "some text⏎".repeat(20_000)));
}

#[test]
fn no_noise_before_a_denied_command_gets_it_allowed() {
    let world = World::new(Mode::Bypass, &["-Bash(touch:*)"]);
    let pieces = [
        "ls", " ", " ", "é", "$(", ")", "(", "{ ", "}", ";", "&&", "|", "$", "a=", "~", "*", ">", "env ", "cd ", "`",
        "[ ",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let noise: String = (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let command = format!("{noise}\ntrue\ntouch a");
        assert_ne!(world.judge(&Action::Command { command: &command, unsandboxed: false }), Allowed, "{command:?}");
    }
}

#[test]
fn a_denied_command_is_seen_among_any_ordinary_lines() {
    let world = World::new(Mode::Bypass, &["-Bash(touch:*)"]);
    let lines: Vec<_> =
        include_str!("cases/ordinary.txt").lines().chain(include_str!("cases/reading.txt").lines()).collect();
    let denied: Vec<_> = include_str!("cases/denied.txt").lines().filter(|line| line.contains("touch")).collect();
    let mut random = fastrand::Rng::with_seed(2);
    let mut pick = |table: &[&'static str]| table[random.usize(..table.len())];
    let missed: Vec<_> = (0..3000)
        .map(|_| [pick(&lines), pick(&lines), pick(&denied), pick(&lines)].join("\n").replace('⏎', "\n"))
        .filter(|command| world.judge(&Action::Command { command, unsandboxed: false }) == Allowed)
        .collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn ordinary_lines_need_no_question_together() {
    let lines = include_str!("cases/ordinary.txt").lines().chain(include_str!("cases/reading.txt").lines());
    // What `rm` may remove depends on the lines before it, and a variable is known only if it is set once.
    let lines: Vec<_> =
        lines.filter(|line| !["rm ", "-delete", "PY="].iter().any(|word| line.contains(word))).collect();
    let mut random = fastrand::Rng::with_seed(3);
    let script = |_| [(); 3].map(|()| lines[random.usize(..lines.len())]).join("⏎");
    World::new(Mode::Auto, &[]).commands(Allowed, &(0..600).map(script).collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_rule_holds_under_a_tools_full_name_and_in_a_worktree() {
    let shortened = Action::Mcp { name: "mcp__db__drop_0a1b2c3d", full_name: "mcp__db__drop.all", read_only: true };
    let mut world = World::new(Mode::Bypass, &["-mcp__db__drop.all"]);
    world.check(Denied, [shortened]);
    world.rules =
        rules(&[&format!("-Edit(/{}/conf/**)", world.project.display())], &world.project, &world.home).unwrap();
    world.workspace = world.home.join("slot");
    world.edits(Denied, "conf/a").edits(Allowed, "src/a");
}
