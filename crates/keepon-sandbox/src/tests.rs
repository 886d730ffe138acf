//! The parts that need no kernel. `keepon`'s own tests run commands in the real sandbox.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::layout::{Cover, Layout};
use crate::seatbelt::Profile;
use crate::*;

/// Its name would break a profile or a glob that took it for code.
fn scratch(files: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap().join("a \"b\") [*] 日本");
    for file in files.split(' ').map(|name| top.join(name)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    (folder, top)
}

fn covers(sandbox: &Sandbox, top: &Path) -> String {
    let layout = Layout::of(sandbox, top).unwrap();
    let name = |path: &Path| path.strip_prefix(top).unwrap().display().to_string();
    let covers = layout.covers.iter().map(|(path, cover)| format!("{cover:?} {}", name(path)));
    Vec::from_iter(covers.chain(layout.pinned.iter().map(|path| format!("Pinned {}", name(path))))).join(", ")
}

#[test]
fn a_sandbox_stored_by_the_first_release_is_landlocks() {
    let sandbox: Sandbox = serde_json::from_str(r#"{"writable": ["/work"], "network": true}"#).unwrap();
    assert_eq!(sandbox, Sandbox { writable: vec!["/work".into()], network: true, ..Sandbox::default() });
    assert_eq!(sandbox.means, Means::Landlock);
}

#[test]
fn all_that_leads_to_a_closed_path_is_pinned() {
    let (_folder, top) = scratch("work/real/deep/file work/a/b/x.env work/node_modules/y.env work/ok.env outside");
    symlink("real/deep", top.join("work/link")).unwrap();
    let patterns = vec![Pattern { path: top.join("work"), glob: Some("**/*.env".into()) }];
    let sandbox = Sandbox {
        writable: vec![top.join("work")],
        read_only: ["work/link/file", "work/missing", "outside"].map(|name| top.join(name)).into_iter().collect(),
        hidden: Closed { patterns, approved: vec![top.join("work/ok.env"), top.join("work/a")], except: vec![] },
        ..Sandbox::default()
    };
    assert_eq!(
        covers(&sandbox, &top),
        "Hidden work/a/b/x.env, ReadOnly work/real/deep/file, Pinned work/a, Pinned work/a/b, Pinned work/link, \
         Pinned work/real, Pinned work/real/deep"
    );
}

fn nested(top: &Path) -> Sandbox {
    Sandbox {
        writable: vec![top.into()],
        read_only: [top.join("state")].into_iter().collect(),
        hidden: [top.join("state"), top.join("state/jobs/key")].into_iter().collect(),
        readable: vec![top.join("state/jobs"), top.into()],
        spared: vec![top.join("state/slot")],
        ..Sandbox::default()
    }
}

#[test]
fn the_nearest_cover_holds() {
    let (_folder, top) = scratch("state/db state/jobs/key state/slot/file");
    assert_eq!(
        covers(&nested(&top), &top),
        "Hidden state, ReadOnly state/jobs, Hidden state/jobs/key, Open state/slot"
    );
    assert_eq!(Layout::of(&nested(&top), &top).unwrap().cover_of(&top.join("state/db")), Cover::Hidden);
}

#[test]
fn a_profile_has_its_rules_in_order_and_no_path_in_its_text() {
    let (_folder, top) = scratch("state/db state/jobs/key state/slot/file deep/file");
    let mut sandbox = nested(&top);
    sandbox.read_only.patterns.push(top.join("deep/file").into());
    let layout = Layout::of(&sandbox, &top).unwrap();
    let Profile { text, parameters } = Profile::new(&layout, false);
    assert!(text.starts_with("(version 1)\n(deny default)\n") && !text.contains("日本") && !text.contains("network*"));
    assert_eq!(text.matches('(').count(), text.matches(')').count());
    let writes = text.lines().filter(|line| line.contains("file-write") && line.contains("param")).map(|line| {
        let name = line.split('"').nth(1).unwrap();
        let path = parameters.iter().find_map(|it| it.to_str()?.strip_prefix(&format!("{name}={}", top.display())));
        format!("{} .{}", &line[1..line.find(' ').unwrap()], path.unwrap())
    });
    assert_eq!(
        Vec::from_iter(writes).join(", "),
        "allow ., deny ./deep/file, deny ./state, deny ./state/jobs, deny ./state/jobs/key, allow ./state/slot, deny ./deep"
    );
    assert_eq!(text.matches("(deny file-read-data").count(), 2);
    assert!(Profile::new(&layout, true).text.contains("(allow network*)"));
}

#[test]
fn hosts_match_whole_names() {
    for (entry, name, port, matches) in [
        ("Example.com.", "example.COM", 443, true),
        ("example.com", "a.example.com", 443, false),
        ("*.example.com", "a.b.example.com.", 80, true),
        ("*.example.com", "example.com", 80, false),
        ("*.example.com", "badexample.com", 80, false),
        ("example.com:443", "example.com", 22, false),
        ("bücher.example", "xn--bcher-kva.example", 443, true),
        ("localhost:5432", "[::1]", 5432, true),
        ("[::1]", "127.0.0.2", 80, false),
    ] {
        assert_eq!(entry.parse::<Host>().unwrap().matches(name, port), matches, "{entry} {name}");
    }
    for entry in
        ["", "*", "https://example.com", "example.com/x", "a b", "a..b", "a:0", "a:99999", "*.10.0.0.1", "a.*.b", "u@h"]
    {
        assert!(entry.parse::<Host>().is_err(), "{entry}");
    }
    let wild: Host = "*.example.com".parse().unwrap();
    assert!(
        !["127.0.0.1", "169.254.1.1", "::ffff:127.0.0.1", "0.0.0.0"]
            .iter()
            .any(|it| wild.may_lead_to(it.parse().unwrap()))
    );
    assert!(wild.may_lead_to("192.0.2.1".parse().unwrap()));
}

#[test]
fn secrets_are_known_by_their_names() {
    let secret =
        "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD npm_config__authToken STRIPE_KEY SSH_AUTH_SOCK MYSQL_PWD";
    let plain = "PATH PWD OLDPWD TOKENIZERS_PARALLELISM MAX_TOKENS GIT_CONFIG_KEY_0 GIT_AUTHOR_NAME KEYBOARD";
    assert!(secret.split(' ').all(is_secret_variable) && !plain.split(' ').any(is_secret_variable));
}

#[test]
fn a_registrys_settings_are_closed_only_with_a_credential_in_them() {
    let (_folder, home) = scratch(".npmrc");
    let closed = || credentials(&home, |name| (name == "KUBECONFIG").then(|| "/dev/null:/a/kube".into()));
    assert!(closed().contains(&home.join(".ssh")) && closed().contains(&"/a/kube".into()));
    assert!(!closed().contains(&home.join(".npmrc")) && !closed().contains(&"/dev/null".into()));
    fs::write(home.join(".npmrc"), "//registry.example/:_authToken=x").unwrap();
    assert!(closed().contains(&home.join(".npmrc")));
}

#[test]
fn caches_are_made_for_installed_tools_and_hold_no_programs_or_settings() {
    let (_folder, top) = scratch("cargo");
    let home = top.join("home");
    let writable = caches(&home, |name| match name {
        "PATH" => Some(top.clone().into()),
        "UV_CACHE_DIR" => Some("/elsewhere/uv".into()),
        "DENO_DIR" => Some(home.clone().into()),
        "CARGO_HOME" => Some("".into()),
        _ => None,
    });
    let allowed = |name: &str| writable.iter().any(|folder| home.join(name).starts_with(folder));
    assert!(
        ".cargo/registry .npm /elsewhere/uv .gradle/caches .m2/repository .bun/install/cache".split(' ').all(allowed)
    );
    let closed = ".cargo/bin .cargo/config.toml go/bin .cache .bun/bin .deno/bin .gradle/init.d .gradle/gradle.properties \
                  .m2/settings.xml .nuget/NuGet .local/share/pnpm/pnpm .yarn/bin";
    assert!(!closed.split_whitespace().any(allowed));
    assert!(home.join(".cargo/git").is_dir() && home.join(".cargo/.package-cache").is_file());
    assert!(!home.join("go").exists());
}
