//! The keys of a settings file. Their comments and ranges become the schema, which also checks each file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use keepon_model::Api;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Ambient, Hub, Mode, Notify};

/// About 31 years: far from where a duration or a timestamp overflows.
const MAX_SECONDS: u64 = 1_000_000_000;
const MAX_TOKENS: u64 = 1_000_000_000;

/// Settings for keepon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// For editors; keepon does not read it.
    #[serde(rename = "$schema", skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// `provider/model`. By default it follows from the key that is found.
    pub model: Option<String>,
    /// The model to use while the first one is overloaded.
    pub fallback_model: Option<String>,
    /// Further providers, and changes to the built-in ones, by name.
    pub providers: BTreeMap<String, ProviderSettings>,
    /// Facts about models, by `provider/model`.
    pub models: BTreeMap<String, ModelSettings>,
    pub recovery: Recovery,
    /// Compact a history at this many tokens, if 80 % of the window does not come first.
    #[schemars(range(min = 1, max = MAX_TOKENS))]
    pub compact_at: u64,
    pub limits: Limits,
    pub jobs: Jobs,
    /// The teammates that `--team` starts.
    pub agents: Vec<Member>,
    pub team: Team,
    pub hub: Hub,
    pub permissions: Permissions,
    pub notify: Notify,
    /// Hooks in Claude Code's format, by event.
    pub hooks: Map<String, Value>,
    /// Variables for commands, hooks and MCP servers.
    pub env: BTreeMap<String, String>,
    #[serde(skip)]
    pub ambient: Ambient,
    #[serde(skip)]
    pub given: Option<GivenFile>,
    /// The file whose `disableBypassPermissionsMode` makes `auto` the loosest mode.
    #[serde(skip)]
    pub bypass_closed_by: Option<PathBuf>,
}

/// The file of `--settings`.
#[derive(Clone, Debug, PartialEq)]
pub struct GivenFile {
    pub path: PathBuf,
    /// Its `agents` replace those of the other files, so edits to these mean nothing.
    pub has_agents: bool,
}

impl Settings {
    /// `env`, less the providers' keys.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let keys = self.key_variables();
        self.env.clone().into_iter().filter(|(name, _)| !keys.contains(name)).collect()
    }

    /// Whether they limit a cost.
    pub fn needs_prices(&self) -> bool {
        self.limits.max_cost.or(self.limits.max_task_cost).or(self.hub.budget()).is_some()
    }

    /// Takes note of `--model`. A cloud that it names gets Claude's short names too, and has its keys hidden.
    pub fn start_with(&mut self, model: Option<&str>) {
        self.ambient.flagged = model.and_then(|name| Some(name.trim().split_once('/')?.0.into()));
    }

    /// Whether a run with these settings has chosen Bedrock for any agent.
    pub(crate) fn uses_bedrock(&self) -> bool {
        let of_agents = self.agents.iter().map(|member| &member.model);
        let mut models = [&self.model, &self.fallback_model, &self.team.model].into_iter().chain(of_agents).flatten();
        self.ambient.bedrock_is_on
            || self.ambient.flagged.as_deref() == Some("bedrock")
            || models.any(|name| name.trim().starts_with("bedrock/"))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            schema: None,
            model: None,
            fallback_model: None,
            providers: BTreeMap::new(),
            models: BTreeMap::new(),
            recovery: Recovery::default(),
            compact_at: 200_000,
            limits: Limits::default(),
            jobs: Jobs::default(),
            agents: Vec::new(),
            team: Team::default(),
            hub: Hub::default(),
            permissions: Permissions::default(),
            notify: Notify::default(),
            hooks: Map::new(),
            env: BTreeMap::new(),
            ambient: Ambient::default(),
            given: None,
            bypass_closed_by: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    /// The API that the server speaks.
    pub api: Option<Api>,
    pub base_url: Option<String>,
    /// The name of the variable that holds the key. Without it, a provider of your own is sent no key.
    pub api_key_env: Option<String>,
    /// A shell command that prints the key, in place of `api_key_env`. It runs again after five minutes, or a refusal.
    pub key_command: Option<String>,
    /// Further headers of each request. `${NAME}` in a value stands for that variable. Values are hidden like keys.
    pub headers: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// In tokens.
    #[schemars(range(min = 1, max = MAX_TOKENS))]
    pub context_window: Option<u64>,
    /// The most tokens in one reply.
    #[schemars(range(min = 1, max = MAX_TOKENS))]
    pub max_output: Option<u32>,
    /// The reasoning effort, in the provider's words: `low`, `medium`, `high` and so on.
    pub effort: Option<String>,
    pub price: Option<PriceSettings>,
    /// The model of the built-in table that a deployment's name or an ARN stands for.
    pub same_as: Option<String>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PriceSettings {
    #[schemars(range(min = 0, max = 1_000_000))]
    pub input: Option<f64>,
    #[schemars(range(min = 0, max = 1_000_000))]
    pub output: Option<f64>,
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cache_read: Option<f64>,
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cache_write: Option<f64>,
}

/// How failed model calls are tried again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recovery {
    /// The first wait. It doubles with each retry, up to 32 s.
    #[schemars(range(max = 3_600_000))]
    pub base_delay_ms: u64,
    #[schemars(range(max = 1_000_000))]
    pub max_retries: u32,
    /// A stream that is silent for this long has failed.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub stall_timeout_s: f64,
    /// Go on retrying for at least this long. By default 0, but six hours with teammates and for ever in `serve`.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub patience_s: Option<f64>,
}

impl Default for Recovery {
    fn default() -> Self {
        Self { base_delay_ms: 500, max_retries: 10, stall_timeout_s: 300.0, patience_s: None }
    }
}

