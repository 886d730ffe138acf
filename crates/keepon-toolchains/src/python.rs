//! Where Python's installers leave the way to a project's code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A path that an installed package is loaded from.
pub(crate) struct Lead {
    /// The file or link that names it.
    pub file: PathBuf,
    pub target: PathBuf,
    /// The folder which, put on `PYTHONPATH`, has the same effect.
    pub search: Option<PathBuf>,
}

pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut all: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    all.sort();
    all.into_iter()
}

pub(crate) fn is_venv(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").is_file()
}

pub(crate) fn site_packages(venv: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(&venv.join("lib")).map(|python| python.join("site-packages")).filter(|folder| folder.is_dir())
}

/// The `site-packages` of the interpreters on the `PATH`, which may be conda's, pyenv's or the user's own.
pub(crate) fn installed_packages(project: &Path, path: &str) -> Vec<PathBuf> {
    let ask = |program| {
        let mut python = Command::new(program);
        python.args(["-I", "-c", "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"]);
        let said = python.env("PATH", path).current_dir(project).stdin(Stdio::null()).output().ok()?.stdout;
        Some(String::from_utf8_lossy(&said).lines().map(PathBuf::from).collect::<Vec<_>>())
    };
    let mut folders: Vec<_> = ["python3", "python"].into_iter().filter_map(ask).flatten().collect();
    folders.sort();
    folders.dedup();
    folders
}

/// Whether a file directly in `site-packages` is one that an editable install writes.
pub(crate) fn is_editable_file(name: &str) -> bool {
    name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with('_') && name.ends_with(".py")
}

pub(crate) fn leads(site_packages: &Path) -> Vec<Lead> {
    let mut leads = Vec::new();
    for file in entries(site_packages) {
        let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut add = |target: PathBuf, search| leads.push(Lead { file: file.clone(), target, search });
        if let Ok(target) = fs::read_link(&file) {
            let target = site_packages.join(target);
            add(target.clone(), importable_as(&name, &target));
        } else if is_editable_file(&name) {
            for line in fs::read_to_string(&file).unwrap_or_default().lines().map(str::trim) {
                if name.ends_with(".py") || line.starts_with("import ") {
                    named_paths(line)
                        .for_each(|(module, path)| add(path.into(), importable_as(module, Path::new(path))));
                } else if !line.is_empty() && !line.starts_with('#') {
                    add(site_packages.join(line), Some(site_packages.join(line)));
                }
            }
        }
    }
    leads
}

/// The absolute paths among a line's string literals, each with the literal before it: in a finder, its module.
fn named_paths(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let literals: Vec<_> = line.split(['\'', '"']).skip(1).step_by(2).collect();
    let before = std::iter::once("").chain(literals.clone());
    before.zip(literals).filter(|(_, literal)| literal.starts_with('/'))
}

fn importable_as(module: &str, target: &Path) -> Option<PathBuf> {
    let depth = module.trim_end_matches(".py").split('.').count();
    let as_path = module.trim_end_matches(".py").replace('.', "/");
    let fits = !module.is_empty() && target.with_extension("").ends_with(as_path);
    target.ancestors().nth(depth).filter(|_| fits).map(Into::into)
}

/// A `#!` line ends at the first space, so an interpreter with one in its path is started through the shell.
pub(crate) fn mend_first_line(script: String, checkout: &Path) -> String {
    let folder = checkout.to_string_lossy();
    let split = script.strip_prefix("#!").and_then(|rest| rest.strip_prefix(&*folder)?.split_once('\n'));
    let Some((line, body)) = split.filter(|_| folder.contains(' ')) else { return script };
    let (program, options) = line.split_once(' ').unwrap_or((line, ""));
    format!("#!/bin/sh\n'''exec' \"{folder}{program}\" {options} \"$0\" \"$@\"\n' '''\n{body}")
}
