//! A stand-in for GitHub's REST API, which the real `gh` reaches through its setting `http_unix_socket`.
//!
//! It lists two items a page, and unlike GitHub it would open a second pull request for a branch.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use serde_json::{Value, json};

use crate::rig::{Rig, installed};

pub const TOKEN: &str = "stand-in-token-0123456789";
const ADDRESS: &str = "https://forge.test/ada/shop";
const PAGE: usize = 2;

/// It sees each request first, as "METHOD path", and may answer in the stand-in's place.
type Meddler = Arc<dyn Fn(&str) -> Option<Reply> + Send + Sync>;

pub struct Reply {
    pub status: u16,
    pub headers: String,
    pub body: String,
}

#[derive(Default)]
pub struct State {
    pub pulls: Vec<Value>,
    /// By path, such as `/pulls/1/reviews`.
    pub lists: HashMap<String, Vec<Value>>,
    pub log: String,
    pub requests: Vec<(String, Instant)>,
    pub meddler: Option<Meddler>,
    origin: PathBuf,
}

pub struct GitHub {
    state: Arc<Mutex<State>>,
    _folder: tempfile::TempDir,
}

impl Reply {
    pub fn json(status: u16, body: Value) -> Self {
        Self { status, headers: "content-type: application/json\r\n".into(), body: body.to_string() }
    }
}

impl GitHub {
    /// A project whose remote `origin` is on the stand-in. `None`, with a line, where `gh` is not installed.
    pub fn with_rig() -> Option<(Self, Rig)> {
        installed("gh")?;
        let mut rig = Rig::with_origin();
        rig.env.push(("GH_TELEMETRY".into(), "false".into()));
        // A socket's path must be short.
        let (folder, origin) = (tempfile::tempdir_in("/tmp").unwrap(), rig.root.join("origin.git"));
        let socket = folder.path().join("api");
        rig.git(&["remote", "set-url", "origin", ADDRESS]);
        rig.git(&["config", &format!("url.{}.insteadOf", origin.display()), ADDRESS]);
        rig.write(
            rig.home.join(".config/gh/config.yml"),
            format!("version: 1\nhttp_unix_socket: {}\n", socket.display()),
        );
        Self::sign_in(&rig, TOKEN);
        let (listener, state) =
            (UnixListener::bind(socket).unwrap(), Arc::new(Mutex::new(State { origin, ..State::default() })));
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                std::thread::spawn(move || serve(&stream, &state));
            }
        });
        Some((Self { state, _folder: folder }, rig))
    }

    pub fn sign_in(rig: &Rig, token: &str) {
        rig.write(rig.home.join(".config/gh/hosts.yml"), format!("forge.test:\n  user: ada\n  oauth_token: {token}\n"));
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.state().pulls.clone()
    }

    pub fn add(&self, path: &str, item: Value) {
        self.state().lists.entry(path.into()).or_default().push(item);
    }

    pub fn meddle(&self, meddler: impl Fn(&str) -> Option<Reply> + Send + Sync + 'static) {
        self.state().meddler = Some(Arc::new(meddler));
    }

    pub fn count(&self, request: &str) -> usize {
        self.state().requests.iter().filter(|(seen, _)| seen == request).count()
    }
}

fn serve(mut stream: &UnixStream, state: &Mutex<State>) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), Vec::new());
    while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut request = httparse::Request::new(&mut slots);
    request.parse(&head).map_err(io::Error::other)?;
    let header = |name: &str| {
        let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value))
    };
    let mut body = Vec::new();
    match header("content-length") {
        Some(length) => drop(reader.by_ref().take(length.parse().unwrap()).read_to_end(&mut body)?),
        None if header("transfer-encoding").is_some() => while read_chunk(&mut reader, &mut body)? {},
        None => {}
    }
    let (method, target) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = path.strip_prefix("/api/v3/repos/ada/shop").unwrap_or(path);
    let decoded = |value| percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned();
    let query =
        query.split('&').filter_map(|pair| pair.split_once('=')).map(|(key, value)| (key, decoded(value))).collect();

    let (line, meddler) = (format!("{method} {path}"), state.lock().unwrap().meddler.clone());
    state.lock().unwrap().requests.push((line.clone(), Instant::now()));
    let is_signed_in = path == "/stored-log" || header("authorization").is_some_and(|given| given.ends_with(TOKEN));
    let Reply { status, headers, body } = match meddler.and_then(|meddler| meddler(&line)) {
        Some(reply) => reply,
        None if !is_signed_in => Reply::json(401, json!({"message": "Bad credentials"})),
        None => state.lock().unwrap().answer(method, path, &query, serde_json::from_slice(&body).unwrap_or_default()),
    };
    write!(
        stream,
        "HTTP/1.1 {status} Status\r\n{headers}content-length: {}\r\nconnection: close\r\n\r\n{body}",
        body.len()
    )
}

