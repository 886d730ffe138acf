//! A test's world: a scratch home, a git project, a scripted model and the program.

mod brains;
mod process;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use brains::{Brain, SUMMARY, bash, call, cast, say, script, steps, worker};
use keepon_script::{Answer, Dialect, Options, Reply, Request, Server};
pub use process::{Ended, Running};
use serde_json::{Value, json};
use tempfile::TempDir;

/// The key that the scripted provider is called with.
pub const KEY: &str = "sk-scripted-0123456789abcdef";

/// Waits until `holds`, and fails the test if that takes far too long.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Says that this machine cannot run all of a test, and why. In CI that fails it.
#[track_caller]
pub fn left_out(why: &str) {
    let line = format!("left out: {}, since {why}\n", std::thread::current().name().unwrap_or("a test"));
    assert!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{line}");
    // Past the harness, which shows only what failed tests print.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A program on the `PATH`, or where Debian keeps it. Without it, the test is left out.
pub fn installed(name: &str) -> Option<PathBuf> {
    let debians =
        fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|version| version.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(debians).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|path| path.exists());
    if found.is_none() {
        left_out(&format!("{name} is not installed"));
    }
    found
}

/// Runs a test once for each model API.
pub fn in_each_dialect(test: impl Fn(Rig)) {
    for dialect in Dialect::ALL {
        println!("in {dialect:?}");
        test(Rig::speaking(dialect));
    }
}

