//! The files through which a repository can make the person's own git run a program, besides its `config` and `hooks`.

use std::fs;
use std::path::{Path, PathBuf};

use keepon_git::Project;

#[derive(Default)]
pub(crate) struct GitSettings {
    pub present: Vec<PathBuf>,
    /// Git or keepon would heed these if they were made.
    pub absent: Vec<PathBuf>,
}

impl GitSettings {
    /// It makes `hooks` if that is missing, since only what is there can be protected.
    pub fn of(project: &Project) -> Self {
        let Some(git) = &project.git_dir else { return Self::default() };
        let _ = fs::create_dir(git.join("hooks"));
        let mut files = vec![git.join("commondir"), git.join("keepon-root")];
        let worktrees = Vec::from_iter(folders_in(&git.join("worktrees")));
        files.extend(worktrees.iter().map(|own| own.join("commondir")));
        let config = fs::read(git.join("config")).unwrap_or_default().to_ascii_lowercase();
        if String::from_utf8_lossy(&config).contains("worktreeconfig") {
            files.extend(worktrees.iter().chain([git]).map(|own| own.join("config.worktree")));
        }
        // In a linked worktree, this file says where the repository is.
        files.extend(Some(project.checkout.join(".git")).filter(|file| file.is_file()));
        add_submodules(&git.join("modules"), &mut files);
        let (present, absent) = files.into_iter().partition(|file| file.exists());
        Self { present, absent }
    }
}

fn add_submodules(folder: &Path, files: &mut Vec<PathBuf>) {
    for folder in folders_in(folder) {
        if folder.join("HEAD").exists() {
            files.extend(["config", "hooks", "commondir"].map(|name| folder.join(name)));
            add_submodules(&folder.join("modules"), files);
        } else {
            add_submodules(&folder, files);
        }
    }
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}