/// Limits on a whole session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// In US dollars.
    #[schemars(range(min = 0.000001, max = 1_000_000_000))]
    pub max_cost: Option<f64>,
    /// Model calls.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub max_steps: Option<u64>,
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub max_time_s: Option<f64>,
    /// A task whose attempts together cost more US dollars than this has failed.
    #[schemars(range(min = 0.000001, max = 1_000_000_000))]
    pub max_task_cost: Option<f64>,
}

/// How commands run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Jobs {
    /// A command that takes longer goes on in the background.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub foreground_s: f64,
    /// A command that takes longer is killed, unless its call gives another timeout.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub timeout_s: f64,
}

impl Default for Jobs {
    fn default() -> Self {
        Self { foreground_s: 120.0, timeout_s: 3600.0 }
    }
}

/// A teammate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Member {
    /// Letters, digits, `-` and `_`.
    pub name: String,
    pub role: Option<String>,
    pub prompt: Option<String>,
    /// It is given only tasks whose `needs` are all among these.
    #[serde(default)]
    pub capabilities: Vec<String>,
    pub model: Option<String>,
    /// It can only read until its plan is approved.
    #[serde(default)]
    pub plan_approval: bool,
}

/// How teammates work, and how their work lands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Team {
    /// The model of teammates that name none. A task's last attempt runs on the session's model.
    pub model: Option<String>,
    /// An idle teammate shuts down after this long. Mail or a task revives it.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub idle_timeout_s: f64,
    /// How long a command may go on after a shutdown was asked for.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub shutdown_grace_s: f64,
    #[schemars(range(min = 1, max = 10_000))]
    pub max_agents: usize,
    /// The most model calls in flight.
    #[schemars(range(min = 1, max = 10_000))]
    pub max_requests: usize,
    /// A task has failed after this many attempts.
    #[schemars(range(min = 1, max = 10_000))]
    pub max_attempts: u32,
    /// Work on each task in a clone of the repository, and land it through the queue.
    pub worktrees: bool,
    /// Where tasks land. By default the branch that is checked out at the start.
    pub branch: Option<String>,
    /// The git remote that `--push` and `--pr` use, by its name.
    pub remote: String,
    /// A label. The open GitHub issues that somebody who can write has given it become tasks.
    pub issues: Option<String>,
    /// The time between two looks at a pull request, or for new issues.
    #[schemars(range(min = 0.05, max = MAX_SECONDS))]
    pub poll_s: f64,
    /// Ignored files, such as `.env`, to copy into each checkout.
    pub copy: Vec<String>,
    /// A command that prepares a checkout. Without one, it gets the project folder's `.venv`, `node_modules` and the like.
    pub setup: Option<String>,
    /// A command that must pass before any task lands.
    pub check: Option<String>,
    /// How many of the queue's checks run at once. By default half the cores, from 1 to 4.
    #[schemars(range(min = 1, max = 128))]
    pub parallel_checks: Option<usize>,
    /// How many waiting tasks may share one run of `check`.
    #[schemars(range(min = 1, max = 128))]
    pub batch: usize,
    /// A check that takes longer has failed. By default `jobs.timeout_s`.
    #[schemars(range(min = 0.001, max = MAX_SECONDS))]
    pub check_timeout_s: Option<f64>,
    /// Have a reviewer judge each task before it lands: true, or the name of a role.
    pub review: Review,
    /// The reviewer's model. By default the session's.
    pub review_model: Option<String>,
    /// Patterns, as in `.gitignore`. A task that touches such a path lands only with the person's approval.
    pub protect: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`team.review` must be true, false or the name of a role")]
pub enum Review {
    Switch(bool),
    Role(String),
}

impl Review {
    pub fn is_on(&self) -> bool {
        *self != Self::Switch(false)
    }

    pub fn role(&self) -> Option<&str> {
        if let Self::Role(name) = self { Some(name) } else { None }
    }
}

impl Default for Team {
    fn default() -> Self {
        Self {
            model: None,
            idle_timeout_s: 60.0,
            shutdown_grace_s: 10.0,
            max_agents: 16,
            max_requests: 8,
            max_attempts: 3,
            worktrees: true,
            branch: None,
            remote: "origin".into(),
            issues: None,
            poll_s: 60.0,
            copy: Vec::new(),
            setup: None,
            check: None,
            parallel_checks: None,
            batch: 1,
            check_timeout_s: None,
            review: Review::Switch(false),
            review_model: None,
            protect: Vec::new(),
        }
    }
}

/// What agents may do without asking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub mode: Mode,
    /// Rules in Claude Code's syntax, such as `Bash(npm test:*)`. Deny beats ask, and ask beats allow.
    pub allow: Vec<String>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    /// Further folders that edits and sandboxed commands may write to.
    pub writable: Vec<PathBuf>,
    /// Whether sandboxed commands may use the network.
    pub network: bool,
    /// Also closes the usual stores of credentials, secret variables, and the sockets of Docker and of agents.
    pub strict: bool,
    /// Paths that `strict` closes, and that may be read all the same.
    pub readable: Vec<PathBuf>,
    /// The only hosts that commands and `web_fetch` reach, such as `example.com`, `*.example.com` or `localhost:5432`.
    #[schemars(with = "Option<Vec<String>>")]
    pub hosts: Option<Vec<keepon_sandbox::Host>>,
}

impl Default for Permissions {
    fn default() -> Self {
        Self {
            mode: Mode::Auto,
            allow: vec![],
            ask: vec![],
            deny: vec![],
            writable: vec![],
            network: true,
            strict: false,
            readable: vec![],
            hosts: None,
        }
    }
}
