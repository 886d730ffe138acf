//! The public operations, on real files in scratch folders.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use tempfile::TempDir;

use super::*;

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn tree(files: &[(&str, &[u8])]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, content) in files {
        let path = dir.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    dir
}

fn shown(name: &str, content: &[u8], offset: Option<usize>, limit: Option<usize>) -> String {
    match read(&tree(&[(name, content)]).path().join(name), offset, limit).map(|read| read.content) {
        Ok(Content::Text(text)) => text,
        Ok(Content::Image { media_type, base64 }) => format!("{media_type} {base64}"),
        Err(error) => error.to_string(),
    }
}

fn query(pattern: &str) -> Query {
    Query { pattern: pattern.into(), ..Query::default() }
}

#[track_caller]
fn has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part) && text.chars().count() <= 30_000, "{part:?} is not in {text:?}");
}

#[test]
fn reads_numbered_lines() {
    assert_eq!(
        shown("a", b"\xef\xbb\xbfa\r\n\r\nb\xff", None, None),
        "     1\ta\n     2\t\n     3\tb\u{fffd}\n(The file is not UTF-8. Other bytes show as \u{fffd}, and an edit can add only ASCII to it.)\n"
    );
    assert_eq!(
        shown("a", b"a\nb\n", Some(2), Some(usize::MAX)),
        "     2\tb\n(That is the end. The file has 2 lines.)\n"
    );
    has(shown("a", b"a\nb\nc\n", Some(0), Some(2)), "2\tb\n(The file has 3 lines. Read on with offset=3.)");
    has(shown("a", b"a\nb\n", Some(usize::MAX), None), "has 2 lines");
    has(shown("a", ("字".repeat(9000) + "\nnext").as_bytes(), None, None), "字…\n     2\tnext\n(Lines are cut");
    has(shown("a", ("x".repeat(99) + "\n").repeat(999).as_bytes(), None, None), "offset=");
}

#[test]
fn tells_kinds_of_file_apart() {
    let png = BASE64_STANDARD.decode(PNG).unwrap();
    let wide = [&png[..16], &9000_u32.to_be_bytes(), &png[20..]].concat();
    let heavy = [png.clone(), vec![0; 4_000_000]].concat();
    let cases: [(&str, &[u8], &str); 9] = [
        ("a", b"", "is empty"),
        ("a", b"\x7fELF\0", "binary"),
        ("a", b"\xff\xfea\0", "UTF-16"),
        ("a", &png, PNG),
        ("a.JPG", &png, "image/png"),
        ("a.png", b"<html>not found</html>", "is not PNG"),
        ("a.png", &png[..45], "cut short"),
        ("a.png", &wide, "9000x1"),
        ("a.png", &heavy, "5 MB"),
    ];
    for (name, content, part) in cases {
        has(shown(name, content, None, None), part);
    }
}

#[test]
fn refuses_what_is_no_file() {
    let dir = tree(&[("src/main.rs", b"")]);
    assert!(std::process::Command::new("mkfifo").arg(dir.path().join("pipe")).status().unwrap().success());
    for (name, part) in [("src", "folder"), ("pipe", "a pipe"), ("src/mian.rs", "main.rs?"), ("x/y", "with glob")] {
        let path = dir.path().join(name);
        has(read(&path, None, None).unwrap_err(), part);
        has(plan_edit(&path, "a", "b", false, None).unwrap_err(), part);
    }
    assert!(fingerprint(&dir.path().join("pipe")).is_err());
    assert_eq!(fingerprint(&dir.path().join("gone")).unwrap(), None);
    has(grep(&query("a"), dir.path(), dir.path(), &|_| true).unwrap(), "Could not be read: pipe");
}

#[test]
fn reads_the_head_of_a_huge_file() {
    let dir = tree(&[("log", "line\n".repeat(9000).as_bytes())]);
    let path = dir.path().join("log");
    fs::File::options().write(true).open(&path).unwrap().set_len(1 << 33).unwrap();
    assert_eq!(Some(read(&path, None, Some(3)).unwrap().seen.fingerprint()), fingerprint(&path).unwrap().as_deref());
    has(plan_edit(&path, "a", "b", false, None).unwrap_err(), "128 MiB");
}

