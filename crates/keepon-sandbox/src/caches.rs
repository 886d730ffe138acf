//! The folders outside a project that builds write to.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::system_paths::native_folders;

pub fn temporary_folders(env: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    // One below /tmp is covered already, and a command could swap it for a link to anywhere.
    let own = env("TMPDIR").map(PathBuf::from).filter(|folder| folder.is_absolute() && !folder.starts_with("/tmp"));
    ["/tmp".into()].into_iter().chain(own).collect()
}

/// The toolchains' download and build caches, without their programs and settings.
///
/// A sandboxed command cannot create its cache, so missing ones are made here for the tools that are on `PATH`.
/// Call it once, when the first sandbox is needed.
pub fn caches(home: &Path, env: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let path = env("PATH").unwrap_or_default();
    let installed = |program: &str| std::env::split_paths(&path).any(|folder| folder.join(program).exists());
    let var = |name: &str| env(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut writable = Vec::new();
    for Cache { programs, folders, files } in table(home, var) {
        // A cache that cannot be made is passed over, like any missing path.
        if folders.iter().chain(&files).any(|path| !path.exists()) && programs.split(' ').any(installed) {
            for folder in &folders {
                let _ = fs::create_dir_all(folder);
            }
            for file in &files {
                let _ = fs::File::create_new(file);
            }
        }
        writable.extend(folders.into_iter().chain(files));
    }
    // A variable that names the home folder as a cache must not open all of it.
    writable.retain(|path| !home.starts_with(path));
    writable
}

struct Cache {
    /// Any of these can bring the tool about, as `java` does Gradle through a project's wrapper.
    programs: &'static str,
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
}

fn table(home: &Path, var: impl Fn(&str) -> Option<PathBuf>) -> Vec<Cache> {
    let or = |name: &str, default: PathBuf| var(name).unwrap_or(default);
    let within = |folder: PathBuf, names: &str| names.split(' ').map(|name| folder.join(name)).collect::<Vec<_>>();
    let (xdg_cache, xdg_data) =
        (or("XDG_CACHE_HOME", home.join(".cache")), or("XDG_DATA_HOME", home.join(".local/share")));
    let (cache, data, yarn) = native_folders(home, &xdg_cache, &xdg_data);
    let cargo = or("CARGO_HOME", home.join(".cargo"));
    let npm = or("npm_config_cache", or("NPM_CONFIG_CACHE", home.join(".npm")));
    let go = var("GOPATH").and_then(|list| std::env::split_paths(&list).next()).unwrap_or(home.join("go")).join("pkg");
    let gradle = "caches wrapper/dists daemon native notifications workers kotlin-profile .tmp";
    let folders = |programs, folders| Cache { programs, folders, files: Vec::new() };
    vec![
        Cache {
            programs: "cargo",
            folders: within(cargo.clone(), "registry git"),
            files: within(cargo, ".package-cache .package-cache-mutate .global-cache"),
        },
        folders("npm", vec![npm, cache.join("node-gyp")]),
        folders("corepack", vec![or("COREPACK_HOME", xdg_cache.join("node/corepack"))]),
        folders("pnpm", vec![or("PNPM_HOME", data.join("pnpm")).join("store"), cache.join("pnpm")]),
        folders("yarn", vec![or("YARN_CACHE_FOLDER", cache.join(yarn))]),
        folders("yarn", within(or("YARN_GLOBAL_FOLDER", home.join(".yarn/berry")), "cache index metadata")),
        folders("bun", vec![or("BUN_INSTALL_CACHE_DIR", or("BUN_INSTALL", home.join(".bun")).join("install/cache"))]),
        folders("deno", vec![or("DENO_DIR", cache.join("deno"))]),
        // These are often only in a virtual environment.
        folders("python3", vec![or("PIP_CACHE_DIR", cache.join("pip"))]),
        folders("python3 uv", vec![or("UV_CACHE_DIR", xdg_cache.join("uv"))]),
        folders("python3 pre-commit", vec![or("PRE_COMMIT_HOME", xdg_cache.join("pre-commit"))]),
        folders("go", vec![or("GOCACHE", cache.join("go-build")), or("GOMODCACHE", go.join("mod")), go.join("sumdb")]),
        folders("mvn java", within(home.join(".m2"), "repository wrapper/dists")),
        folders("gradle java", within(or("GRADLE_USER_HOME", home.join(".gradle")), gradle)),
        folders("dotnet nuget", vec![or("NUGET_PACKAGES", home.join(".nuget/packages"))]),
        folders("dotnet nuget", within(xdg_data.join("NuGet"), "http-cache v3-cache plugin-cache")),
    ]
}
