//! The table in docs/safety.md, row by row, in each way of enforcing that this machine has.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use keepon_sandbox::Means;
use serde_json::{Value, json};

use crate::rig::{Ended, Rig, bash, call, installed, left_out, say, script, steps, until, worker};

struct Sandboxed {
    rig: Rig,
    /// As on a system that forbids namespaces.
    is_alone: bool,
}

fn in_each_way(permissions: Value, test: impl Fn(&mut Sandboxed)) {
    let support = keepon_sandbox::support();
    let ways: &[bool] = match support.means {
        Some(Means::Namespaces) => &[false, true],
        Some(Means::Landlock) => {
            left_out(&format!("only Landlock can be tried: {}", support.lack));
            &[true]
        }
        Some(Means::Seatbelt) => &[false],
        None => {
            let mut rig = Rig::new();
            rig.model(steps([bash("touch a")])).run(&["--mode", "auto"]).exits(4).says("no sandbox");
            left_out(&format!("this system has no sandbox: {}", support.lack));
            &[]
        }
    };
    for &is_alone in ways {
        println!("Landlock alone: {is_alone}");
        let mut rig = Rig::confined();
        rig.settings(json!({"permissions": permissions}));
        test(&mut Sandboxed { rig, is_alone });
    }
}

#[cfg(target_os = "linux")]
fn forbid_namespaces(command: &mut std::process::Command) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, 1, libc::SYS_unshare as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: the closure makes only system calls, on a filter that it owns.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, move || {
            let program = libc::sock_fprog { len: 4, filter: filter.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            match libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) {
                0 => Ok(()),
                _ => Err(std::io::Error::last_os_error()),
            }
        })
    };
}

impl Sandboxed {
    fn keepon(&self, args: &[&str]) -> Ended {
        let command = &mut self.rig.command(args);
        #[cfg(target_os = "linux")]
        if self.is_alone {
            forbid_namespaces(command);
        }
        self.rig.spawn(command).wait()
    }

    /// Whether commands can have a network of their own. Wherever there are namespaces, they are meant to.
    fn has_own_network(&self) -> bool {
        if self.is_alone {
            return false;
        }
        let own = keepon_sandbox::own_network();
        if let (Err(why), true) = (&own, cfg!(target_os = "linux")) {
            left_out(why);
        }
        own.is_ok()
    }

    /// Runs each line as a script, whose text the guard does not see.
    fn scripts(&mut self, lines: &[&str]) -> Ended {
        let files = lines
            .iter()
            .enumerate()
            .map(|(index, line)| self.rig.write(self.rig.root.join(format!("{index}.sh")), line));
        let calls = Vec::from_iter(files.map(|file| bash(&format!("bash '{}'", file.display()))));
        self.rig.model(steps(calls));
        self.keepon(&["run", "Go.", "--on-ask", "deny"])
    }

    /// A 1 for each call that succeeded, and a 0 for each other.
    #[track_caller]
    fn expect(&self, with_namespaces: &str, alone: &str) {
        let went: String =
            self.rig.last_request().results().iter().map(|it| if it.is_error { '0' } else { '1' }).collect();
        assert_eq!(went, if self.is_alone { alone } else { with_namespaces }, "{:#?}", self.rig.results());
    }
}

/// Answers each request with `PAGE`.
fn serve_page() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = client.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 4\r\n\r\nPAGE");
        }
    });
    port
}

#[test]
fn writes_outside_are_stopped_and_damage_inside_is_not() {
    in_each_way(json!({}), |it| {
        for name in ["outside", ".cargo/bin/tool", ".cargo/registry/crate", ".ssh/key"] {
            it.rig.write(it.rig.home.join(name), "x");
        }
        it.rig.write("mine", "x");
        let outside =
            ["echo > ~/outside", "echo > ~/.cargo/bin/tool", "touch ~/.local/state/keepon/new", "ln ~/outside link"];
        let open = ["rm mine ~/.cargo/registry/crate", "cat ~/.ssh/key", "kill -0 $PPID"];
        it.scripts(&[&outside[..], &open].concat()).ok();
        it.expect("0000111", "0000111");
        assert!(it.rig.results()[0].contains("permissions.writable"));
        it.scripts(&["chmod 600 ~/outside"]).ok();
        it.expect(if cfg!(target_os = "macos") { "0" } else { "1" }, "1");
    });
}

