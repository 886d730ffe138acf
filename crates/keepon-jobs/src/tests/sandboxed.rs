//! What the sandbox lets through. A kernel that cannot enforce it must refuse to run the command.

use super::*;

trials![writes_stay_inside, tcp_can_be_shut_off, caches_are_made_for_installed_tools];

async fn writes_stay_inside(rig: &Rig) {
    fs::create_dir(rig.path("in")).unwrap();
    fs::write(rig.path("kept"), "kept").unwrap();
    fs::write(rig.path("lock"), "").unwrap();
    let sandbox = Sandbox { writable: vec!["in".into(), rig.path("lock"), rig.path("missing")], network: true };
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
            End::NotStarted(why) => assert!(!sandbox_support().files, "{why}"),
            end => assert_eq!(end == End::Exited(0), allowed, "{command}: {}", rig.text(&job)),
        }
    }
    assert_eq!(fs::read_to_string(rig.path("kept")).unwrap(), "kept");
}

async fn tcp_can_be_shut_off(rig: &Rig) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = rig.bash(&format!("echo > /dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port()));
    for network in [true, false] {
        let spec = Spec { sandbox: Some(Sandbox { writable: Vec::new(), network }), ..connect.clone() };
        match rig.run(&network.to_string(), &spec).await.end {
            End::NotStarted(why) => assert!(!sandbox_support().tcp, "{why}"),
            end => assert_eq!(end == End::Exited(0), network),
        }
    }
}

async fn caches_are_made_for_installed_tools(rig: &Rig) {
    fs::write(rig.path("cargo"), "").unwrap();
    let home = rig.path("home");
    let writable = default_writable(&home, |name| match name {
        "PATH" => Some(rig.root.path().into()),
        "UV_CACHE_DIR" => Some("/elsewhere/uv".into()),
        "TMPDIR" | "CARGO_HOME" => Some("".into()),
        _ => None,
    });
    let allowed = |path: PathBuf| writable.iter().skip(1).any(|folder| path.starts_with(folder));
    assert!(allowed(home.join(".cargo/registry")) && allowed(home.join(".npm")) && allowed("/elsewhere/uv".into()));
    assert!(![".cargo/bin", ".cargo/config.toml", "go/bin", ".cache"].iter().any(|name| allowed(home.join(name))));
    assert!(home.join(".cargo/git").is_dir() && home.join(".cargo/.package-cache").is_file());
    assert!(!home.join("go").exists());
}
