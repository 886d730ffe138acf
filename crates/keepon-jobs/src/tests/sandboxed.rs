//! What the sandbox lets through. A kernel that cannot enforce it must refuse to run the command.

use std::io::Write;

use keepon_sandbox::{Sandbox, can_confine, support};

use super::*;

trials![writes_stay_inside, tcp_can_be_shut_off, a_stop_ends_all_that_runs_in_namespaces];

/// The command was refused, which is right only where the kernel `lacks` what it takes. In CI it must not.
fn left_out(lacks: bool, why: &str) {
    assert!(lacks && !std::env::var("CI").is_ok_and(|ci| ci == "true"), "{why}");
    writeln!(std::io::stderr(), "left out: a test of the sandbox, since {why}").unwrap();
}

async fn writes_stay_inside(rig: &Rig) {
    fs::create_dir(rig.path("in")).unwrap();
    fs::write(rig.path("kept"), "kept").unwrap();
    fs::write(rig.path("lock"), "").unwrap();
    let sandbox = Sandbox {
        writable: vec!["in".into(), rig.path("lock"), rig.path("missing")],
        network: true,
        ..Sandbox::default()
    };
    for (index, (command, allowed)) in [
        ("mkdir in/a in/b && echo x > in/a/f && ln in/a/f in/b/g && mv in/a in/b && cat kept", true),
        ("echo x > lock && echo x > /dev/null && echo x > /dev/stderr && exec 3<>/dev/ptmx", true),
        ("echo x > kept", false),
        ("rm kept", false),
        ("ln kept in/link", false),
        ("ln -s .. in/up && touch in/up/new", false),
    ]
    .into_iter()
    .enumerate()
    {
        let job = index.to_string();
        match rig.run(&job, &Spec { sandbox: Some(sandbox.clone()), ..rig.bash(command) }).await.end {
            End::NotStarted(why) => left_out(!can_confine(), &why),
            end => assert_eq!(end == End::Exited(0), allowed, "{command}: {}", rig.text(&job)),
        }
    }
    assert_eq!(fs::read_to_string(rig.path("kept")).unwrap(), "kept");
}

async fn tcp_can_be_shut_off(rig: &Rig) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = rig.bash(&format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()));
    for network in [true, false] {
        let spec =
            Spec { sandbox: Some(Sandbox { writable: Vec::new(), network, ..Sandbox::default() }), ..connect.clone() };
        match rig.run(&network.to_string(), &spec).await.end {
            End::NotStarted(why) => left_out(!support().tcp, &why),
            end => assert_eq!(end == End::Exited(0), network),
        }
    }
}

async fn a_stop_ends_all_that_runs_in_namespaces(rig: &Rig) {
    let Some(means) = support().means else { return left_out(!can_confine(), &support().lack) };
    fs::write(rig.path("hidden"), "").unwrap();
    let hidden = [rig.path("hidden")].into_iter().collect();
    let sandbox = Some(Sandbox { means, hidden, network: true, ..Sandbox::default() });
    let spec = Spec { sandbox, ..rig.bash("cat hidden 2>/dev/null || { setsid sleep 600 & echo $$ $!; wait; }") };
    rig.abandon("job", &spec).await;
    stop(&rig.path("job")).unwrap();
    assert_eq!(rig.run("job", &spec).await.end, End::Killed);
    assert_eq!(rig.pids("job").len(), 2);
    until(|| !rig.pids("job").iter().any(exists)).await;
}
