//! Commands that could throw away the person's changes, which are to `docs/notes.md`.

use super::*;

#[test]
fn only_discarding_the_persons_changes_asks() {
    World::new(Mode::Auto, &[])
        .commands(
            Asked,
            "git checkout docs
             git checkout HEAD -- '*.md'
             git checkout -f main
             git checkout -f -b other
             cd docs && git restore notes.md
             git -C docs restore .
             git --no-pager -C docs restore notes.md
             git -C /elsewhere restore a
             git --work-tree=src restore a
             git restore -SW :/
             git restore $FILE
             git restore 'd?cs'
             git restore --pathspec-from-file list
             git switch -f main
             git checkout-index -f -a
             git checkout-index -f docs/notes.md
             git read-tree --reset -u HEAD
             git rm -f docs/notes.md
             rm docs/notes.md
             shred docs/../docs/notes.md",
        )
        .commands(
            Allowed,
            "git checkout -- src
             git checkout -f -- src
             cd src && git restore .
             git -C src restore .
             git -C /tmp/scratch restore .
             git restore '*.rs'
             git restore --staged docs
             git checkout main
             git checkout -b docs
             git switch main
             git checkout-index -a
             git checkout-index -f src/a.rs
             git read-tree --reset HEAD
             git read-tree -m -u HEAD
             git rm docs/notes.md
             git rm --cached -f docs/notes.md
             rm docs/other.md",
        );
}

#[test]
fn a_link_is_removed_and_not_what_it_leads_to() {
    let mut world = World::new(Mode::Auto, &[]);
    world.theirs = [RealDisk.resolve(&world.project.join(".env"))];
    world.commands(Allowed, "rm alias\ngit restore alias").commands(Asked, "rm .env\nrm out/../project/.e*");
}

#[test]
fn a_clone_is_its_agents_own_to_spoil() {
    let mut world = World::new(Mode::Auto, &[]);
    let spoiling = "git checkout -f main\ngit reset --hard\ngit clean -fd\ngit stash drop\ngit config core.editor vi";
    world.commands(Asked, spoiling);
    world.workspace = world.home.join("slot");
    world.commands(Allowed, spoiling).commands(Asked, "git push\ngit config alias.a push");
}
