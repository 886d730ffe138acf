//! All that the screen shows. It holds no connection and no terminal.

use std::collections::HashMap;

use keepon_store::{Agent, AgentId, Approval, ApprovalKind, Millis, Phase, State as AgentState};
use ratatui::style::Style;

use crate::ModelInfo;
use crate::editor::Editor;
use crate::feed::{Entry, Feed, Retry};
use crate::pages::Page;
use crate::panes::List;
use crate::slash::Choice;

pub struct State {
    pub now: Millis,
    pub watching: bool,
    /// A host runs the session.
    pub hosted: bool,
    pub model: ModelInfo,
    pub mode: String,
    pub cost: f64,
    pub lead: AgentId,
    /// The agent whose transcript is open.
    pub agent: Agent,
    pub team: Vec<Agent>,
    pub running_jobs: usize,
    /// The end of what the open agent's command has printed so far.
    pub output: String,
    /// By the agent's name.
    pub feeds: HashMap<String, Feed>,
    pub partials: HashMap<AgentId, Partial>,
    /// The person's words that the agent has not read yet.
    pub queued: Vec<String>,
    pub question: Option<Question>,
    pub editor: Editor,
    pub menu: Menu,
    /// A pane in place of the transcript.
    pub list: Option<List>,
    /// A page over both.
    pub page: Option<Page>,
    pub scroll: Scroll,
    pub unfolded: bool,
    /// When the person's own command started, while it runs.
    pub shell: Option<Millis>,
    /// One more Ctrl+C leaves.
    pub leaving: bool,
    pub geometry: Geometry,
}

/// A reply that is still arriving.
#[derive(Default)]
pub struct Partial {
    pub began: Millis,
    pub thinking: String,
    pub text: String,
}

pub struct Question {
    pub approval: Approval,
    /// For an edit, what it would change.
    pub change: Option<String>,
    /// How many more are open.
    pub others: usize,
    pub selected: usize,
    /// The first row of its text that is shown.
    pub top: usize,
    /// The answer is no, and the editor takes the reason.
    pub refusing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Once,
    Always,
    No,
}

impl Question {
    pub fn answers(&self) -> &'static [Answer] {
        match self.approval.kind == ApprovalKind::Plan || self.approval.rules.is_empty() {
            true => &[Answer::Once, Answer::No],
            false => &[Answer::Once, Answer::Always, Answer::No],
        }
    }
}

#[derive(Default)]
pub struct Menu {
    /// The word that the choices are for.
    pub word: String,
    pub choices: Vec<Choice>,
    pub selected: usize,
}

#[derive(Default)]
pub struct Scroll {
    /// The item, and the row within it, at the top of the screen. `None` follows the end.
    pub top: Option<(usize, usize)>,
    /// Rows to move by, which only the next drawing can turn into a place.
    pub by: isize,
}

/// What keys and clicks need to know of the last drawing.
#[derive(Default)]
pub struct Geometry {
    pub editor_width: usize,
    pub page_rows: usize,
    pub question_overflows: bool,
    /// The item on each row of the transcript.
    pub items: Vec<usize>,
}

impl State {
    pub fn new(lead: Agent, watching: bool, now: Millis) -> Self {
        Self {
            now,
            watching,
            hosted: true,
            model: ModelInfo::default(),
            mode: String::new(),
            cost: 0.0,
            lead: lead.id,
            agent: lead,
            team: Vec::new(),
            running_jobs: 0,
            output: String::new(),
            feeds: HashMap::new(),
            partials: HashMap::new(),
            queued: Vec::new(),
            question: None,
            editor: Editor::default(),
            menu: Menu::default(),
            list: None,
            page: None,
            scroll: Scroll::default(),
            unfolded: false,
            shell: None,
            leaving: false,
            geometry: Geometry { editor_width: 72, page_rows: 16, ..Geometry::default() },
        }
    }

    pub fn feed(&self) -> Option<&Feed> {
        self.feeds.get(&self.agent.name)
    }

    pub fn feed_of(&mut self, agent: &str) -> &mut Feed {
        self.feeds.entry(agent.into()).or_default()
    }

    /// Adds a line to the open transcript, on this screen only.
    pub fn say(&mut self, style: Style, text: impl Into<String>) {
        self.feed_of(&self.agent.name.clone()).push(Entry::Line(style, text.into()));
        self.scroll = Scroll::default();
    }

    /// The open agent's reply so far. Pieces and stored events come by different ways, so their times decide.
    pub fn partial(&self) -> Option<&Partial> {
        let answered = self.feed().map_or(0, |feed| feed.answered);
        self.partials.get(&self.agent.id).filter(|partial| partial.began >= answered)
    }

    /// A reply that was interrupted at `time` is not stored, but the person may still be reading it.
    pub fn keep_partial(&mut self, name: &str, time: Millis) {
        let answered = self.feed_of(name).answered;
        let agent = self.team.iter().find(|agent| agent.name == name);
        let partial = agent.and_then(|agent| self.partials.get(&agent.id));
        if let Some(partial) = partial.filter(|one| (answered..=time).contains(&one.began) && !one.text.is_empty()) {
            let entry = Entry::Reply(format!("{}…", partial.text));
            self.feed_of(name).push(entry);
        }
    }

    pub fn shows_lead(&self) -> bool {
        self.agent.id == self.lead
    }

    pub fn is_working(&self) -> bool {
        self.hosted && self.agent.state == AgentState::Working
    }

    pub fn is_mid_turn(&self) -> bool {
        self.is_working() || self.hosted && self.agent.phase != Phase::Idle
    }

    /// The longest wait of any agent, since one's cool-down holds them all.
    pub fn retry(&self) -> Option<&Retry> {
        let retries = self.team.iter().filter_map(|agent| self.feeds.get(&agent.name)?.retry.as_ref());
        retries.filter(|retry| self.hosted && retry.until > self.now).max_by_key(|retry| retry.until)
    }
}
