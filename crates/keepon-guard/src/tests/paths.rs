//! Where a rule's path begins, and how links and wildcards bear on it.

use super::*;

/// An agent in a clone, under these rules from the project's settings.
fn in_a_clone(mode: Mode, texts: &[&str]) -> World {
    let world = World::new(mode, texts);
    World { workspace: world.home.join("slot"), ..world }
}

#[test]
fn in_a_clone_a_rule_shuts_the_project_too_and_allows_only_the_clone() {
    for rule in ["/conf/a", "conf/a"] {
        in_a_clone(Mode::Bypass, &[&format!("-Edit({rule})")]).edits(Denied, "conf/a ../../project/conf/a");
        in_a_clone(Mode::Ask, &[&format!("+Edit({rule})")])
            .edits(Allowed, "conf/a")
            .edits(Asked, "../../project/conf/a");
    }
    let mut world = in_a_clone(Mode::Ask, &[]);
    let allowing = format!("+Edit(/{}/conf/**)", world.project.display());
    world.rules = rules(&[&allowing], &world.project, &world.home).unwrap();
    world.edits(Allowed, "../../project/conf/a").edits(Asked, "conf/a");
}

#[test]
fn a_rule_from_the_persons_own_settings_begins_at_their_folder() {
    let mut world = World::new(Mode::Bypass, &[]);
    world.rules = rules(&["-Edit(/notes/**)"], &world.home, &world.home).unwrap();
    world.edits(Denied, "../home/notes/a").edits(Allowed, "notes/a");
}

#[test]
fn a_rule_on_a_link_shuts_what_it_leads_to() {
    World::new(Mode::Bypass, &["-Read(./alias)", "-Edit(out/slot/**)"])
        .reads(Denied, ".env")
        .edits(Denied, "../home/slot/a");
}

#[test]
fn settings_ask_under_any_name() {
    let world = World::new(Mode::Auto, &[]);
    symlink("../conf", world.project.join("src/.git")).unwrap();
    symlink(".git/hooks", world.project.join("hooks")).unwrap();
    symlink("../src/a.rs", world.project.join("conf/.mcp.json")).unwrap();
    symlink("shared.json", world.project.join(".mcp.json")).unwrap();
    world.edits(Asked, "src/.git/a hooks/a conf/.mcp.json shared.json").edits(Allowed, "conf/a src/a.rs");
}

#[test]
fn a_clone_inside_keepons_state_is_open_and_the_rest_of_that_is_not() {
    let mut world = in_a_clone(Mode::Auto, &[]);
    (world.protected, world.writable) = ([world.home.clone()], [world.home.clone()]);
    world.edits(Allowed, "a").edits(Asked, "../a");
    (world.protected, world.workspace) = ([world.project.join("conf")], world.project.clone());
    world.edits(Asked, "conf/a");
}

#[test]
fn only_a_deny_on_reading_bears_on_editing() {
    World::new(Mode::Bypass, &["-Read(a)", "?Read(b)", "-Edit(c)"])
        .edits(Denied, "a c")
        .edits(Allowed, "b")
        .reads(Allowed, "c");
}

#[test]
fn a_star_passes_over_hidden_files_as_it_does_in_bash() {
    World::new(Mode::Bypass, &["-Read(./.env)", "-Read(conf/*.key)"])
        .commands(Allowed, "cat *nv")
        .commands(Denied, "cat .*nv\nwc conf/*");
}

#[test]
fn a_path_in_a_rule_has_a_longest_length() {
    let parses = |length| rules(&[&format!("-Read({})", "a".repeat(length))], Path::new("/p"), Path::new("/h")).is_ok();
    assert_eq!([4096, 4097, 5000].map(parses), [true, false, false]);
}

#[test]
fn the_disk_that_defers_to_git_is_else_the_real_one() {
    let world = World::new(Mode::Auto, &[]);
    let facts = |disk: &dyn Disk| {
        let paths = [world.project.join("alias"), "/tmp/no/such".into(), "/".into()];
        (
            paths.map(|path| (disk.resolve(&path), disk.exists(&path), disk.is_temporary(&path))),
            disk.expand(&world.project, "conf/*"),
        )
    };
    assert_eq!(facts(&DeferringDisk::default()), facts(&RealDisk));
}