pub struct Rig {
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    pub dialect: Dialect,
    /// All of the program's environment.
    pub env: Vec<(String, String)>,
    server: Option<Server>,
    settings: Value,
    _scratch: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        Self::speaking(Dialect::Messages)
    }

    pub fn speaking(dialect: Dialect) -> Self {
        Self::in_folder(Path::new(env!("CARGO_TARGET_TMPDIR")), dialect)
    }

    /// A rig with nothing more writable than a user has, for tests of the sandbox itself. So it is never in /tmp.
    pub fn confined() -> Self {
        let usual = Path::new(env!("CARGO_TARGET_TMPDIR")).canonicalize().unwrap();
        let is_open = usual.starts_with(Path::new("/tmp").canonicalize().unwrap());
        let mut rig = Self::in_folder(if is_open { Path::new("/var/tmp") } else { &usual }, Dialect::Messages);
        rig.settings(json!({"permissions": {"mode": "auto", "writable": []}}));
        rig
    }

    fn in_folder(folder: &Path, dialect: Dialect) -> Self {
        let scratch = tempfile::tempdir_in(folder).unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, project) = (root.join("home"), root.join("my project"));
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("PATH", &std::env::var("PATH").unwrap()),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("GIT_CEILING_DIRECTORIES", root.to_str().unwrap()),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("SCRIPTED_KEY", KEY),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        // Where there is no sandbox, `auto` asks about every command.
        let mode = if keepon_sandbox::can_confine() { "auto" } else { "bypass" };
        let settings = json!({"recovery": {"base_delay_ms": 1}, "permissions": {"mode": mode, "writable": [root]}});
        let rig = Self { root, home, project, dialect, env, server: None, settings, _scratch: scratch };
        fs::create_dir(&rig.project).unwrap();
        rig.write(rig.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.invalid\n");
        rig.git(&["init", "-q", "-b", "main"]);
        rig.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);
        rig
    }

    /// Merges into the personal settings, which start with retries that do not wait and the mode that users get. Commands
    /// may also write to the rig's own folder, where they leave word of what they did.
    pub fn settings(&mut self, more: Value) -> &mut Self {
        merge(&mut self.settings, more);
        self.write(self.home.join(".config/keepon/config.json"), self.settings.to_string());
        self
    }

    /// Serves `brain` as the model `test/main`. A request for a summary gets [`SUMMARY`] and does not reach it.
    pub fn model(&mut self, brain: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> &mut Self {
        self.serve(Options::default(), move |request| match request.is_compaction() {
            true => Reply::text(SUMMARY).into(),
            false => brain(request),
        })
    }

    /// Serves a brain that gets every request, in place of any earlier one.
    pub fn serve(&mut self, options: Options, brain: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> &mut Self {
        self.expect_only_valid_requests();
        let server = Server::start_with(options, brain).unwrap();
        let (api, url) = (self.dialect.api(), server.base_url(self.dialect));
        self.server = Some(server);
        let provider = json!({"api": api, "base_url": url, "api_key_env": "SCRIPTED_KEY"});
        self.settings(json!({"model": "test/main", "providers": {"test": provider}}))
    }

    pub fn server(&self) -> &Server {
        self.server.as_ref().expect("no model is served")
    }

    /// All requests so far, those for summaries too.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.server().requests()
    }

    pub fn requests_of(&self, agent: &str) -> Vec<Arc<Request>> {
        self.requests().into_iter().filter(|request| request.agent() == agent).collect()
    }

    pub fn last_request(&self) -> Arc<Request> {
        self.requests().pop().expect("no request has come")
    }

    /// The texts of all tool results in the last request.
    pub fn results(&self) -> Vec<String> {
        self.last_request().results().iter().map(|result| result.text.clone()).collect()
    }

    /// A program in the project folder, with the rig's environment alone.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.clone()).current_dir(&self.project).stdin(std::process::Stdio::null());
        command
    }

    /// `keepon ARGS`, to be adjusted and given to [`Rig::spawn`].
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_keepon"));
        command.args(args);
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        Running::start(command, &self.root)
    }

    /// Starts `keepon ARGS`.
    pub fn start(&self, args: &[&str]) -> Running {
        self.spawn(&mut self.command(args))
    }

    /// Runs `keepon ARGS` to its end.
    #[track_caller]
    pub fn keepon(&self, args: &[&str]) -> Ended {
        self.start(args).wait()
    }

    /// Runs `keepon run "Do the work." FLAGS` to its end.
    #[track_caller]
    pub fn run(&self, flags: &[&str]) -> Ended {
        self.keepon(&[&["run", "Do the work."], flags].concat())
    }

    /// Runs `keepon run --continue FLAGS` to its end.
    #[track_caller]
    pub fn resume(&self, flags: &[&str]) -> Ended {
        self.keepon(&[&["run", "--continue"], flags].concat())
    }

    /// What `keepon ARGS --json` prints.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.keepon(&[args, &["--json"]].concat()).ok().out).unwrap()
    }

    /// Imports an array of tasks. A string is an id, and a missing subject is "Do ID".
    #[track_caller]
    pub fn board(&self, tasks: Value) {
        let complete = |task: &Value| {
            let given = if task.is_string() { json!({"id": task}) } else { task.clone() };
            let mut task = json!({"subject": format!("Do {}", given["id"].as_str().unwrap())});
            merge(&mut task, given);
            task
        };
        let tasks: Value = tasks.as_array().unwrap().iter().map(complete).collect();
        let file = self.write(self.root.join("tasks.json"), tasks.to_string());
        self.keepon(&["task", "import", file.to_str().unwrap()]).ok();
    }

    /// A shell command that returns once [`Rig::open`] has been called with this name.
    pub fn gate(&self, name: &str) -> String {
        format!("until [ -e '{}' ]; do sleep 0.02; done", self.root.join(name).display())
    }

    pub fn open(&self, gate: &str) {
        self.write(self.root.join(gate), "");
    }

    /// What git prints in the project, trimmed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.spawn(self.program("git").args(args)).wait().ok().out.trim().to_owned()
    }

    /// Writes a file and the folders above it. A relative path starts at the project.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The text of a file, or nothing if it is missing.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.project.join(path)).unwrap_or_default()
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.project.join(path).exists()
    }

    /// Whether any process that this rig started, or a descendant of one, is alive.
    pub fn has_processes(&self) -> bool {
        !process::with_home(&self.home).is_empty()
    }

    /// Kills the program, its supervisors and their commands, so that none sees another die.
    pub fn power_cut(&self) {
        process::kill_all_with_home(&self.home);
    }

    fn expect_only_valid_requests(&self) {
        let rejected = self.server.as_ref().map(Server::rejected).unwrap_or_default();
        assert!(rejected.is_empty(), "the server rejected requests: {rejected:#?}");
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.power_cut();
        if !std::thread::panicking() {
            self.expect_only_valid_requests();
        }
    }
}

fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from,
    }
}
