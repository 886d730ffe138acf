//! What the rules close to a script, and what an admitted command opens again.

use keepon_sandbox::Closed;

use super::*;

fn has(closed: &Closed, path: PathBuf) -> bool {
    closed.patterns.iter().any(|pattern| pattern.path == path)
}

#[test]
fn rules_and_settings_are_closed_to_scripts() {
    let world = World::new(Mode::Auto, &["-Read(./.env)", "?Edit(gen/*.rs)", "+Edit(/.mcp.json)", "+Edit(log/**)"]);
    let ClosedPaths { hidden, read_only, spared } = closed_paths(&world.scene(&world.rules), None);
    let (project, home) = (|name| world.project.join(name), |name| world.home.join(name));
    assert!(has(&hidden, project(".env")) && !has(&read_only, project(".env")) && spared.is_empty());
    let generated = read_only.patterns.iter().find(|pattern| pattern.path == project("gen")).unwrap();
    assert_eq!((generated.glob.as_deref(), has(&hidden, project("gen"))), (Some("*.rs"), false));
    for path in [project(".team/config.json"), home(".gitconfig"), home(".git/hooks"), home("cache/keepon")] {
        assert!(has(&read_only, path.clone()), "{path:?}");
    }
    for path in [project(".git"), project(".git/config"), project(".mcp.json"), project("log")] {
        assert!(!has(&read_only, path.clone()), "{path:?}");
    }
    let plain = World::new(Mode::Auto, &[]);
    assert!(has(&closed_paths(&plain.scene(&plain.rules), None).read_only, plain.project.join(".mcp.json")));
}

#[test]
fn a_rule_on_a_folder_above_the_project_spares_the_project() {
    let mut world = World::new(Mode::Bypass, &[]);
    let above = format!("-Read({}/**)", world.project.parent().unwrap().display());
    world.rules = rules(&[&above], &world.project, &world.home).unwrap();
    world.reads(Allowed, "src/a.rs").reads(Denied, "../home/a");
    assert!(closed_paths(&world.scene(&world.rules), None).spared.contains(&world.project));
}

#[test]
fn an_admitted_command_opens_only_what_it_had_to_ask_about() {
    let world = World::new(Mode::Auto, &["?Read(./.env)", "?Edit(gen/**)"]);
    let opened = |command| {
        let ClosedPaths { hidden, read_only, .. } = closed_paths(&world.scene(&world.rules), Some(command));
        [hidden.approved, read_only.approved].map(|paths| {
            let project = RealDisk.resolve(&world.project);
            let names = paths.iter().map(|path| path.strip_prefix(&project).unwrap().display().to_string());
            names.collect::<Vec<_>>().join(" ")
        })
    };
    assert_eq!(opened("cat src/a.rs - < alias > gen/a"), [".env", "gen/a"]);
    assert_eq!(opened("cat .env gen/b > a; touch .mcp.json b"), [".env", ".mcp.json"]);
}

#[test]
fn gits_settings_are_open_only_to_a_command_that_runs_nothing_else() {
    let world = World::new(Mode::Auto, &[]);
    let protected = [world.project.join(".git/config"), world.project.join(".git/hooks")];
    let scene = Scene { protected: &protected, ..world.scene(&world.rules) };
    let opened = |scene: &Scene, command| closed_paths(scene, Some(command)).read_only.approved;
    for command in ["git config user.name A && echo done", "git remote add a b", "git push -u a b >/dev/null <a"] {
        assert_eq!(opened(&scene, command), [RealDisk.resolve(&protected[0])], "{command}");
        assert!(opened(&Scene { own_repository: true, ..scene }, command).is_empty(), "{command}");
    }
    for command in [
        "git config user.name A; make",
        "git config user.name A; git status",
        "git config user.name A > a",
        "git config -e",
        "git -c a=b branch",
        "git push a b",
        "git remote update",
        "git branch $x",
        "./git branch",
        "cd src && git branch a",
        "A=b git branch",
        "git branch a; eval \"$x\"",
        "git branch a; bash -c \"ls $x\"",
        "git branch a; ls $((x))",
        "ls",
    ] {
        assert!(opened(&scene, command).is_empty(), "{command}");
    }
}

#[test]
fn what_is_private_stays_so_unless_it_is_opened_itself() {
    let world = World::new(Mode::Auto, &[]);
    let home = RealDisk.resolve(&world.home);
    let (private, readable) =
        ([".ssh", ".aws", "slot"].map(|name| home.join(name)), [home.join(".aws/a"), home.clone()]);
    let workspace = &home.join("slot");
    let scene = Scene { private: &private, readable: &readable, workspace, ..world.scene(&world.rules) };
    for (name, is_open) in [(".ssh/id", false), (".aws/b", false), (".aws/a", true), ("slot/a", true), ("a", true)] {
        let path = home.join(name);
        let command = &format!("cat {}", path.display());
        let actions = [Action::Read(&path), Action::Command { command, unsandboxed: false }];
        assert_eq!(actions.map(|action| decide(&scene, &action) == Verdict::Allow), [is_open; 2], "{name}");
        assert_eq!(read_filter(&scene)(&path), is_open, "{name}");
    }
    let outside = Action::Command { command: "ls", unsandboxed: true };
    assert_ne!(decide(&Scene { mode: Mode::Ask, ..scene }, &outside), Verdict::Allow);
    assert_eq!(decide(&Scene { mode: Mode::Ask, private: &[], ..scene }, &outside), Verdict::Allow);
}
