//! What the loop remembers of an agent between steps. It is committed with each reply, so a kill resets no guard.

use keepon_model::{Api, Model};
use keepon_store::{AgentId, Db, Result, Tx};
use serde::{Deserialize, Serialize};

use crate::hold::Hold;
use crate::repeats::Repeats;

const KEY: &str = "loop";
const FIRST_BUDGET: u32 = 8_000;
/// Reasoning comes out of the same budget, and OpenAI asks for 25,000 tokens of room.
const FIRST_BUDGET_TO_THINK: u32 = 32_000;
const RAISED_BUDGET: u32 = 64_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memo {
    /// A reply was cut, so the output budget has been raised for good.
    pub raised: bool,
    /// Cut replies in a row that were kept.
    pub continuations: u32,
    /// Replies in a row that were empty, or a call that could not be read.
    pub empties: u32,
    pub repeats: Repeats,
    /// The last request ended the run, since the provider refused it.
    pub refused: bool,
    /// What last gave this agent a reply.
    pub answered_by: Option<Setup>,
    /// Its history was dropped, so its next request has to restate the records.
    pub restate: bool,
    /// A long wait that this agent alone was told to keep.
    pub hold: Option<Hold>,
    /// What a server has said of its real limits.
    pub learned: Learned,
    /// The newest reply's entry, and the server's count of tokens up to it.
    pub measured: Option<(i64, u64)>,
    /// A compaction freed little, so the next waits until the history has this many tokens.
    pub compact_again_at: u64,
    pub last_text: String,
    pub spoke_this_turn: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Learned {
    pub model: String,
    pub window: Option<u64>,
    pub output_cap: Option<u32>,
}

/// A model with the settings that a provider could refuse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    model: String,
    api: Api,
    effort: Option<String>,
}

impl Setup {
    pub fn of(model: &Model) -> Self {
        Self { model: model.name(), api: model.api, effort: model.effort.clone() }
    }
}

impl Memo {
    pub fn load(db: &Db, agent: AgentId) -> Result<Self> {
        Ok(db.fact(agent, KEY)?.unwrap_or_default())
    }

    pub fn save(&self, tx: &Tx, agent: AgentId) -> Result<()> {
        tx.set_fact(agent, KEY, self)
    }

    /// Gives each guard a fresh start.
    pub fn reset_guards(&mut self) {
        (self.continuations, self.empties) = (0, 0);
        self.repeats.forget();
    }

    fn learned_of(&self, model: &Model) -> Option<&Learned> {
        Some(&self.learned).filter(|learned| learned.model == model.name())
    }

    pub fn learn(&mut self, model: &Model) -> &mut Learned {
        if self.learned_of(model).is_none() {
            self.learned = Learned { model: model.name(), ..Learned::default() };
        }
        &mut self.learned
    }

    pub fn window(&self, model: &Model) -> u64 {
        self.learned_of(model).and_then(|learned| learned.window).unwrap_or(model.context_window)
    }

    fn most_output(&self, model: &Model) -> u32 {
        self.learned_of(model).and_then(|learned| learned.output_cap).unwrap_or(model.max_output).min(model.max_output)
    }

    pub fn budget(&self, model: &Model) -> u32 {
        self.most_output(model).min(if self.raised { RAISED_BUDGET } else { first_budget(model) })
    }

    pub fn can_raise(&self, model: &Model) -> bool {
        !self.raised && self.most_output(model) > first_budget(model)
    }

    /// The parts of an answer that the output limit cut make one text.
    pub fn record_text(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        if self.continuations == 0 || !self.spoke_this_turn {
            self.last_text.clear();
        }
        self.last_text += text;
        self.spoke_this_turn = true;
    }
}

fn first_budget(model: &Model) -> u32 {
    if model.thinks() { FIRST_BUDGET_TO_THINK } else { FIRST_BUDGET }
}

/// The last thing that the agent said, in any turn since a person last set it to work.
pub fn last_text(db: &Db, agent: AgentId) -> Result<String> {
    Ok(Memo::load(db, agent)?.last_text)
}

/// The last thing that the agent said in its newest turn.
pub fn text_of_turn(db: &Db, agent: AgentId) -> Result<Option<String>> {
    let memo = Memo::load(db, agent)?;
    Ok(memo.spoke_this_turn.then_some(memo.last_text))
}
