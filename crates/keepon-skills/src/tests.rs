//! The public operations, on a scratch home and project.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tempfile::TempDir;

use super::*;

const SKILL: &str = "repo/.claude/skills/ship/SKILL.md";

struct Tree(TempDir);

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::create_dir_all(tree.at(name).parent().unwrap()).unwrap();
            fs::write(tree.at(name), text).unwrap();
        }
        tree
    }

    fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn library(&self) -> (Library, Vec<String>) {
        Library::discover(Sources::new(&self.at("home"), &self.at("repo")))
    }

    /// The first word of each instruction from this tree, and the warnings.
    fn instructions(&self, cwd: &str) -> (String, Vec<String>) {
        self.summary(instructions(
            &Sources { start: self.at(cwd), ..Sources::new(&self.at("home"), &self.at("repo")) },
            &self.at("config"),
        ))
    }

    fn summary(&self, (found, warnings): (Vec<Instruction>, Vec<String>)) -> (String, Vec<String>) {
        let ours = found.iter().filter(|found| found.path.starts_with(self.0.path().canonicalize().unwrap()));
        (ours.filter_map(|found| found.text.split_whitespace().next()).collect::<Vec<_>>().join(" "), warnings)
    }
}

#[test]
fn reads_front_matter_as_people_write_it() {
    for (text, description) in [
        ("---\rname: ship\rdescription: Cut it.\r---\rBODY\r", "Cut it."),
        ("---\r\nname: ship\r\ndescription: >\r\n  Cut:\r\n  it.\r\n---\r\nBODY\r\n", "Cut: it."),
        ("\u{feff}\n\n--- \nName: ship\nDESCRIPTION: Cut it.\n---\nBODY", "Cut it."),
        ("---\ndescription: Use when: x\n  or: y\nargument-hint: [a] [b]\n---\nBODY", "Use when: x or: y"),
        ("---\ndescription: \"Big\" jobs\nwhen_to_use: 'It''s late'\n---\nBODY", "\"Big\" jobs It's late"),
        ("---\ndescription: no\n---", "no"),
        ("---\n---\n\nFirst\nlines.\n\nSecond.", "First lines."),
        ("# Title\n\nBODY", "Title"),
    ] {
        let (library, warnings) = Tree::new(&[("repo/.agents/skills/ship/skill.md", text)]).library();
        assert_eq!(warnings, [""; 0]);
        assert_eq!(library.skill("ship").unwrap().description, description);
        assert!(library.prompt_section().contains(description) && !library.prompt_section().contains("BODY"));
    }
}

#[test]
fn a_broken_file_earns_one_line() {
    let deep = format!("---\nname: {}{}\n---\n", "[".repeat(9000), "]".repeat(9000));
    let aliases: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(8))).collect();
    for (text, cause) in [
        ("---\nname: [\n---\n", "YAML"),
        ("---\ndescription: \"open\n---\n", "YAML"),
        ("---\njust words\n---\n", "key: value"),
        ("---\nname: x\n", "closing"),
        ("---\nuser-invocable: perhaps\n---\n", "true or false"),
        ("-\0-\0-\0", "UTF-8"),
        (&deep, "YAML"),
        (&format!("---\na0: &a0 x\n{aliases}name: *a11\n---\n"), "YAML"),
        (&"x".repeat(2 << 20), "KiB"),
    ] {
        let tree = Tree::new(&[(SKILL, text), ("repo/.claude/commands/fine.md", "Fine.")]);
        symlink(".claude", tree.at("repo/.agents")).unwrap();
        let (library, warnings) = tree.library();
        assert_eq!((library.skills().len(), warnings.len()), (1, 1), "{cause}");
        assert!(warnings[0].contains(SKILL) && warnings[0].contains(cause) && !warnings[0].contains('\n'));
    }
}

