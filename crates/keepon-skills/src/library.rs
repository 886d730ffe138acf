//! All the skills, commands and roles of a person and a project.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::document::Document;
use crate::error::warning;
use crate::expand::{Variables, expand};
use crate::markdown::one_line;
use crate::skill::{MAX_DESCRIPTION, MAX_NAME};
use crate::{Error, Flaw, Role, Skill, disk};

/// Bytes that each list may take in the system prompt.
const MAX_LIST: usize = 16_000;

/// What was found at the start, in name order.
#[derive(Debug, Clone, Default)]
pub struct Library {
    skills: Vec<Skill>,
    roles: Vec<Role>,
    project_root: PathBuf,
}

impl Library {
    /// Finds everything, with one warning for each file that is left out.
    ///
    /// Of two with one name, a skill beats a command, a personal skill the project's, and the project's role a
    /// personal one.
    pub fn discover(home: &Path, project_root: &Path) -> (Self, Vec<String>) {
        let mut loader = Loader::default();
        let (mut skills, mut roles) = (Vec::new(), Vec::new());
        for base in [home, project_root] {
            let folders = [".claude/skills", ".agents/skills"].into_iter().flat_map(|at| disk::entries(&base.join(at)));
            let files = folders.filter_map(|folder| disk::named(&disk::entries(&folder), "SKILL.md"));
            skills.extend(loader.load(files, Skill::load));
        }
        for root in [home, project_root].map(|base| base.join(".claude/commands")) {
            skills.extend(loader.load(disk::markdown_under(&root), |path| Skill::load_command(&root, path)));
        }
        for base in [project_root, home] {
            roles.extend(loader.load(disk::markdown_under(&base.join(".claude/agents")), Role::load));
        }
        keep_first(&mut skills, |skill| &skill.name);
        keep_first(&mut roles, |role| &role.name);
        (Self { skills, roles, project_root: project_root.to_owned() }, loader.warnings)
    }

    pub fn skills(&self) -> &[Skill] {
        &self.skills
    }

    /// The skill or command with this name, or else with a folder or file of this name.
    pub fn skill(&self, name: &str) -> Option<&Skill> {
        let name = name.trim().trim_start_matches('/');
        let by_name = self.skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name));
        by_name.or_else(|| self.skills.iter().find(|skill| skill.alias.eq_ignore_ascii_case(name)))
    }

    pub fn roles(&self) -> &[Role] {
        &self.roles
    }

    pub fn role(&self, name: &str) -> Option<&Role> {
        self.roles.iter().find(|role| role.name.eq_ignore_ascii_case(name.trim()))
    }

    /// A skill's body, ready for the model. Whether the one who asks may invoke it is for the caller to check.
    pub fn expand(&self, name: &str, arguments: &str) -> Result<String, Error> {
        let skill = self.skill(name).ok_or_else(|| self.unknown(name))?;
        let broken = |flaw| Error::File { path: skill.path.clone(), flaw };
        let document = Document::load(&skill.path).map_err(broken)?;
        let variables = Variables {
            arguments: arguments.trim(),
            names: &document.list("arguments").ok().flatten().unwrap_or_default(),
            skill_dir: &skill.path.parent().unwrap_or(&skill.path).to_string_lossy(),
            project_dir: &self.project_root.to_string_lossy(),
        };
        Ok(format!("The folder of this skill is {}\n\n{}", variables.skill_dir, expand(&document.body, &variables)?))
    }

    fn unknown(&self, name: &str) -> Error {
        let names: Vec<_> = self.skills.iter().map(|skill| skill.name.as_str()).collect();
        let known = if names.is_empty() { "none".to_owned() } else { one_line(&names.join(", "), MAX_LIST) };
        Error::Unknown { name: one_line(name, MAX_NAME), known }
    }

    /// The system prompt's list of what the model may load or start; empty if there is nothing.
    pub fn prompt_section(&self) -> String {
        let skills = self.skills.iter().filter(|skill| skill.model_invocable);
        let skills: Vec<_> = skills.map(|skill| (&*skill.name, &*skill.description)).collect();
        let roles: Vec<_> = self.roles.iter().map(|role| (&*role.name, &*role.description)).collect();
        let lists = [
            list("Skills. When one fits the work, call load_skill with its name before you begin:", &skills),
            list("Roles, for `agent` in subagent and `role` in spawn_teammate:", &roles),
        ];
        lists.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }
}

/// Descriptions are shortened before any name is dropped.
fn list(heading: &str, items: &[(&str, &str)]) -> Option<String> {
    let line = |&(name, description): &(&str, &str), most| format!("\n- {name}: {}", one_line(description, most));
    let fits = |&most: &usize| items.iter().map(|item| line(item, most).len()).sum::<usize>() <= MAX_LIST;
    let most = [MAX_DESCRIPTION, 500, 250, 120, 60].into_iter().find(fits).unwrap_or(0);
    let mut text = heading.to_owned();
    for (index, item) in items.iter().enumerate() {
        if text.len() > heading.len() + MAX_LIST {
            text += &format!("\n({} more are not listed.)", items.len() - index);
            break;
        }
        text += &line(item, most);
    }
    (!items.is_empty()).then_some(text)
}

fn keep_first<T>(items: &mut Vec<T>, name: impl Fn(&T) -> &String) {
    items.sort_by_cached_key(|item| name(item).to_ascii_lowercase());
    items.dedup_by(|later, earlier| name(later).eq_ignore_ascii_case(name(earlier)));
}

#[derive(Default)]
struct Loader {
    warnings: Vec<String>,
    /// A file can be reached twice, through a link or when the project is the home folder.
    broken: HashSet<PathBuf>,
}

impl Loader {
    fn load<T>(&mut self, files: impl IntoIterator<Item = PathBuf>, load: impl Fn(&Path) -> Result<T, Flaw>) -> Vec<T> {
        let mut warn = |path: &Path, flaw| {
            if self.broken.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
                self.warnings.push(warning(path, flaw));
            }
        };
        files.into_iter().filter_map(|path| load(&path).map_err(|flaw| warn(&path, flaw)).ok()).collect()
    }
}
