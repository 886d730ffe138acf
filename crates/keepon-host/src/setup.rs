//! All that a person has set up, read the same way for a run, the view and `doctor`.

use keepon_guard::Rules;
use keepon_hooks::Hooks;
use keepon_settings::Loaded;
use keepon_skills::Library;

use crate::error::Error;
use crate::place::Place;

impl Place {
    /// With a line for each file that is passed over.
    pub fn library(&self, _loaded: &Loaded) -> Result<(Library, Vec<String>), Error> {
        Ok(Library::discover(self.sources()?))
    }

    /// With a line for each allow rule that is skipped.
    pub fn rules(&self, loaded: &Loaded) -> Result<(Rules, Vec<String>), Error> {
        Rules::parse_leniently(&loaded.rules, &self.env.home()?).map_err(Error::usage)
    }
}

/// Those of the settings, of plugins and of roles, with a line for each that will not run.
pub fn hooks(loaded: &Loaded, library: &Library) -> Result<(Hooks, Vec<String>), Error> {
    let (mut hooks, mut warnings) = Hooks::parse(&loaded.hooks).map_err(Error::usage)?;
    for role in library.roles().iter().filter(|role| !role.hooks.is_null() && !role.is_the_projects) {
        warnings.extend(hooks.extend(&role.path, &role.hooks, &[], Some(&role.name)));
    }
    Ok((hooks, warnings))
}
