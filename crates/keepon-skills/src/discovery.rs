//! Finding the files of skills, commands and roles, and accounting for each that is not used.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::error::warning;
use crate::markdown::one_line;
use crate::{Flaw, Role, Skill, Sources, disk};

#[derive(Default)]
pub(crate) struct Discovery {
    /// Broken files, and guards that will not hold.
    pub warnings: Vec<String>,
    /// What else is not used, with the reason.
    pub unused: Vec<String>,
    /// A file can be reached twice, through a link or when the project is the home folder.
    tried: HashSet<PathBuf>,
}

impl Discovery {
    /// Of two with one name, a skill beats a command, and a personal one the project's.
    pub fn skills(&mut self, sources: &Sources) -> Vec<Skill> {
        let claude =
            || [sources.claude.clone()].into_iter().chain(sources.project_folders().map(|at| at.join(".claude")));
        let mut skills = Vec::new();
        for (claude, base) in claude().zip([&*sources.home].into_iter().chain(sources.project_folders())) {
            skills.extend(self.skills_in(&claude.join("skills")));
            skills.extend(self.skills_in(&base.join(".agents/skills")));
        }
        for claude in claude() {
            skills.extend(self.commands_in(&claude.join("commands")));
        }
        for (place, plugin) in sources.plugins.iter().enumerate() {
            let mut own: Vec<_> = plugin.skills.iter().flat_map(|root| self.skills_in(root)).collect();
            own.extend(plugin.commands.iter().flat_map(|root| self.commands_in(root)));
            skills.extend(own.into_iter().map(|skill| Skill {
                name: qualified(&plugin.name, &skill.name),
                plugin: Some(place),
                ..skill
            }));
        }
        self.keep_first(&mut skills, |skill| (&skill.name, &skill.path));
        skills.iter().for_each(|skill| self.account(&skill.path, &skill.unused));
        skills
    }

    /// The project's role beats a personal one.
    pub fn roles(&mut self, sources: &Sources) -> Vec<Role> {
        let personal = sources.claude.join("agents");
        let mut roles = self.project_roles(sources);
        roles.extend(self.load(disk::markdown_under(&personal), Role::load));
        for (place, plugin) in sources.plugins.iter().enumerate() {
            let own = self.load(plugin.agents.iter().flat_map(|root| markdown_at(root)), Role::load);
            roles.extend(own.into_iter().map(|role| Role {
                name: qualified(&plugin.name, &role.name),
                prompt: plugin.fill(&role.prompt),
                plugin: Some(place),
                ..role
            }));
        }
        self.keep_first(&mut roles, |role| (&role.name, &role.path));
        roles.iter().for_each(|role| self.account(&role.path, &role.unused));
        roles
    }

    pub fn project_roles(&mut self, sources: &Sources) -> Vec<Role> {
        let folders = sources.project_folders().map(|folder| folder.join(".claude")).filter(|at| *at != sources.claude);
        let roles = self.load(folders.flat_map(|folder| disk::markdown_under(&folder.join("agents"))), Role::load);
        roles.into_iter().map(|role| Role { is_the_projects: true, ..role }).collect()
    }

    /// `root` holds a folder for each skill, or is one.
    fn skills_in(&mut self, root: &Path) -> Vec<Skill> {
        let entries = disk::entries(root);
        let is_shown =
            |path: &&PathBuf| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
        let mut files = Vec::from_iter(disk::named(&entries, "SKILL.md"));
        let is_one_skill = !files.is_empty();
        for entry in entries.iter().filter(is_shown) {
            match disk::named(&disk::entries(entry), "SKILL.md") {
                Some(file) => files.push(file),
                None if is_one_skill || (entry.is_file() && !disk::is_markdown(entry)) => {}
                None => self.unused.push(warning(entry, "a skill is a folder with a SKILL.md directly in it")),
            }
        }
        self.load(files, Skill::load)
    }

    fn commands_in(&mut self, root: &Path) -> Vec<Skill> {
        let folder = if root.is_file() { root.parent().unwrap_or(root) } else { root };
        self.load(markdown_at(root), |path| Skill::load_command(folder, path))
    }

    fn load<T>(&mut self, files: impl IntoIterator<Item = PathBuf>, load: impl Fn(&Path) -> Result<T, Flaw>) -> Vec<T> {
        let mut items = Vec::new();
        for path in files {
            match load(&path) {
                Ok(item) => items.push(item),
                Err(_) if !self.tried.insert(real(&path)) => {}
                Err(flaw @ Flaw::NoFrontMatter) => self.unused.push(warning(&path, flaw)),
                Err(flaw) => self.warnings.push(warning(&path, flaw)),
            }
        }
        items
    }

    fn keep_first<T>(&mut self, items: &mut Vec<T>, about: impl Fn(&T) -> (&String, &PathBuf)) {
        items.sort_by_cached_key(|item| about(item).0.to_ascii_lowercase());
        items.dedup_by(|later, earlier| {
            let ((name, path), (first_name, first)) = (about(later), about(earlier));
            let is_taken = name.eq_ignore_ascii_case(first_name);
            if is_taken && real(path) != real(first) {
                self.unused.push(warning(path, format!("{} has the name `{name}` too, and wins", first.display())));
            }
            is_taken
        });
    }

    fn account(&mut self, path: &Path, keys: &[&str]) {
        let (guards, others): (Vec<&str>, Vec<_>) =
            keys.iter().partition(|key| matches!(**key, "hooks" | "disallowed-tools" | "isolation"));
        for (keys, lines) in [(guards, &mut self.warnings), (others, &mut self.unused)] {
            let line = format!(
                "{} is used without its `{}`, which keepon does not support",
                path.display(),
                keys.join("`, `")
            );
            lines.extend((!keys.is_empty()).then(|| one_line(&line, 2000)));
        }
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn qualified(plugin: &str, name: &str) -> String {
    let prefix = format!("{}:", one_line(plugin, 64));
    if name.starts_with(&prefix) { name.to_owned() } else { prefix + name }
}

fn markdown_at(path: &Path) -> Vec<PathBuf> {
    if path.is_file() { vec![path.to_owned()] } else { disk::markdown_under(path) }
}