#[test]
fn edits_keep_every_other_byte() {
    let cases: [(&[u8], &str, &str, &[u8]); 8] = [
        (b"\xef\xbb\xbfone\r\ntwo\r\nthree", "one\ntwo", "one\n$1 & 2", b"\xef\xbb\xbfone\r\n$1 & 2\r\nthree"),
        (b"caf\xe9\nport = 1\n", "port = 1", "port = 2", b"caf\xe9\nport = 2\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", b"A\r\nb\nc\r\nD\n"),
        (b"a\r\nb\r\nc", "\nb", "", b"a\r\nc"),
        (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
        (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
        (b"x\r\nx\n", "x", "y\nz", b"y\r\nz\r\ny\nz\n"),
    ];
    for (file, old, new, expected) in cases {
        assert_eq!(edit::replace(file, old, new, true).unwrap().content.as_bstr(), expected.as_bstr());
    }
}

#[test]
fn an_edit_means_the_same_with_any_endings() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = |pieces: &[&str], most| -> String {
        (0..random.usize(1..most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    };
    for _ in 0..3000 {
        let plain = ["a", "é", "è", "\n"];
        let (file, old, new) = (text(&["a", "é", "\n", "\r\n"], 14), text(&plain, 4), text(&plain, 5));
        let lf = file.replace("\r\n", "\n");
        match edit::replace(file.as_bytes(), &old, &new, true) {
            Ok(edited) => assert_eq!(edited.content.replace("\r\n", "\n"), lf.replace(&old, &new).as_bytes()),
            Err(_) => assert!(old == new || !lf.contains(&old)),
        }
    }
}

#[test]
fn a_refused_edit_says_how_to_mend_it() {
    let file = b"fn main() {\n\tlet total = 1;\n}\nx\nx\nx\ncaf\xe9\n";
    for (old, part) in [
        ("", "is empty"),
        ("new", "are the same"),
        ("x", "3 places (at lines 4, 5, 6)"),
        ("x\nx", "2 places (at lines 4, 5)"),
        ("    let total = 1;", "only in whitespace"),
        ("let totals = 2;", "     2\t\tlet total = 1;"),
        ("caf\u{fffd}", "not UTF-8"),
        ("zebra", "Nothing like it"),
    ] {
        has(edit::replace(file, old, "new", false).err().unwrap(), part);
    }
}

#[test]
fn never_overwrites_what_was_not_seen() {
    let dir = tree(&[("a", b"\xef\xbb\xbfmine\r\n")]);
    let path = dir.path().join("a");
    has(plan_write(&path, "x", None).unwrap_err(), "Read it first");
    let seen = read(&path, None, None).unwrap().seen;
    let late = plan_edit(&path, "mine", "late", false, None).unwrap();
    let change = plan_write(&path, "theirs\n", Some(&seen)).unwrap();
    has(&change.diff, "+\u{feff}theirs");
    let intended = change.seen.fingerprint().to_owned();
    change.apply().unwrap();
    assert_eq!(fingerprint(&path).unwrap(), Some(intended));
    has(late.apply().unwrap_err(), "has changed");
    has(plan_write(&path, "x", Some(&seen)).unwrap_err(), "has changed");
    has(
        plan_edit(&path, "theirs", "x", false, Some(&seen)).unwrap().summary(dir.path()),
        "Edited a at line 1. The file had changed",
    );
    assert_eq!(fs::read(&path).unwrap(), b"\xef\xbb\xbftheirs\r\n");
    fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
    has(plan_edit(&path, "theirs", "x", false, None).unwrap_err(), "read-only");
}

#[test]
fn writes_keep_modes_and_links() {
    let dir = tree(&[("script", b"old"), ("first", b"old"), ("plain", b"")]);
    let at = |name| dir.path().join(name);
    let mode = |name| at(name).metadata().unwrap().permissions().mode() & 0o777;
    fs::set_permissions(at("script"), Permissions::from_mode(0o751)).unwrap();
    symlink("script", at("link")).unwrap();
    symlink("deep/er/new", at("dangling")).unwrap();
    fs::hard_link(at("first"), at("second")).unwrap();
    plan_edit(&at("link"), "old", "new", false, None).unwrap().apply().unwrap();
    plan_edit(&at("first"), "old", "much longer", false, None).unwrap().apply().unwrap();
    plan_edit(&at("first"), "much longer", "new", false, None).unwrap().apply().unwrap();
    plan_write(&at("dangling"), "new", None).unwrap().apply().unwrap();
    for name in ["script", "second", "deep/er/new"] {
        assert_eq!(fs::read(at(name)).unwrap(), b"new");
    }
    assert!(at("link").is_symlink() && at("dangling").is_symlink());
    assert_eq!((mode("script"), mode("deep/er/new")), (0o751, mode("plain")));
    assert!(plan_write(&at("folder/"), "x", None).unwrap().apply().is_err());
    assert_eq!(dir.path().read_dir().unwrap().count(), 7, "a temporary file was left");
}

fn project() -> TempDir {
    let names = ["build/x.rs", "src/y.rs", "src/deep/z.rs", ".hidden/h.rs", "secret.rs", "notes.txt", "sub/.git/g.rs"];
    let files = names.map(|name| (name, &b"one\r\nneedle\r\n"[..]));
    tree(&[&files[..], &[(".gitignore", b"\xef\xbb\xbfbuild/\r\n"), ("blob", b"\0\nneedle\n")]].concat())
}

#[test]
fn finds_files() {
    let dir = project();
    let absolute = format!("{}/src/*.rs", dir.path().display());
    for (pattern, root, expected) in [
        ("**/*.rs", "", ".hidden/h.rs\nsrc/deep/z.rs\nsrc/y.rs\n"),
        ("*.{rs,md}", "src", "src/deep/z.rs\nsrc/y.rs\n"),
        ("./src/*.rs", "", "src/y.rs\n"),
        ("src/*.rs", "src", "src/y.rs\n"),
        (&absolute, "", "src/y.rs\n"),
        ("deep/", "", "src/deep/z.rs\n"),
        ("*.rs", "build", "build/x.rs\n"),
        ("*.txt", "notes.txt", "notes.txt\n"),
    ] {
        let found = glob(pattern, &dir.path().join(root), dir.path(), &|path| !path.ends_with("secret.rs"));
        assert_eq!(found.unwrap().split('(').next(), Some(expected), "{pattern}");
    }
    for pattern in ["[", "../*", &("{".repeat(900) + &"}".repeat(900))] {
        has(glob(pattern, dir.path(), dir.path(), &|_| true).unwrap_err(), "not usable");
    }
}

#[test]
fn finds_lines() {
    let dir = project();
    let search = |pattern, root, glob: Option<&str>| {
        grep(&Query { glob: glob.map(Into::into), ..query(pattern) }, &dir.path().join(root), dir.path(), &|_| true)
    };
    assert_eq!(
        search("^need.e$", "", Some("!*.rs")).unwrap(),
        "notes.txt:2:needle\n(Binary files that match, not shown: blob)\n"
    );
    assert_eq!(search("one", "src/y.rs", None).unwrap(), "src/y.rs:1:one\n");
    has(search("(", "", None).unwrap_err(), "backslash");
    has(search("a", "srcc", None).unwrap_err(), "/src?");
    fs::write(dir.path().join("long"), ("字".repeat(999) + "needle\n").repeat(400)).unwrap();
    has(search("needle$", "long", None).unwrap(), "字needle\n(Cut: there are 400 in all.");
}

#[test]
fn an_ignore_file_above_a_repository_does_not_count() {
    let dir = tree(&[(".gitignore", b"*\n"), ("repo/.git/HEAD", b""), ("repo/a", b"")]);
    let repo = dir.path().join("repo");
    assert_eq!(glob("*", &repo, &repo, &|_| true).unwrap(), "a\n");
}

#[test]
fn completes_paths() {
    let dir = project();
    assert_eq!(complete_path(dir.path(), "src/", 2), ["src/deep/", "src/y.rs"]);
    assert_eq!(complete_path(dir.path(), "Z.r", 5), ["src/deep/z.rs"]);
    assert_eq!(complete_path(dir.path(), "x.rs", 5), [""; 0]);
}

#[test]
fn no_damaged_image_header_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let heads: [&[u8]; 6] =
        [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF89a", b"RIFF\xff\0\0\0WEBPVP8", b"\0\0\0\x0cftyp", b"\0"];
    for head in heads.iter().cycle().take(6000) {
        let tail = (0..random.usize(..60)).map(|_| random.choice(*b"\0\x01\x02\xff\xc0 LX").unwrap());
        let bytes: Vec<u8> = head.iter().copied().chain(tail).collect();
        assert!(matches!(image::encode(&bytes[..]), Err(Cause::Image(_))), "{bytes:?}");
    }
}

#[test]
fn a_write_takes_away_what_a_killed_one_left() {
    let dir = tree(&[(&atomic::draft_name(Path::new("a.txt")), b"half")]);
    plan_write(&dir.path().join("a.txt"), "whole", None).unwrap().apply().unwrap();
    let names: Vec<_> = fs::read_dir(dir.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, ["a.txt"]);
}

#[test]
fn a_file_is_replaced_only_once_all_of_it_was_shown() {
    let dir = tree(&[("a", (1..=20).map(|n| format!("line {n}\n")).collect::<String>().as_bytes())]);
    let path = dir.path().join("a");
    let part = |offset, limit| read(&path, Some(offset), Some(limit)).unwrap().seen;
    let ends = part(15, 9).and(Some(part(1, 5)));
    has(plan_write(&path, "x", Some(&ends)).unwrap_err(), "offset=6");
    let all = part(4, 11).and(Some(ends));
    assert!(plan_write(&path, "x", Some(&part(2, 1).and(Some(all.clone())))).is_ok());
    assert!(matches!(plan_edit(&path, "line 9", "nine", false, Some(&all)).unwrap().seen, Seen::Whole(_)));
    let blind = plan_edit(&path, "line 9", "nine", false, None).unwrap();
    has(blind.summary(dir.path()), "at line 9.\n     6\tline 6\n     7\tline 7\n     8\tline 8\n     9\tnine\n    10");
    assert!(matches!(blind.seen, Seen::Part { .. }));
    fs::write(&path, "x".repeat(3000)).unwrap();
    has(plan_write(&path, "x", Some(&part(1, 1))).unwrap_err(), "only part");
}

#[test]
fn encodings_are_never_mixed() {
    let dir = tree(&[("a", b"caf\xe9\nQuit\n"), ("wide", b"\xff\xfea\0")]);
    let path = dir.path().join("a");
    has(plan_edit(&path, "Quit", "Arrêter", false, None).unwrap_err(), "not UTF-8");
    has(plan_write(&path, "caf\n", Some(&read(&path, None, None).unwrap().seen)).unwrap_err(), "not UTF-8");
    has(plan_edit(&dir.path().join("wide"), "a", "bb", false, None).unwrap_err(), "UTF-16");
    has(grep(&query("café"), dir.path(), dir.path(), &|_| true).unwrap(), "only an ASCII pattern can match: a");
}

#[test]
fn grep_has_ripgreps_usual_options() {
    let dir = tree(&[("a.py", b"1\nHit\n3\n4\n5\nhit\n"), ("b.rs", b"hit\n")]);
    for (query, expected) in [
        (Query { context: 1, ..query("Hit") }, "a.py-1-1\na.py:2:Hit\na.py-3-3\n"),
        (Query { after: Some(1), ..query("Hit|5") }, "a.py:2:Hit\na.py-3-3\n--\na.py:5:5\na.py-6-hit\n"),
        (Query { ignore_case: true, count: true, ..query("HIT") }, "a.py:2\nb.rs:1\n"),
        (Query { files_only: true, file_type: Some("py".into()), ..query("hit") }, "a.py\n"),
        (Query { multiline: true, ..query(r"3\n4") }, "a.py:3:3\na.py:4:4\n"),
        (Query { offset: 1, head_limit: 1, ..query("hit") }, "b.rs:1:hit\n"),
    ] {
        assert_eq!(grep(&query, dir.path(), dir.path(), &|_| true).unwrap(), expected);
    }
    let cut = grep(&Query { head_limit: 1, ..query("it") }, dir.path(), dir.path(), &|_| true);
    has(cut.unwrap(), "Matches in each file: b.rs: 1, a.py: 2");
}

#[test]
fn a_search_names_what_it_passed_over() {
    let dir = project();
    symlink("src", dir.path().join("linked")).unwrap();
    let find = |pattern| glob(pattern, dir.path(), dir.path(), &|path| !path.ends_with("src/y.rs")).unwrap();
    has(find("x.rs"), "as `path`: linked)\n(What is ignored is not searched, unless you give it as `path`: build)");
    assert_eq!(find("build/*.rs"), "build/x.rs\n");
    has(find("linked/**/*.rs"), "linked/deep/z.rs\n(1 file was not searched");
}

#[test]
fn brackets_are_a_range_or_a_name() {
    let dir = tree(&[("app/[post-id]/[[...slug]]/v2.ts", b"")]);
    for pattern in ["app/[post-id]/**", "app/[post-id]/[[...slug]]/v[0-9].ts", r"app/\[post-id\]/*/*"] {
        has(glob(pattern, dir.path(), dir.path(), &|_| true).unwrap(), "v2.ts");
    }
}