fn read_chunk(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<bool> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    let size = u64::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
    reader.by_ref().take(size).read_to_end(body)?;
    reader.read_line(&mut line).map(|_| size > 0)
}

impl State {
    fn answer(&mut self, method: &str, path: &str, query: &HashMap<&str, String>, body: Value) -> Reply {
        let stored = self.lists.get(path).cloned().unwrap_or_default();
        let paged = |items: Vec<Value>, key: Option<&str>| {
            let page: usize = query.get("page").map_or(1, |page| page.parse().unwrap());
            let shown: Value = items.iter().skip((page - 1) * PAGE).take(PAGE).cloned().collect();
            let mut reply = Reply::json(200, key.map_or(shown.clone(), |key| json!({key: shown})));
            if page * PAGE < items.len() {
                reply.headers += &format!("link: <https://forge.test{path}?page={}>; rel=\"next\"\r\n", page + 1);
            }
            reply
        };
        match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            ("GET", []) => Reply::json(200, json!({"default_branch": "main"})),
            ("GET", ["pulls"]) => {
                let is_asked_for = |pull: &&Value| query["head"].strip_prefix("ada:") == pull["head"]["ref"].as_str();
                paged(self.pulls.iter().rev().filter(is_asked_for).map(|pull| self.with_head(pull)).collect(), None)
            }
            ("POST", ["pulls"]) if self.tip(&body["head"]).is_empty() || self.tip(&body["base"]).is_empty() => {
                Reply::json(422, json!({"message": "Validation Failed", "errors": [{"code": "invalid"}]}))
            }
            ("POST", ["pulls"]) => {
                let number = self.pulls.len() + 1;
                self.pulls.push(json!({
                    "number": number, "html_url": format!("{ADDRESS}/pull/{number}"), "state": "open", "merged_at": null,
                    "title": body["title"], "body": body["body"], "draft": body["draft"],
                    "head": {"ref": body["head"]}, "base": {"ref": body["base"]},
                }));
                Reply::json(201, self.with_head(&self.pulls[number - 1]))
            }
            ("PATCH", ["pulls", number]) => {
                let pull = &mut self.pulls[number.parse::<usize>().unwrap() - 1];
                pull.as_object_mut().unwrap().extend(body.as_object().unwrap().clone());
                Reply::json(200, pull.clone())
            }
            ("GET", ["commits", _, "check-runs"]) => paged(stored, Some("check_runs")),
            ("GET", ["commits", _, "status"]) => paged(stored, Some("statuses")),
            ("GET", ["issues"]) => {
                paged(stored.into_iter().filter(|issue| issue["labels"][0]["name"] == query["labels"]).collect(), None)
            }
            ("GET", ["pulls", _, "reviews" | "comments"] | ["issues", _, "events"]) => paged(stored, None),
            ("GET", ["collaborators", "ada" | "grace", "permission"]) => {
                Reply::json(200, json!({"permission": "write"}))
            }
            ("GET", ["collaborators", "reader", "permission"]) => Reply::json(200, json!({"permission": "read"})),
            ("GET", ["actions", "jobs", _, "logs"]) => {
                Reply { status: 302, headers: "location: https://logs.test/stored-log\r\n".into(), body: String::new() }
            }
            ("GET", ["stored-log"]) => {
                Reply { status: 200, headers: "content-type: text/plain\r\n".into(), body: self.log.clone() }
            }
            _ => Reply::json(404, json!({"message": "Not Found"})),
        }
    }

    fn with_head(&self, pull: &Value) -> Value {
        let mut pull = pull.clone();
        pull["head"]["sha"] = self.tip(&pull["head"]["ref"]).into();
        pull
    }

    fn tip(&self, branch: &Value) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var("PATH").unwrap()).arg("--git-dir").arg(&self.origin);
        let found = git.args(["rev-parse", "-q", "--verify", branch.as_str().unwrap()]).output().unwrap();
        String::from_utf8(found.stdout).unwrap().trim().into()
    }
}
