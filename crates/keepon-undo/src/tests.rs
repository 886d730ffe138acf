//! Turns on real folders.

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::*;

struct Scene {
    _scratch: TempDir,
    project: PathBuf,
    history: History,
    turns: std::cell::Cell<i64>,
}

impl Scene {
    /// keepon's own folder lies inside the project, as when that is the home folder.
    fn new(script: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let project = scratch.path().canonicalize().unwrap();
        let (data, git_dir) = (project.join(".data"), script.contains("git init -q .").then(|| project.join(".git")));
        let history = History::new(&data, &project, git_dir.as_deref(), vec![data.clone()]);
        let scene = Self { _scratch: scratch, project, history, turns: 0.into() };
        scene.sh(script);
        scene
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let script = format!("commit() {{ git -c user.name=a -c user.email=a@b commit -q \"$@\"; }}; {script}");
        let mut sh = Command::new("sh");
        sh.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        let ran = sh.args(["-ec", &script]).current_dir(&self.project).output().unwrap();
        assert!(ran.status.success(), "{script}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8_lossy(&ran.stdout).into_owned()
    }

    fn record(&self, id: i64) -> Recording {
        self.history.record(Turn { session: "s".into(), id, title: String::new() }).unwrap()
    }

    fn turn(&self, script: &str) {
        let recording = self.record(self.turns.replace(self.turns.get() + 1));
        self.sh(script);
        recording.finish().unwrap();
    }

    fn files(&self) -> String {
        self.sh("find . -name .git -prune -o -name .data -prune -o -type l -print -o -type f -exec cksum {} + \
                 | sort; find . -name .git -prune -o -type f -perm -100 -print")
    }

    fn undo(&self) -> Vec<(String, Reason)> {
        self.history.go(Direction::Undo).unwrap().left.into_iter().collect()
    }
}

#[test]
fn turns_go_back_and_forth_byte_for_byte() {
    for repository in ["true", "git init -q .; git add -f forced a; commit -m start"] {
        let scene = Scene::new(&format!(
            r"printf 'a\r\n' > a; echo '* text=auto' > .gitattributes; echo 1 > forced; mkdir d; echo 2 > d/f
              echo 3 > ':*'; echo 4 > e; ln -s a link; git init -q sub; echo 5 > sub/f; {repository}
              if [ -d .git ]; then echo forced > .gitignore; fi"
        ));
        let start = scene.files();
        scene.turn(r"echo b > a; chmod +x e; echo 0 | tee forced sub/f sub/new ':*'; git init -q empty");
        let first = scene.files();
        scene.turn("true");
        scene.turn("rm -r d a link; ln -s sub d; mkdir -p a/b; echo c > a/b/c; echo 6 > link");
        let second = scene.files();
        for (direction, expected) in [
            (Direction::Undo, &first),
            (Direction::Undo, &start),
            (Direction::Redo, &first),
            (Direction::Redo, &second),
        ] {
            assert!(scene.history.go(direction).unwrap().left.is_empty());
            assert_eq!(&scene.files(), expected);
        }
        assert!(matches!(scene.history.go(Direction::Redo), Err(Error::NothingToRedo)));
    }
}

#[test]
fn the_persons_work_and_repository_are_left_alone() {
    let scene = Scene::new("git init -q .; echo 1 | tee a b c; chmod 600 c; git add a; echo x > .git/info/exclude");
    let repository = || scene.sh("find .git -type f -exec cksum {} + | sort");
    let before = repository();
    scene.turn("echo 2 | tee a c x; rm b");
    scene.sh("echo mine > a; mkdir b; echo mine > b/f");
    assert_eq!(scene.undo(), [("a".into(), Reason::ChangedSince), ("b".into(), Reason::InTheWay)]);
    assert_eq!(scene.sh("cat a b/f c x; find c -perm 600"), "mine\nmine\n1\n2\nc\n");
    assert_eq!(repository(), before);
    scene.turn("echo 3 > c");
    assert!(matches!(scene.history.go(Direction::Redo), Err(Error::NothingToRedo)));
}

#[test]
fn a_file_that_only_lost_its_pattern_is_not_deleted() {
    for since in ["true", "echo other > .gitignore"] {
        let scene = Scene::new("echo .env > .gitignore; echo key > .env");
        scene.turn("rm .gitignore");
        scene.sh(since);
        assert!(scene.undo().contains(&(".env".into(), Reason::Ignored)));
        assert_eq!(scene.sh("cat .env"), "key\n");
    }
}

#[test]
fn a_large_file_is_named_and_never_touched() {
    let grow = |name| format!("dd if=/dev/null of={name} bs=1048576 seek={} 2>&1", MAX_FILE_MIB + 1);
    let scene = Scene::new(&format!("{}; echo 1 > small", grow("big")));
    let recording = scene.record(1);
    assert_eq!(recording.left_out, ["big"]);
    scene.sh(&format!("echo 2 > big; {}", grow("small")));
    recording.finish().unwrap();
    let files = scene.files();
    assert_eq!(scene.undo(), [("big".into(), Reason::NotSaved), ("small".into(), Reason::NotSaved)]);
    assert_eq!(scene.files(), files);
}

#[test]
fn what_the_queue_landed_stays() {
    let scene = Scene::new("git init -q .; commit --allow-empty -m start");
    scene.turn("echo 1 | tee own landed; git add landed; commit -m Work -m 'Task: a'");
    scene.turn("echo 1 > more; git add more; commit -m More -m 'Task: b'");
    assert_eq!(scene.undo(), [("landed".into(), Reason::Landed)]);
    assert_eq!(scene.sh("ls"), "landed\nmore\n");
}

#[test]
fn edits_during_a_question_or_after_a_kill_are_the_persons() {
    let scene = Scene::new("echo 1 | tee a b c d");
    let recording = scene.record(1);
    scene.sh("echo 2 > a");
    assert!(matches!(scene.history.go(Direction::Undo), Err(Error::Busy)));
    recording.finish().unwrap();
    scene.sh("echo mine > b");
    let recording = scene.record(1);
    scene.sh("echo 2 > c");
    recording.beat();
    drop(recording);
    scene.sh("until [ -n \"$(find d -newer .data/undo/*/pulse-*)\" ]; do echo mine > d; done");
    assert_eq!(scene.undo(), [("d".into(), Reason::ChangedSince)]);
    assert_eq!(scene.sh("cat a b c d"), "1\nmine\n1\nmine\n");
}

#[test]
fn old_turns_make_room_and_the_rest_still_go_back() {
    let scene = Scene::new("true");
    (0..100).for_each(|turn| scene.turn(&format!("echo {turn} > a")));
    (0..50).for_each(|_| assert_eq!(scene.undo(), []));
    assert_eq!(scene.sh("cat a"), "49\n");
    assert!(matches!(scene.history.go(Direction::Undo), Err(Error::NothingToUndo)));
}
