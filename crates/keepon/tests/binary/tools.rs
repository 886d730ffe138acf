//! The shell and the file tools, as a model meets them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use keepon_script::{Reply, Status};
use serde_json::json;

use crate::rig::{KEY, Rig, bash, call, in_each_dialect, say, steps};

/// One pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
\0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82";

#[test]
fn the_first_request_is_small_and_later_ones_only_grow() {
    in_each_dialect(|mut rig| {
        rig.model(steps([bash("echo 'Later.' > AGENTS.md"), bash("true")])).run(&[]).ok();
        let requests = rig.requests();
        assert!(requests[0].body.to_string().len() < 14 << 10 && requests[0].agent() == "lead");
        for pair in requests.windows(2) {
            assert_eq!((&pair[0].system, &pair[0].tools), (&pair[1].system, &pair[1].tools));
            assert!(pair[1].turns.starts_with(&pair[0].turns));
        }
    });
}

#[test]
fn commands_never_hang_and_their_output_is_made_fit() {
    let mut rig = Rig::new();
    rig.model(steps([
        bash("cat; test -t 1 || echo no terminal"),
        bash("sleep 600 & echo left a child"),
        call("bash", json!({"command": "echo so far; sleep 600", "timeout_s": 1})),
        bash(r"printf '\033[31mred\033[0m \377'"),
        bash("seq 200000"),
    ]));
    rig.run(&[]).ok();
    let texts = rig.results();
    assert_eq!((texts[0].trim(), texts[1].trim()), ("no terminal", "left a child"));
    assert!(texts[2].contains("Timed out") && texts[3].starts_with("red "), "{:?}", &texts[2..4]);
    assert!(texts[4].len() < 31_000 && texts[4].starts_with("1\n") && texts[4].trim().ends_with("200000"));
    assert!(texts[4].contains(rig.home.to_str().unwrap()), "it names the file with the rest");
}

#[test]
fn an_edit_changes_only_what_it_names() {
    let mut rig = Rig::new();
    let file = rig.write("real.sh", b"\xef\xbb\xbfone\r\ntwo\r\n\xe9 three");
    fs::set_permissions(&file, Permissions::from_mode(0o751)).unwrap();
    symlink("real.sh", rig.project.join("link")).unwrap();
    rig.model(steps([call("edit_file", json!({"path": "link", "old_text": "one\ntwo", "new_text": "1\n2"}))]));
    rig.run(&[]).ok();
    assert_eq!(fs::read(&file).unwrap(), b"\xef\xbb\xbf1\r\n2\r\n\xe9 three");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o751);
    assert!(rig.project.join("link").is_symlink());
}

#[test]
fn calls_take_effect_in_order_and_a_stale_write_is_refused() {
    let mut rig = Rig::new();
    let write = |content: &str| json!({"path": "deep/a", "content": content});
    let reply = Reply::call("write_file", write("mine\n"))
        .and_call("bash", json!({"command": "echo theirs >> deep/a"}))
        .and_call("write_file", write("stale\n"))
        .and_call("read_file", json!({"path": "deep/a"}))
        .and_call("edit_file", json!({"path": "deep/a", "old_text": "mine", "new_text": "ours"}));
    rig.model(steps([reply.into()])).run(&[]).ok();
    let errors: Vec<_> = rig.last_request().results().iter().map(|result| result.is_error).collect();
    assert_eq!(errors, [false, false, true, false, false]);
    assert_eq!(rig.read("deep/a"), "ours\ntheirs\n");
}

#[test]
fn search_passes_over_ignored_files() {
    let mut rig = Rig::new();
    for (path, text) in [(".gitignore", "built\n"), ("built/a.c", "needle"), ("src/b.c", "needle")] {
        rig.write(path, text);
    }
    rig.model(steps([call("grep", json!({"pattern": "need.e"})), call("glob", json!({"pattern": "**/*.c"}))]));
    rig.run(&[]).ok();
    assert!(rig.results().iter().all(|text| text.contains("src/b.c") && !text.contains("built")));
}

#[test]
fn an_image_is_shown_until_the_provider_refuses_it() {
    in_each_dialect(|mut rig| {
        rig.write("dot.png", PNG);
        let blind = Status::new(400, "invalid_request_error", "This model does not support image input");
        rig.model(steps([call("read_file", json!({"path": "dot.png"})), blind.into(), bash("true")])).run(&[]).ok();
        let images: Vec<usize> =
            rig.requests().iter().map(|it| it.turns.iter().map(|turn| turn.images).sum()).collect();
        assert_eq!(images, [0, 1, 0, 0]);
    });
}

#[test]
fn a_key_reaches_no_command_request_or_log_and_stays_in_its_file() {
    let mut rig = Rig::new();
    let content = format!("KEY={KEY}\n");
    rig.write(".env", &content);
    rig.model(|request| match request.step() {
        0 => bash("env > environment; cat .env"),
        1 => call("read_file", json!({"path": ".env"})),
        2 => call(
            "write_file",
            json!({"path": ".env", "content": request.results()[0].text.trim().to_owned() + "\nA=1\n"}),
        ),
        _ => say("done"),
    });
    let ended = rig.run(&["--json"]).ok();
    let transcript = rig.keepon(&["transcript"]).out;
    for text in [ended.out, ended.err, transcript, rig.read("environment"), rig.last_request().body.to_string()] {
        assert!(!text.contains(KEY), "{text}");
    }
    assert_eq!(rig.read(".env"), content);
}
