//! What a question says, and which rules it offers.

use super::*;

fn question(world: &World, command: &str) -> (String, Vec<String>) {
    match decide(&world.scene(&world.rules), &Action::Command { command, unsandboxed: false }) {
        Verdict::Ask { why, always, .. } => (why, always),
        other => panic!("{command}: {other:?}"),
    }
}

#[test]
fn a_question_names_its_part_and_offers_the_narrowest_rules() {
    let world = World::new(Mode::Ask, &[]);
    let (why, always) = question(&world, "ls && make a; make b; make a");
    assert_eq!(why, "`make a` needs approval in ask mode");
    assert_eq!(always, ["Bash(make a)", "Bash(make b)"]);
    assert_eq!(question(&world, "ls && make $x").1, ["Bash(ls && make $x)"]);
    assert_eq!(question(&world, "f=a; echo > $f").1, ["Bash(f=a; echo > $f)"]);
    let exposed = World { sandbox: false, ..World::new(Mode::Auto, &[]) };
    assert!(question(&exposed, "make").0.ends_with("this system has no sandbox"));
}

#[test]
fn a_rule_is_matched_against_each_spelling_of_a_part_and_no_more() {
    World::new(Mode::Bypass, &["-Bash(./run.sh:*)", "-Bash(git push:*)", "-Bash(* --force)", "-Bash(make clean:*)"])
        .commands(Denied, "A=b ./run.sh now\nsync --force")
        .commands(Asked, "git -C src $x\nmake $x")
        .commands(Allowed, "ls # --force\nmake -C $x");
    World::new(Mode::Bypass, &["-Bash(cat * | wc)"]).commands(Denied, "cat a | wc").commands(Allowed, "cat a; wc");
    World::new(Mode::Ask, &["+Bash(rsync:*)"]).commands(Allowed, "rsync -delete a b");
}

#[test]
fn only_listed_hosts_are_fetched_from() {
    let (world, hosts) = (World::new(Mode::Bypass, &[]), ["docs.test".parse().unwrap()]);
    let scene = Scene { hosts: Some(&hosts), ..world.scene(&world.rules) };
    let is_allowed = |url| decide(&scene, &Action::Fetch { url }) == Verdict::Allow;
    assert_eq!(["https://docs.test/a", "https://other.test/a"].map(is_allowed), [true, false]);
}

#[test]
fn a_rule_on_arguments_that_are_not_looked_at_asks_and_never_allows() {
    let other = |tool| [Action::Other { tool, changes: true }];
    World::new(Mode::Bypass, &["-Agent(model:opus)", "-CronCreate(durable:true)"])
        .check(Asked, [Action::Agent { name: "explore" }])
        .check(Asked, other("schedule_cron"));
    let mcp = |name| [Action::Mcp { name, full_name: name, read_only: false }];
    World::new(Mode::Auto, &["+mcp__db__add(a)", "+mcp__db__get", "+mcp__my-db"])
        .check(Asked, [mcp("mcp__db__add"), mcp("mcp__db__get__all"), mcp("mcp__my_db__add")].concat())
        .check(Allowed, mcp("mcp__my-db__add"));
    World::new(Mode::Auto, &["+mcp__db__add(a)"])
        .check(Allowed, [Action::Mcp { name: "mcp__db__add", full_name: "", read_only: true }]);
}
