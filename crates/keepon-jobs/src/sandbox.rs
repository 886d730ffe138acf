//! What a sandbox allows, and what this machine can enforce.

use std::ffi::OsString;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::platform;

/// Limits on a command. It can still read whatever the user can.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sandbox {
    /// Folders and files. Relative ones start at the command's folder, and missing ones are passed over.
    pub writable: Vec<PathBuf>,
    /// Whether TCP is allowed, loopback included. Other protocols always are.
    pub network: bool,
}

/// What the kernel can enforce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Support {
    /// The Landlock version, or 0 without it.
    pub abi: u32,
    pub files: bool,
    pub tcp: bool,
}

pub fn sandbox_support() -> Support {
    let abi = platform::landlock_abi();
    // Version 1 refuses every rename across folders, which breaks compilers and package managers.
    Support { abi, files: abi >= 2, tcp: abi >= 4 }
}

impl fmt::Display for Support {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.files, self.tcp) {
            (true, true) => write!(out, "Landlock {} can limit writes and TCP", self.abi),
            (true, false) => write!(out, "Landlock {} can limit writes; limiting TCP needs Linux 6.7", self.abi),
            (false, _) => write!(out, "no sandbox: it needs Linux 5.19 or later with Landlock enabled"),
        }
    }
}

/// The temporary folders and the download caches of cargo, npm, pnpm, uv, pip and go.
///
/// A sandboxed command cannot create its cache, so missing ones are made here for the tools that are on `PATH`.
/// Call it once, when the first sandbox is needed.
pub fn default_writable(home: &Path, env: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let path = env("PATH").unwrap_or_default();
    let installed = |program: &str| std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    let var = |name: &str| env(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut writable = vec![PathBuf::from("/tmp")];
    // One below /tmp is covered already, and a command could swap it for a link to anywhere.
    writable.extend(var("TMPDIR").filter(|folder| !folder.starts_with("/tmp")));
    for Cache { program, folders, files } in caches(home, var) {
        // A cache that cannot be made is passed over, like any missing path.
        if folders.iter().chain(&files).any(|path| !path.exists()) && installed(program) {
            for folder in &folders {
                let _ = fs::create_dir_all(folder);
            }
            for file in &files {
                let _ = fs::File::create_new(file);
            }
        }
        writable.extend(folders.into_iter().chain(files));
    }
    writable
}

struct Cache {
    program: &'static str,
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

fn caches(home: &Path, var: impl Fn(&str) -> Option<PathBuf>) -> [Cache; 6] {
    let or = |name: &str, default: PathBuf| var(name).unwrap_or(default);
    let cache = or("XDG_CACHE_HOME", home.join(".cache"));
    let cargo = or("CARGO_HOME", home.join(".cargo"));
    let npm = or("npm_config_cache", or("NPM_CONFIG_CACHE", home.join(".npm")));
    let pnpm = or("PNPM_HOME", or("XDG_DATA_HOME", home.join(".local/share")).join("pnpm"));
    let go = var("GOPATH").and_then(|list| std::env::split_paths(&list).next()).unwrap_or(home.join("go")).join("pkg");
    let folders = |program, folders| Cache { program, folders, files: Vec::new() };
    [
        Cache {
            program: "cargo",
            folders: vec![cargo.join("registry"), cargo.join("git")],
            files: [".package-cache", ".package-cache-mutate", ".global-cache"].map(|name| cargo.join(name)).into(),
        },
        folders("npm", vec![npm, cache.join("node-gyp")]),
        folders("pnpm", vec![pnpm.join("store"), cache.join("pnpm")]),
        folders("uv", vec![or("UV_CACHE_DIR", cache.join("uv"))]),
        // pip is often only in a virtual environment.
        folders("python3", vec![or("PIP_CACHE_DIR", cache.join("pip"))]),
        folders("go", vec![or("GOCACHE", cache.join("go-build")), or("GOMODCACHE", go.join("mod")), go.join("sumdb")]),
    ]
}