#[test]
fn the_right_one_of_two_wins() {
    let tree = Tree::new(&[
        (SKILL, "project"),
        ("home/.claude/skills/ship/SKILL.md", "personal"),
        ("home/.claude/commands/ship.md", "command"),
        ("repo/.claude/commands/git/push.MD", "---\ndisable-model-invocation: Yes\nargument-hint: [to]\n---\nPush."),
        ("home/.claude/agents/a.md", "---\nname: scout\ndescription: personal\n---\n"),
        ("repo/.claude/agents/x/b.md", "---\nname: scout\ndescription: d\ntools: Read, Bash(git log:*)\n---\nLook."),
        ("repo/.claude/agents/nameless.md", "Hello."),
    ]);
    symlink("..", tree.at("repo/.claude/commands/git/loop")).unwrap();
    let (library, warnings) = tree.library();
    let skills: Vec<_> = library.skills().iter().map(|skill| (&*skill.name, &*skill.description)).collect();
    assert_eq!(skills, [("git:push", "Push."), ("ship", "personal")]);
    assert_eq!(library.skill("/push").unwrap().argument_hint.as_deref(), Some("[to]"));
    assert!(!library.prompt_section().contains("push") && library.prompt_section().contains("- scout: d"));
    let scout = library.role("Scout").unwrap();
    assert_eq!((&*scout.prompt, scout.tools.as_ref().unwrap().join("|")), ("Look.", "Read|Bash(git log:*)".into()));
    assert_eq!(warnings, [""; 0]);
    for part in ["nameless.md", SKILL, "commands/ship.md", "agents/a.md"] {
        assert!(library.unused().iter().any(|line| line.contains(&format!("{part} is left out"))), "{part}");
    }
    assert!(library.expand("nope", "").unwrap_err().to_string().ends_with("git:push, ship"));
}

#[test]
fn the_prompt_section_is_bounded() {
    assert_eq!(Tree::new(&[]).library().0.prompt_section(), "");
    let (names, long) =
        ((0..200).map(|n| format!("repo/.claude/commands/c{n}.md")).collect::<Vec<_>>(), "x".repeat(900));
    let files: Vec<_> = names.iter().map(|name| (&**name, &*long)).collect();
    let section = Tree::new(&files).library().0.prompt_section();
    assert!(section.len() < 17_000 && section.lines().count() == 201);
}

#[test]
fn fills_in_a_body() {
    for (body, arguments, expected) in [
        ("Fix $ARGUMENTS.", "$0 !`x`", "Fix $0 !`x`."),
        ("$1, $0, $ARGUMENTS[2], $50", "'a b' don't #3", "don't, a b, #3, $50"),
        ("---\narguments: [issue]\n---\nSee $issue$", "7", "See 7$"),
        ("Go.", "fast", "Go.\n\nARGUMENTS: fast"),
        ("${CLAUDE_SKILL_DIR}/run", "", "/repo/.claude/skills/ship/run"),
        ("`a!` and `b`: !`git log`", "", "`a!` and `b`: (run `git log` with the bash tool, and use its output here)"),
    ] {
        let tree = Tree::new(&[(SKILL, body)]);
        let text = tree.library().0.expand("ship", arguments).unwrap();
        assert!(text.ends_with(expected) && text.lines().next().unwrap().ends_with("skills/ship"), "{text}");
    }
}

#[test]
fn instructions_come_in_order_and_once() {
    let tree = Tree::new(&[
        ("home/.claude/CLAUDE.md", "personal @~/more.md"),
        ("home/more.md", "more"),
        ("config/AGENTS.md", "config"),
        ("CLAUDE.md", "above"),
        ("repo/CLAUDE.md", "\u{feff}<!-- @no.md -->\r\nroot (@a_b.md), @alice `@no.md`\r\n```\r\n@no.md\r\n```\r\n"),
        ("repo/AGENTS.md", "unused"),
        ("repo/a_b.md", "imported @CLAUDE.md"),
        ("repo/no.md", "never"),
        ("repo/CLAUDE.local.md", "local"),
        ("repo/.claude/rules/c.md", "---\npaths: *.{c,h}\n---\nrule"),
        ("repo/app/agents.md", "app"),
        ("repo/lib/AGENTS.md", "lib @../a_b.md"),
        ("repo/lib/deep/CLAUDE.md", "deep"),
    ]);
    assert_eq!(
        tree.instructions("repo/app"),
        ("personal more config above root imported local For app".into(), vec![])
    );
    let nested = |file| tree.summary(nested_instructions(&tree.at("repo"), &tree.at("repo/app"), &tree.at(file))).0;
    assert_eq!(["repo/lib/deep/x", "repo/app/x", "config/x"].map(nested), ["lib deep", "", ""]);
}

