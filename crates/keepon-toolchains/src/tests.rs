//! Environments as the installers leave them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::{Project, Supplies, Unredirectable, survey};

const PACKAGES: &str = "lib/python3.11/site-packages";

struct World {
    _scratch: tempfile::TempDir,
    root: PathBuf,
    variables: Vec<(&'static str, String)>,
    has_setup: bool,
}

impl World {
    fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let world = Self { _scratch: scratch, root, variables: Vec::new(), has_setup: false };
        world.write("shop/src/shop/__init__.py", "");
        world.write("a slot/src/shop/__init__.py", "");
        world
    }

    /// `@` stands for the folder that all is in.
    fn spell(&self, text: &str) -> String {
        text.replace('@', self.root.to_str().unwrap())
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, self.spell(text)).unwrap();
        path
    }

    fn link(&self, path: &str, target: &str) {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        symlink(self.spell(target), self.root.join(path)).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.slot().join(path)).unwrap().replace(self.root.to_str().unwrap(), "@")
    }

    fn slot(&self) -> PathBuf {
        self.root.join("a slot")
    }

    fn venv(&self, folder: &str, file: &str, text: &str) {
        self.write(&format!("{folder}/pyvenv.cfg"), "home = /usr/bin\n");
        self.write(&format!("{folder}/{PACKAGES}/{file}"), text);
    }

    fn survey(&self, ignored: &[&str]) -> Result<Supplies, Unredirectable> {
        let (folder, ignored) = (self.root.join("shop"), ignored.iter().map(PathBuf::from).collect::<Vec<_>>());
        let variable = |name: &str| self.variables.iter().find(|it| it.0 == name).map(|it| self.spell(&it.1));
        survey(&Project {
            folder: &folder,
            main: &folder,
            untracked: &ignored,
            ignored: &ignored,
            has_setup: self.has_setup,
            is_copied: &|_| false,
            variable: &variable,
        })
    }

    /// Returns the variables that the checkout gets.
    fn provision(&self, ignored: &[&str]) -> String {
        let supplies = self.survey(ignored).unwrap();
        supplies.provision(&self.slot(), |_| false).unwrap();
        let lines = supplies.variables(&self.slot()).into_iter().map(|(name, value)| format!("{name}={value};"));
        lines.collect::<String>().replace(self.root.to_str().unwrap(), "@")
    }
}

