//! The mode and the model, as options that a client can show and set.

use std::rc::Rc;

use agent_client_protocol_schema::v1::{
    Error, SessionConfigOption, SessionConfigOptionCategory, SessionConfigSelectOption, SessionMode, SessionModeState,
};
use keepon_model::Model;
use keepon_settings::{Mode, Settings};
use keepon_store::Flags;
use keepon_text::shorten;
use keepon_tools::Models;

use crate::error::{failed, invalid};

pub const MODE: &str = "mode";
const MODEL: &str = "model";
/// Offered where they lead to a model.
const SHORT_NAMES: [&str; 3] = ["sonnet", "opus", "haiku"];

pub struct Choices {
    pub settings: Rc<Settings>,
    pub models: Rc<Models>,
}

impl Choices {
    pub fn mode(&self, flags: &Flags) -> Result<Mode, Error> {
        keepon_commands::mode_of(flags, &self.settings).map_err(failed)
    }

    pub fn model(&self, flags: &Flags) -> Result<Rc<Model>, Error> {
        self.models.get(flags, None).map_err(failed)
    }

    fn open_modes(&self) -> impl Iterator<Item = Mode> {
        Mode::ALL.into_iter().filter(|mode| *mode != Mode::Bypass || self.settings.bypass_closed_by.is_none())
    }

    /// The older form, for clients that know no options.
    pub fn modes(&self, flags: &Flags) -> Result<SessionModeState, Error> {
        let described = |mode: Mode| SessionMode::new(mode.as_str(), mode.as_str()).description(mode.meaning());
        Ok(SessionModeState::new(self.mode(flags)?.as_str(), self.open_modes().map(described).collect()))
    }

    pub fn options(&self, flags: &Flags) -> Result<Vec<SessionConfigOption>, Error> {
        let mode =
            |mode: Mode| SessionConfigSelectOption::new(mode.as_str(), mode.as_str()).description(mode.meaning());
        let model = |name: String| SessionConfigSelectOption::new(name.clone(), name);
        let (modes, current) = (Vec::from_iter(self.open_modes().map(mode)), self.model(flags)?.name());
        let models = Vec::from_iter(self.model_names(flags, &current).into_iter().map(model));
        Ok(vec![
            SessionConfigOption::select(MODE, "Mode", self.mode(flags)?.as_str(), modes)
                .category(SessionConfigOptionCategory::Mode),
            SessionConfigOption::select(MODEL, "Model", current, models).category(SessionConfigOptionCategory::Model),
        ])
    }

    /// The default one, and those that the settings name and that can be used.
    fn model_names(&self, flags: &Flags, current: &str) -> Vec<String> {
        let (settings, unset) = (&self.settings, Flags { model: None, ..flags.clone() });
        let named =
            [&settings.fallback_model, &settings.team.model].into_iter().flatten().chain(settings.models.keys());
        let named = named.map(String::as_str).chain(SHORT_NAMES).map(Some).chain([None]);
        let usable = named.filter_map(|name| Some(self.models.get(&unset, name).ok()?.name()));
        let mut names: Vec<_> = usable.chain([current.into()]).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Any model that `--model` would take is taken, whether or not it was offered.
    pub fn with(&self, mut flags: Flags, option: &str, value: &str) -> Result<Flags, Error> {
        let value = &shorten(value, 1000);
        match option {
            MODE => match (value.parse::<Mode>().map_err(invalid)?, &self.settings.bypass_closed_by) {
                (Mode::Bypass, Some(file)) => return Err(invalid(format!("{} forbids `bypass`", file.display()))),
                (mode, _) => flags.mode = Some(mode.to_string()),
            },
            MODEL => flags.model = Some(self.models.get(&flags, Some(value)).map_err(invalid)?.name()),
            _ => {
                return Err(invalid(format!(
                    "there is no option {:?}; there are `mode` and `model`",
                    shorten(option, 200)
                )));
            }
        }
        Ok(flags)
    }
}