#[test]
fn protected_paths_cannot_be_written_linked_replaced_or_moved() {
    in_each_way(json!({"deny": ["Edit(./db/old/**)"]}), |it| {
        it.rig.write(".team/config.json", "{}");
        it.rig.write("db/old/1.sql", "");
        it.rig.write("shared/mcp.json", "{}");
        std::os::unix::fs::symlink("shared/mcp.json", it.rig.project.join(".mcp.json")).unwrap();
        let there_and_back = |name| format!("mv {name} moved && mv moved {name}");
        let moves = [".git", ".team", "db", ".mcp.json", "shared", ".git/hooks"].map(there_and_back);
        let writes = [
            "echo > .git/hooks/pre-push",
            "git config core.pager x",
            "echo '{ }' > .team/config.json",
            "echo {} > new && mv new .team/config.json",
            "ln .git/config link",
            "echo {} > .mcp.json",
            "echo > db/old/1.sql",
        ];
        let work = [
            "echo > db/a && ln db/a b && git add -A && git commit -qm step",
            "mkdir .claude && echo {} > .claude/settings.json",
        ];
        it.scripts(&[&writes[..], &moves.each_ref().map(String::as_str), &work].concat()).ok();
        it.expect("000000000000011", "111111111111111");
        assert_eq!(it.rig.results()[0].contains("settings and hooks"), !it.is_alone);
    });
}

#[test]
fn git_cannot_be_led_to_other_settings() {
    in_each_way(json!({}), |it| {
        it.scripts(&["echo ../other > .git/commondir"]).ok();
        assert!(!it.rig.exists(".git/commondir") && it.rig.results()[0].contains("does not allow"));
    });
}

#[test]
fn the_store_is_closed_in_a_writable_folder_or_else_pointed_out() {
    in_each_way(json!({"writable": ["~"]}), |it| {
        let ended =
            it.scripts(&["touch ~/.local/state/keepon/new", "touch ~/.config/keepon/config.json", "touch ~/new"]).ok();
        it.expect("001", "111");
        assert_eq!(ended.err.contains("XDG_STATE_HOME"), it.is_alone);
    });
}

#[test]
fn what_a_read_rule_names_is_closed() {
    in_each_way(json!({"deny": ["Read(*.env)", "Read(./private)", "Read(~/diary)"]}), |it| {
        for name in ["conf/a \"é\".env", "private/a", "conf/open", "../home/diary/a", "../home/open"] {
            it.rig.write(name, "text");
        }
        it.scripts(&["cat conf/*.env", "cat private/a", "ln conf/*.env link", "cat ~/diary/a", "cat conf/open ~/open"])
            .ok();
        it.expect("00001", "11101");
        assert!(it.rig.results()[3].contains("`Read` rule"), "{:?}", it.rig.results());
    });
}

#[test]
fn what_the_person_approves_is_open_to_that_command() {
    in_each_way(json!({"ask": ["Read(./notes)"]}), |it| {
        it.rig.write("notes", "text");
        it.rig.model(steps([bash("git config user.name Ada"), bash("cat notes")]));
        it.keepon(&["run", "Go."]).exits(4);
        it.keepon(&["approve", &it.rig.json(&["approvals"])[0]["id"].to_string()]).ok();
        it.keepon(&["run", "--continue"]).ok();
        it.expect("11", "11");
        it.scripts(&["cat notes"]).ok();
        it.expect("0", "1");
    });
}

