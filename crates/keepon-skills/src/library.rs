//! All the skills, commands and roles of a person and a project.

use crate::discovery::Discovery;
use crate::document::Document;
use crate::expand::{Variables, expand};
use crate::markdown::one_line;
use crate::skill::{MAX_DESCRIPTION, MAX_NAME};
use crate::{Error, Role, Skill, Sources};

/// Bytes that each list may take in the system prompt.
const MAX_LIST: usize = 16_000;

/// What was found at the start, in name order.
#[derive(Debug, Clone, Default)]
pub struct Library {
    skills: Vec<Skill>,
    roles: Vec<Role>,
    sources: Sources,
    unused: Vec<String>,
}

impl Library {
    /// Finds everything, with one warning for each broken file and each guard that will not hold.
    pub fn discover(sources: Sources) -> (Self, Vec<String>) {
        let mut found = Discovery::default();
        let (skills, roles) = (found.skills(&sources), found.roles(&sources));
        (Self { skills, roles, sources, unused: found.unused }, found.warnings)
    }

    /// The roles in the project's own files, whose hooks need trust.
    pub fn project_roles(sources: &Sources) -> Vec<Role> {
        Discovery::default().project_roles(sources)
    }

    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// A line for each further file or key that is not used.
    pub fn unused(&self) -> &[String] {
        &self.unused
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
        let is_named = |own: &str| own.eq_ignore_ascii_case(name.trim());
        let in_plugin = |role: &&Role| role.plugin.and(role.name.split_once(':')).is_some_and(|(_, own)| is_named(own));
        self.roles.iter().find(|role| is_named(&role.name)).or_else(|| self.roles.iter().find(in_plugin))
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
            project_dir: &self.sources.project.to_string_lossy(),
        };
        let plugin = skill.plugin.and_then(|place| self.sources.plugins.get(place));
        let body = plugin.map_or_else(|| document.body.clone(), |plugin| plugin.fill(&document.body));
        Ok(format!("The folder of this skill is {}\n\n{}", variables.skill_dir, expand(&body, &variables)?))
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
