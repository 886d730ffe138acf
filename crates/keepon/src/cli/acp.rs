//! The flags of `acp`: those of `run` that mean something in an editor, for each session that it opens.

use clap::Args;
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use keepon_settings::Mode;
use keepon_store::Flags;

use super::programs::Additions;
use super::run::{RunFlags, cost};

#[derive(Args)]
pub struct AcpFlags {
    /// The model, as provider/model
    #[arg(short, long, value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// What may happen without asking: plan, ask, auto or bypass
    #[arg(long)]
    mode: Option<Mode>,
    /// Offer the model only these tools
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Have a reviewer judge each task before it lands
    #[arg(long)]
    review: bool,
    /// Start the teammates that the settings list under `agents`
    #[arg(long)]
    team: bool,
    /// Stop a session when it has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = cost, allow_negative_numbers = true)]
    max_cost: Option<f64>,
    /// Stop a session after this many model calls
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<u64>::new().range(1..=1_000_000_000))]
    max_steps: Option<u64>,
    /// Use the hooks, servers and permissions of every project that the editor opens, without `keepon trust`
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    additions: Additions,
}

impl AcpFlags {
    pub fn flags(self) -> Flags {
        let Self { model, mode, tools, review, team, max_cost, max_steps, trust, additions } = self;
        RunFlags { model, mode, tools, review, team, max_cost, max_steps, trust, additions, ..RunFlags::default() }
            .flags()
    }
}