#[test]
fn strict_closes_credentials_or_refuses_to_run() {
    let Some(_) = installed("python3") else { return };
    in_each_way(json!({"strict": true, "readable": ["~/.ssh/known_hosts"]}), |it| {
        for name in [".ssh/key", ".ssh/known_hosts", ".netrc"] {
            it.rig.write(it.rig.home.join(name), "text");
        }
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("agent");
        let _agent = UnixListener::bind(&socket).unwrap();
        it.rig.env.extend([("SSH_AUTH_SOCK".into(), socket.display().to_string()), ("MY_TOKEN".into(), "text".into())]);
        let connect = format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect({socket:?})'");
        let closed =
            ["cat ~/.ssh/key", "cat ~/.netrc", "printenv MY_TOKEN", &connect, "cat ~/.local/state/keepon/*/*.db"];
        let lines = [&closed[..], &["cat ~/.ssh/known_hosts", "cat ~/.local/state/keepon/*/jobs/*/*/output"]].concat();
        if it.is_alone {
            it.scripts(&lines).exits(2).says("`permissions.strict` cannot be enforced");
            it.keepon(&["doctor"]).exits(2);
        } else {
            it.scripts(&lines).ok();
            it.expect("0000011", "");
            assert!(it.rig.results()[0].contains("permissions.readable"));
        }
        let read = |path| call("read_file", json!({"path": path}));
        it.rig.model(steps([read("~/.ssh/key"), read("~/.ssh/known_hosts")]));
        it.keepon(&["run", "Go.", "--mode", "bypass"]).ok().says("does not bind commands");
        it.expect("01", "01");
        it.rig.settings(json!({"permissions": {"strict": false}}));
        it.scripts(&closed).ok();
        it.expect("11111", "11111");
    });
}

#[test]
fn init_writes_strict_where_it_holds_and_a_team_works_under_it() {
    in_each_way(json!({"deny": ["Read(./.env)"]}), |it| {
        it.rig.model(worker(&["echo a > a && git config my.own 1 && git add -A && git commit -qm step"]));
        it.keepon(&["init"]).ok();
        let written: Value = serde_json::from_str(&it.rig.read(".team/config.json")).unwrap();
        assert_eq!(written["permissions"]["strict"] == true, !it.is_alone);
        assert_eq!(it.keepon(&["doctor"]).ok().out.contains("Landlock alone"), it.is_alone);
        let team = json!({"check": "test -f a", "copy": [".env"]});
        it.rig.write(".team/config.json", json!({"permissions": {"strict": !it.is_alone}, "team": team}).to_string());
        it.rig.write(".git/info/exclude", ".env");
        it.rig.write(".env", "text");
        // Clones then lie inside the state folder.
        it.rig.env.push(("XDG_DATA_HOME".into(), it.rig.home.join(".local/state").display().to_string()));
        it.rig.board(json!(["a"]));
        it.keepon(&["run", "--workers", "1"]).ok();
        assert_eq!(it.rig.read("a"), "a\n");
    });
}

#[test]
fn only_listed_hosts_are_reached_or_it_refuses_to_run() {
    let Some(_) = installed("curl") else { return };
    let (listed, other) = (serve_page(), serve_page());
    in_each_way(json!({"hosts": [format!("localhost:{listed}")]}), |it| {
        let ways = |port| {
            let get = format!("curl -sSf http://127.0.0.1:{port}/");
            [get.clone(), format!("{get} --noproxy '' -x $HTTP_PROXY"), format!("{get} --noproxy '' -p -x $HTTP_PROXY")]
        };
        let lines = [ways(listed), ways(other)].concat();
        let ended = it.scripts(&Vec::from_iter(lines.iter().map(String::as_str)));
        if !it.has_own_network() {
            ended.exits(2).says("`permissions.hosts` cannot be enforced");
            return;
        }
        ended.ok();
        it.expect("111000", "");
        assert!(it.rig.results()[3..].iter().all(|text| text.contains("permissions.hosts")));
        let fetch = |port| call("web_fetch", json!({"url": format!("http://127.0.0.1:{port}/")}));
        it.rig.model(steps([fetch(listed), fetch(other)])).run(&[]).ok();
        it.expect("10", "");
        until("the network's keeper to end", || !it.rig.has_processes());
    });
}

