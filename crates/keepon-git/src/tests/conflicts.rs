//! Conflicts go back to the agent, and markers never land.

use super::*;

fn conflict(file: &str) -> Result<Land, Vec<String>> {
    Err(vec![file.into()])
}

fn clash(agent: &str, person: &str) -> Rig {
    let rig = Rig::new();
    rig.work(agent);
    rig.person(&format!("{person}; git add -A; git commit -qm Theirs"));
    assert_eq!(rig.prepare(1, "a"), conflict("list"));
    rig
}

#[test]
fn markers_block_until_they_are_gone() {
    for dodge in ["true", "echo x > x", "git add -A", "git commit -qam Done", "sed -i.b '/^[<>]/d' list; rm list.b"] {
        let rig = clash("echo a >> list", "echo b >> list");
        rig.agent(1, dodge);
        assert_eq!(rig.prepare(1, "a"), conflict("list"), "{dodge}");
        rig.agent(1, "grep -v '^[<=>]' list > new; mv new list");
        rig.complete(1, "a");
        assert_eq!(rig.person("cat list"), "start\na\nb");
    }
}

#[test]
fn a_conflict_without_markers_needs_a_decision() {
    let cases = [
        ("echo a >> list", "rm list", "git add list"),
        ("rm list", "echo b >> list", "rm list"),
        ("printf 'a\\0' > list", "printf 'b\\0' > list", "printf 'c\\0' > list"),
    ];
    for (agent, person, decision) in cases {
        let rig = clash(agent, person);
        assert_eq!(rig.prepare(1, "a"), conflict("list"), "{agent}");
        rig.agent(1, decision);
        rig.complete(1, "a");
    }
}

#[test]
fn a_conflict_outlives_a_change_of_slot() {
    for (agent, person) in [("echo a >> list", "echo b >> list"), ("printf 'a\\0' > list", "printf 'b\\0' > list")] {
        let rig = clash(agent, person);
        assert!(rig.save(1, "a") && rig.open(2, "a"));
        assert_eq!(rig.prepare(2, "a"), conflict("list"), "{agent}");
    }
}

#[test]
fn lines_that_only_look_like_markers_do_not_block() {
    let example = "printf '<<<<<<< a\\n1\\n=======\\n2\\n>>>>>>> b\\n\\n\\n\\n\\n'";
    let rig = Rig::with(&format!("{START}; {example} | tee list > doc; git add -A; git commit -qm Doc"), ".");
    rig.work("echo a >> list; mv doc moved; printf 'Heading\\n=======\\n' > notes");
    rig.person("echo b >> list; git commit -qam Theirs");
    assert_eq!(rig.prepare(1, "a"), conflict("list"));
    rig.agent(1, &format!("{example} > list; echo ab >> list"));
    rig.complete(1, "a");
}

#[test]
fn a_conflict_names_the_tasks_that_it_is_with() {
    let rig = Rig::new();
    rig.work("echo a >> list");
    for (task, file) in [("b", "list"), ("c", "notes")] {
        rig.open(2, task);
        rig.agent(2, &format!("echo {task} >> {file}"));
        rig.complete(2, task);
    }
    let work = rig.hand_in(1, "a", true).unwrap().0.work;
    assert_eq!(
        rig.stack("a", &work, None).answer,
        Stacked::Conflict { files: vec!["list".into()], tasks: vec!["b".into()] }
    );
}

#[test]
fn a_rename_and_the_projects_merge_rules_spare_a_conflict() {
    let rig = Rig::with(
        &format!("{START}; seq 20 > long; echo 'list merge=union' > .gitattributes; git add -A; git commit -qm More"),
        ".",
    );
    rig.work("echo a >> list; echo 21 >> long");
    rig.person("echo b >> list; git mv long moved; git commit -qam Theirs");
    rig.complete(1, "a");
    assert_eq!(rig.person("sort list | xargs; tail -1 moved"), "a b start\n21");
}
