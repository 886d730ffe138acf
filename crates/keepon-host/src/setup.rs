//! All that a person has set up, read the same way for a run, the view and `doctor`.

use keepon_guard::Rules;
use keepon_hooks::Hooks;
use keepon_settings::Loaded;
use keepon_skills::{Library, Plugin, Sources};

use crate::error::Error;
use crate::place::Place;

impl Place {
    /// With a line for each file that is passed over.
    pub fn library(&self, loaded: &Loaded) -> Result<(Library, Vec<String>), Error> {
        let parts = |plugin: &keepon_settings::Plugin| Plugin {
            name: plugin.name.clone(),
            skills: plugin.skills.clone(),
            commands: plugin.commands.clone(),
            agents: plugin.agents.clone(),
            variables: plugin.variables(),
        };
        Ok(Library::discover(Sources { plugins: loaded.plugins.iter().map(parts).collect(), ..self.sources()? }))
    }

    /// With a line for each allow rule that is skipped.
    pub fn rules(&self, loaded: &Loaded) -> Result<(Rules, Vec<String>), Error> {
        Rules::parse_leniently(&loaded.rules, &self.env.home()?).map_err(Error::usage)
    }
}

/// Those of the settings, of plugins and of roles, with a line for each that will not run.
pub fn hooks(loaded: &Loaded, library: &Library) -> Result<(Hooks, Vec<String>), Error> {
    let (mut hooks, mut warnings) = Hooks::parse(&loaded.hooks).map_err(Error::usage)?;
    for plugin in &loaded.plugins {
        for (file, own) in &plugin.hooks {
            warnings.extend(hooks.extend(file, own, &plugin.variables(), None));
        }
    }
    for role in
        library.roles().iter().filter(|role| !role.hooks.is_null() && !loaded.untrusted_roles.contains(&role.path))
    {
        let (personal, of_the_project) = &loaded.role_hooks_off;
        let plugin = role.plugin.and_then(|place| loaded.plugins.get(place));
        warnings.extend(match if role.is_the_projects { of_the_project } else { personal } {
            Some(by) => {
                vec![format!("the hooks in {} will not run: {} switches them off", role.path.display(), by.display())]
            }
            None => hooks.extend(
                &role.path,
                &role.hooks,
                &plugin.map(|plugin| plugin.variables()).unwrap_or_default(),
                Some(&role.name),
            ),
        });
    }
    Ok((hooks, warnings))
}