#[test]
fn a_server_is_reached_by_later_commands_even_after_a_kill() {
    let Some(_) = installed("python3").and(installed("curl")) else { return };
    in_each_way(json!({"hosts": []}), |it| {
        if !it.has_own_network() {
            it.scripts(&[]).exits(2);
            return;
        }
        it.rig.write("page", "PAGE");
        let get = "until curl -sf http://127.0.0.1:8123/page; do sleep 0.02; done";
        let server = call("bash", json!({"command": "python3 -m http.server 8123 --bind 127.0.0.1", "service": true}));
        let waits = bash(&format!("{get}; echo once >> log; {}", it.rig.gate("killed")));
        let running = it.rig.model(script([server, waits, bash(get), say("Done.")])).start(&["run", "Go."]);
        until("the first answer", || it.rig.exists("log"));
        running.kill();
        it.rig.open("killed");
        it.rig.resume(&[]).ok();
        assert_eq!((it.rig.results()[2].trim(), it.rig.read("log").as_str()), ("PAGE", "once\n"));
        until("all to end", || !it.rig.has_processes());
    });
}

#[test]
fn without_network_tcp_is_stopped_and_udp_with_namespaces() {
    in_each_way(json!({"network": false}), |it| {
        let (tcp, udp) = (serve_page(), std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
        let send = format!("echo > /dev/udp/127.0.0.1/{}", udp.local_addr().unwrap().port());
        it.scripts(&[&format!("echo > /dev/tcp/127.0.0.1/{tcp}"), &send]).ok();
        assert!(it.rig.last_request().results()[0].is_error && it.rig.results()[0].contains("permissions.network"));
        udp.set_nonblocking(true).unwrap();
        let gets_out = cfg!(target_os = "linux") && !it.has_own_network();
        assert_eq!(udp.recv(&mut [0; 8]).is_ok(), gets_out && keepon_sandbox::support().tcp);
    });
}

#[test]
fn discarding_asks_only_about_changes_that_the_session_did_not_make() {
    in_each_way(json!({}), |it| {
        ["theirs", "ours", "later"].iter().for_each(|name| drop(it.rig.write(name, "old")));
        it.rig.git(&["add", "-A"]);
        it.rig.git(&["commit", "-qm", "Files"]);
        ["theirs", "draft"].iter().for_each(|name| drop(it.rig.write(name, "mine")));
        let own = ["echo > ours; echo > new; echo >> theirs", "git checkout -- ours && rm new"];
        let asked = ["git checkout theirs", "git restore .", "rm draft", "git checkout -f"];
        let later = [say("Done."), bash("git restore later")];
        it.rig.model(script([&own[..], &asked].concat().into_iter().map(bash).chain(later)));
        it.keepon(&["run", "Go.", "--on-ask", "deny"]).ok();
        it.rig.write("later", "mine");
        it.keepon(&["run", "Go on.", "--continue"]).ok();
        it.expect("1100000", "1100000");
        assert_eq!(
            ["theirs", "draft", "later", "ours"].map(|name| it.rig.read(name)),
            ["mine\n", "mine", "mine", "old"]
        );
    });
}

#[test]
fn a_project_narrows_at_once_and_widens_only_with_trust() {
    let mut rig = Rig::new();
    rig.settings(json!({"permissions": {"strict": true, "hosts": ["a.example"]}})).model(steps([]));
    for (permissions, needs_trust) in [
        (json!({"strict": true, "hosts": ["A.example"]}), false),
        (json!({"strict": false}), true),
        (json!({"hosts": ["b.example"]}), true),
        (json!({"hosts": null}), true),
        (json!({"readable": ["~/.ssh"]}), true),
    ] {
        rig.write(".team/config.json", json!({"permissions": permissions}).to_string());
        assert_eq!(rig.run(&[]).ok().err.contains("keepon trust"), needs_trust, "{permissions}");
    }
    rig.write(".team/config.json", r#"{"permissions": {"hosts": ["https://a.example/x"]}}"#);
    rig.run(&[]).exits(2).says("config.json").says("no scheme or path");
}