#[test]
fn imports_stay_inside_and_shallow() {
    let tree = Tree::new(&[
        ("home/private", "private"),
        ("repo/AGENTS.md", "root @~/private @../home/private @link @gone.md @1"),
        ("repo/1", "1 @2"),
        ("repo/2", "2 @3"),
        ("repo/3", "3 @4"),
        ("repo/4", "4 @5"),
        ("repo/5", "5"),
    ]);
    for link in ["repo/link", "repo/CLAUDE.local.md"] {
        symlink("../home/private", tree.at(link)).unwrap();
    }
    let (found, warnings) = tree.instructions("repo");
    assert_eq!((&*found, warnings.len()), ("root 1 2 3 4", 6), "{warnings:?}");
}

#[test]
fn notes_come_back() {
    let tree = Tree::new(&[]);
    let dir = tree.at("memory");
    assert_eq!(notes(&dir), []);
    for name in ["../../Up", "C", "C++", "笔记", &"长".repeat(300)] {
        let path = remember(&dir, name, "old", "old").unwrap();
        assert_eq!(remember(&dir, name, "Say: \"x\"\n---\nname: y", "Body\0").unwrap(), path);
        assert_eq!(path.parent(), Some(&*dir));
    }
    let found = notes(&dir);
    assert_eq!((found.len(), dir.read_dir().unwrap().count()), (5, 5));
    assert!(found.iter().all(|note| note.description == "Say: \"x\" --- name: y"));
    assert!(remember(&dir, "..", "d", "c").is_err());
}

#[test]
fn front_matter_need_not_be_yaml() {
    let role = "---\ndescription: Sorts. Use when: x\n<example>\nuser: \"Sort: these\"\n</example>\ntools:\n- Read\n\
                icon: [\nmaxTurns: 3\nmemory: user\nisolation: worktree\n---\nSort.";
    let (library, warnings) = Tree::new(&[("repo/.claude/agents/sorter.md", &role.replace('\n', "\r\n"))]).library();
    let role = library.role("sorter").unwrap();
    assert_eq!(role.description, "Sorts. Use when: x <example> user: \"Sort: these\" </example>");
    assert_eq!((role.tools.as_deref(), role.max_turns), (Some(&["Read".to_owned()][..]), Some(3)));
    assert!(warnings[0].contains("`isolation`") && library.unused()[0].contains("`memory`"));
}

#[test]
fn a_plugins_items_have_its_name_and_its_folder() {
    let tree = Tree::new(&[
        ("p/skills/tdd/SKILL.md", "Run ${CLAUDE_PLUGIN_ROOT}/t."),
        ("p/a.md", "---\nname: scout\n---\nLook."),
    ]);
    let (skills, agents) = (vec![tree.at("p/skills"), tree.at("p/skills/tdd")], vec![tree.at("p/a.md")]);
    let variables = vec![("CLAUDE_PLUGIN_ROOT".into(), "/p".into())];
    let plugins = vec![Plugin { name: "p".into(), skills, agents, variables, ..Plugin::default() }];
    let (library, _) = Library::discover(Sources { plugins, ..Sources::new(&tree.at("home"), &tree.at("repo")) });
    assert_eq!((library.skills().len(), library.unused().len()), (1, 0));
    assert!(["p:tdd", "tdd"].iter().all(|name| library.expand(name, "").unwrap().ends_with("Run /p/t.")));
    assert_eq!(library.role("scout").unwrap().name, "p:scout");
}
