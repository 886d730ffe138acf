//! Finding what the project folder has installed, and each way in which that leads back to the folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::python::{self, Lead, entries};
use crate::supplies::{Entry, Supplies, Supply};

/// Ignored files and folders that hold dependencies, pin them, or are written by an install.
const INSTALLED: &[&str] = &[
    "node_modules",
    "vendor",
    ".yarn",
    ".yarn/cache",
    ".yarn/unplugged",
    ".yarn/install-state.gz",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pnp.data.json",
    "package-lock.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "Cargo.lock",
    ".cargo",
    "go.work",
    "go.work.sum",
    "uv.lock",
    "poetry.lock",
    ".python-version",
    "_version.py",
    "version.py",
];
const PYTHON_PROJECT: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// Variables that say where programs and code are found.
const SEARCH_PATHS: [&str; 6] = ["PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "GOWORK"];
/// Where Poetry and Pipenv keep environments, from the home folder.
const VENV_HOMES: [&str; 3] =
    [".cache/pypoetry/virtualenvs", "Library/Caches/pypoetry/virtualenvs", ".local/share/virtualenvs"];

/// The project folder as git sees it. Lists have paths from its top, with a whole folder as one.
pub struct Project<'a> {
    pub folder: &'a Path,
    /// The main checkout, if `folder` is a linked worktree.
    pub main: &'a Path,
    pub untracked: &'a [PathBuf],
    pub ignored: &'a [PathBuf],
    /// `team.setup` installs the dependencies.
    pub has_setup: bool,
    /// Whether `team.copy` names the path.
    pub is_copied: &'a dyn Fn(&Path) -> bool,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{} loads code from {}, which cannot be redirected to a checkout, so checks would test the project folder and not \
     the task. Install the project in the plain editable way, or leave that environment and set `team.setup` to a \
     command that makes one in each checkout",
    .file.display(), .target.display()
)]
pub struct Unredirectable {
    file: PathBuf,
    target: PathBuf,
}

pub fn survey(project: &Project) -> Result<Supplies, Unredirectable> {
    let mut supplies = Supplies::default();
    for folder in [project.folder, project.main] {
        supplies.redirects.add(folder, Path::new(""));
    }
    let active = (project.variable)("VIRTUAL_ENV").map(PathBuf::from).filter(|venv| python::is_venv(venv));
    let is_active =
        |from: &Path| active.as_ref().is_some_and(|venv| venv.canonicalize().ok() == from.canonicalize().ok());
    for to in installed(project) {
        let supply = Supply { from: project.folder.join(&to), to };
        if !project.has_setup || is_active(&supply.from) || (project.is_copied)(&supply.to) {
            supplies.copies.push(supply);
        } else if leads_back(&mut supplies, &supply.from) {
            supplies.spares.push(supply);
        }
    }
    if !supplies.copies.iter().any(|supply| is_active(&supply.from)) {
        take_outside_venv(project, active.as_deref(), &mut supplies);
    }
    for venv in supplies.copies.clone() {
        if let Ok(real) = venv.from.canonicalize() {
            supplies.redirects.add(&real, &venv.to);
        }
        for lead in python::site_packages(&venv.from).flat_map(|folder| python::leads(&folder)) {
            match supplies.redirects.learn(&lead.target) {
                Some(inside) if is_missing(project, &supplies, &inside) => return Err(unredirectable(lead)),
                _ => {}
            }
        }
    }
    let search = if active.is_none() { search_path(project, &mut supplies)? } else { Vec::new() };
    supplies.variables = variables(project, &mut supplies, search);
    Ok(supplies)
}

fn installed(project: &Project) -> Vec<PathBuf> {
    let is_environment =
        |path: &&PathBuf| path.ends_with("node_modules") || python::is_venv(&project.folder.join(path));
    let is_installed = |path: &&PathBuf| {
        INSTALLED.iter().any(|name| path.ends_with(name)) || path.extension().is_some_and(|kind| kind == "egg-info")
    };
    let environments = project.untracked.iter().chain(project.ignored).filter(is_environment);
    let mut paths: Vec<_> = environments.chain(project.ignored.iter().filter(is_installed)).cloned().collect();
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}