#[test]
fn each_kind_of_editable_install_leads_to_the_checkout() {
    for (file, original, copy) in [
        ("__editable__.shop.pth", "@/shop/src\n", "@/a slot/src\n"),
        ("_shop.pth", "@/shop", "@/a slot"),
        ("shop.egg-link", "@/shop/src\n../", "@/a slot/src\n../"),
        ("__editable___shop_finder.py", "M = {'shop': '@/shop/src/shop'}", "M = {'shop': '@/a slot/src/shop'}"),
        ("shop-1.dist-info/direct_url.json", r#"{"url": "file://@/shop"}"#, r#"{"url": "file://@/a%20slot"}"#),
        ("through-a-link.pth", "@/alias/src", "@/a slot/src"),
        ("other.pth", "@/shop-tools/src\n/x@/shop", "@/shop-tools/src\n/x@/shop"),
    ] {
        let world = World::new();
        world.link("alias", "shop");
        world.venv("shop/.venv", file, original);
        world.provision(&[".venv"]);
        assert_eq!(world.read(&format!(".venv/{PACKAGES}/{file}")), copy);
    }
}

#[test]
fn a_script_starts_the_copys_interpreter() {
    let world = World::new();
    world.venv("shop/.venv", "x.py", "");
    let executable = |file| fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    executable(world.write("shop/.venv/bin/pytest", "#!@/shop/.venv/bin/python\nimport pytest\n"));
    executable(world.write("interpreter", "#!/bin/sh\necho \"$0\"\n"));
    world.link("shop/.venv/bin/python", "@/interpreter");
    world.provision(&[".venv"]);
    let said = std::process::Command::new("sh").arg(world.slot().join(".venv/bin/pytest")).output().unwrap().stdout;
    assert_eq!(String::from_utf8(said).unwrap(), world.spell("@/a slot/.venv/bin/python\n"));
}

#[test]
fn the_active_environment_is_copied_wherever_it_is() {
    for (folder, has_setup, copy) in [
        ("shop/env", false, "env"),
        ("shop/env", true, "env"),
        ("envs/a", false, ".venv"),
        ("envs/a", true, ".keepon-venv"),
    ] {
        let mut world = World { has_setup, ..World::new() };
        world.venv(folder, "shop.pth", "@/shop/src");
        world.variables =
            vec![("VIRTUAL_ENV", format!("@/{folder}")), ("PATH", format!("@/{folder}/bin:/bin:@/shop/tools"))];
        let variables = world.provision(&["env", "tools"]);
        assert_eq!(variables, format!("PATH=@/a slot/{copy}/bin:/bin:@/shop/tools;VIRTUAL_ENV=@/a slot/{copy};"));
        assert_eq!(world.read(&format!("{copy}/{PACKAGES}/shop.pth")), "@/a slot/src");
    }
}

#[test]
fn poetrys_environment_is_found_by_what_it_has_installed() {
    let mut world = World::new();
    world.variables = vec![("HOME", "@".into())];
    world.venv(".cache/pypoetry/virtualenvs/a-other", "other.pth", "@/other");
    world.venv(".cache/pypoetry/virtualenvs/shop-x1", "shop.pth", "@/shop/src");
    world.provision(&[]);
    assert_eq!(world.read(&format!(".venv/{PACKAGES}/shop.pth")), "@/a slot/src");
}

#[test]
fn an_interpreters_own_install_is_shadowed_or_refused() {
    for (file, text, outcome) in [
        ("shop.pth", "@/shop/src", Some("PYTHONPATH=@/a slot/src;")),
        ("__editable___finder.py", "M = {'shop': '@/shop/src/shop'}", Some("PYTHONPATH=@/a slot/src;")),
        ("__editable___finder.py", "M = {'renamed': '@/shop/src/shop'}", None),
        ("other.pth", "@/other", Some("")),
    ] {
        let mut world = World::new();
        world.write("shop/pyproject.toml", "");
        world.write(&format!("conda/site/{file}"), text);
        let python = world.write("conda/bin/python3", "#!/bin/sh\necho '@/conda/site'\n");
        fs::set_permissions(python, fs::Permissions::from_mode(0o755)).unwrap();
        world.variables = vec![("PATH", "@/conda/bin".into())];
        assert_eq!(world.survey(&[]).is_ok().then(|| world.provision(&[])).as_deref(), outcome, "{text}");
    }
}

#[test]
fn an_install_that_goes_through_a_build_folder_is_refused() {
    let world = World::new();
    world.venv("shop/.venv", "__editable__.shop.pth", "@/shop/build/__editable__.shop-1");
    let error = world.survey(&[".venv", "build"]).unwrap_err().to_string();
    assert!(error.contains("__editable__.shop.pth") && error.contains("team.setup"), "{error}");
}

#[test]
fn workspace_links_lead_to_the_checkout() {
    let world = World::new();
    world.write("shop/node_modules/left/index.js", "left");
    world.write("shop/node_modules/.cache/stale", "");
    world.write("shop/node_modules/.bin/shim", "NODE_PATH=@/shop/node_modules/.pnpm");
    world.write("sibling/index.js", "sibling");
    world.write("a slot/packages/a/index.js", "the checkout's");
    world.link("shop/node_modules/@shop/relative", "../../packages/a");
    world.link("shop/node_modules/absolute", "@/shop/packages/a");
    world.link("shop/node_modules/outside", "../../sibling");
    world.provision(&["node_modules"]);
    let read = |name| world.read(&format!("node_modules/{name}/index.js"));
    assert_eq!(
        ["left", "@shop/relative", "absolute", "outside"].map(read),
        ["left", "the checkout's", "the checkout's", "sibling"]
    );
    assert_eq!(world.read("node_modules/.bin/shim"), "NODE_PATH=@/a slot/node_modules/.pnpm");
    assert!(!world.slot().join("node_modules/.cache").exists());
}

#[test]
fn a_copy_is_made_again_only_after_an_install() {
    let world = World::new();
    let record = world.write("shop/node_modules/.package-lock.json", "1");
    world.provision(&["node_modules"]);
    let own = world.write("a slot/node_modules/own", "");
    world.provision(&["node_modules"]);
    assert!(own.exists());
    fs::File::open(record).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    world.provision(&["node_modules"]);
    assert!(!own.exists());
}

#[test]
fn a_link_that_the_set_up_made_is_replaced_if_it_leads_back() {
    let world = World { has_setup: true, ..World::new() };
    world.venv("shop/.venv", "shop.pth", "@/shop/src");
    world.write("shop/node_modules/left/index.js", "");
    let supplies = world.survey(&[".venv", "node_modules"]).unwrap();
    assert_eq!(supplies.paths().next(), None);
    world.link("a slot/.venv", "@/shop/.venv");
    world.link("a slot/node_modules", "@/shop/node_modules");
    supplies.replace_links(&world.slot()).unwrap();
    assert_eq!(world.read(&format!(".venv/{PACKAGES}/shop.pth")), "@/a slot/src");
    assert!(world.slot().join("node_modules").is_symlink());
}

#[test]
fn a_shared_folder_for_cargos_output_is_not_shared() {
    let mut world = World::new();
    world.write("shop/Cargo.toml", "");
    world.write("shop/Cargo.lock", "pinned");
    world.variables = vec![("CARGO_TARGET_DIR", "@/builds".into())];
    assert_eq!(world.provision(&["Cargo.lock"]), "CARGO_TARGET_DIR=@/a slot/target;");
    assert_eq!(world.read("Cargo.lock"), "pinned");
}