/// Whether an environment has an editable install of the project, or a link to one of its workspace packages.
fn leads_back(supplies: &mut Supplies, environment: &Path) -> bool {
    let scopes = entries(environment)
        .filter(|scope| scope.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@")));
    let packages = entries(environment).chain(scopes.flat_map(|scope| entries(&scope)));
    let links = packages.filter(|package| package.is_symlink()).filter_map(|link| link.canonicalize().ok());
    let leads = python::site_packages(environment).flat_map(|folder| python::leads(&folder)).map(|lead| lead.target);
    links.chain(leads).any(|target| !target.starts_with(environment) && supplies.redirects.learn(&target).is_some())
}

/// An environment outside the folder that has the project installed. Poetry and uv find its copy by the name.
fn take_outside_venv(project: &Project, active: Option<&Path>, supplies: &mut Supplies) {
    let has_own = supplies.copies.iter().any(|supply| python::is_venv(&supply.from));
    let home = (project.variable)("HOME").map(PathBuf::from).filter(|_| !project.has_setup && !has_own);
    let kept =
        home.iter().flat_map(|home| VENV_HOMES.map(|folder| home.join(folder))).flat_map(|folder| entries(&folder));
    let mut venvs = active.map(Path::to_owned).into_iter().chain(kept.filter(|_| active.is_none()));
    if let Some(from) = venvs.find(|venv| leads_back(supplies, venv) || supplies.redirects.inside(venv).is_some()) {
        let to = PathBuf::from(if has_own || project.has_setup { ".keepon-venv" } else { ".venv" });
        supplies.redirects.add(&from, &to);
        supplies.copies.push(Supply { from, to });
    }
}

/// An interpreter's own packages cannot be copied, so the checkout's code is put before them on `PYTHONPATH`.
fn search_path(project: &Project, supplies: &mut Supplies) -> Result<Vec<Entry>, Unredirectable> {
    let folders = entries(project.folder).chain([project.folder.to_owned()]);
    let mut marks = folders.flat_map(|folder| PYTHON_PROJECT.map(|name| folder.join(name)));
    let Some(path) = (project.variable)("PATH").filter(|_| marks.any(|mark| mark.exists())) else {
        return Ok(Vec::new());
    };
    let mut search = Vec::new();
    for packages in python::installed_packages(project.folder, &path) {
        let is_copied = supplies.copies.iter().any(|supply| packages.starts_with(&supply.from));
        for lead in
            python::leads(&packages).into_iter().filter(|lead| !is_copied && !lead.target.starts_with(&packages))
        {
            let Some(inside) = supplies.redirects.learn(&lead.target) else { continue };
            let folder = lead.search.as_ref().and_then(|folder| supplies.redirects.inside(folder));
            match folder.filter(|_| !is_missing(project, supplies, &inside)).map(Entry::InCheckout) {
                Some(entry) if search.contains(&entry) => {}
                Some(entry) => search.push(entry),
                None if project.has_setup => {}
                None => return Err(unredirectable(lead)),
            }
        }
    }
    Ok(search)
}

fn variables(project: &Project, supplies: &mut Supplies, mut search: Vec<Entry>) -> Vec<(String, Vec<Entry>)> {
    let mut all = Vec::new();
    for name in SEARCH_PATHS {
        let value = (project.variable)(name);
        let entry = |path: PathBuf| match path.is_absolute().then(|| supplies.redirects.learn(&path)).flatten() {
            Some(inside) if !is_missing(project, supplies, &inside) => Entry::InCheckout(inside),
            _ => Entry::AsItIs(path),
        };
        let mut list: Vec<_> = value.iter().flat_map(std::env::split_paths).map(entry).collect();
        if name == "PYTHONPATH" {
            list.append(&mut search);
        }
        if list.iter().any(|entry| matches!(entry, Entry::InCheckout(_))) {
            all.push((name.into(), list));
        }
    }
    if shares_cargos_output(project) {
        all.push(("CARGO_TARGET_DIR".into(), vec![Entry::InCheckout("target".into())]));
    }
    all
}

/// Cargo goes by the times of files, so in a shared folder it would take another checkout's build for this one's.
fn shares_cargos_output(project: &Project) -> bool {
    let home = (project.variable)("CARGO_HOME").or_else(|| Some((project.variable)("HOME")? + "/.cargo"));
    let settings = home.and_then(|home| fs::read_to_string(Path::new(&home).join("config.toml")).ok());
    let is_set = (project.variable)("CARGO_TARGET_DIR").is_some_and(|folder| folder.starts_with('/'))
        || settings.is_some_and(|text| text.lines().any(|line| line.trim_start().starts_with("target-dir")));
    is_set && project.folder.join("Cargo.toml").exists()
}

/// Whether a path of the project folder is in no checkout: git ignores it, and it is not supplied or set up.
fn is_missing(project: &Project, supplies: &Supplies, inside: &Path) -> bool {
    project.ignored.iter().any(|ignored| inside.starts_with(ignored))
        && !supplies.copies.iter().chain(&supplies.spares).any(|supply| inside.starts_with(&supply.to))
}

fn unredirectable(Lead { file, target, .. }: Lead) -> Unredirectable {
    Unredirectable { file, target }
}
