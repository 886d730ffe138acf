//! A provider that fails one request in five, in every way that keepon recovers from.

use std::collections::{BTreeMap, HashMap};

use keepon_script::{Answer, Break, Dialect, Reply, Request, Status};
use serde_json::json;

use super::work::{Bookmark, Work};

pub const WINDOW: u64 = 12_000;
pub const FALLBACK: &str = "spare";
pub const BAD_KEY: &str = "this key was revoked";
/// Other agents' answers and kills break up a run of three, so one goes on until the fallback is asked, or this long.
const LONGEST_OVERLOAD: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    CutText,
    CutCall,
    BudgetRefused,
    PromptTooLong,
    RateLimit,
    RateLimitWithRetryAfter,
    Overloaded,
    ServerError,
    StreamCut,
    StreamEnded,
    StreamStalled,
    StreamError,
    SignatureRefused,
    Fatal,
    UnknownTool,
    BadArguments,
    EmptyReply,
}

/// Each with its cost: one that costs 3 comes a third as often. All come once before any comes twice.
pub const FAULTS: [(Fault, usize); 17] = [
    (Fault::CutText, 1),
    (Fault::CutCall, 1),
    (Fault::BudgetRefused, 1),
    (Fault::PromptTooLong, 1),
    (Fault::RateLimit, 1),
    (Fault::RateLimitWithRetryAfter, 4),
    (Fault::Overloaded, 1),
    (Fault::ServerError, 1),
    (Fault::StreamCut, 1),
    (Fault::StreamEnded, 1),
    (Fault::StreamStalled, 4),
    (Fault::StreamError, 1),
    (Fault::SignatureRefused, 1),
    (Fault::Fatal, 4),
    (Fault::UnknownTool, 1),
    (Fault::BadArguments, 1),
    (Fault::EmptyReply, 1),
];

impl Fault {
    /// Whether it can happen to this request, and would not be the one too many after which keepon rightly gives up.
    fn fits(self, request: &Request) -> bool {
        let is_plain_step = !request.is_compaction() && !request.news().contains("Your reply was");
        match self {
            Self::CutText | Self::CutCall | Self::UnknownTool | Self::BadArguments => is_plain_step,
            Self::EmptyReply => request.is_compaction() || is_plain_step && !request.new_results().is_empty(),
            Self::BudgetRefused => request.max_tokens.is_some_and(|budget| budget > 2000),
            Self::PromptTooLong => request.step() > 0,
            Self::SignatureRefused => request.turns.iter().any(|turn| !turn.thinking.is_empty()),
            Self::Overloaded => request.model != FALLBACK,
            _ => true,
        }
    }

    fn answer(self, request: &Request, work: &Work, serial: usize) -> Answer {
        let invalid = |message: &str| Status::new(400, "invalid_request_error", message).into();
        // Its command is whole, so the ledger shows if it is run.
        let doomed = || {
            let reply = Bookmark::of(request).reply().and_call("bash", work.command(serial, "true"));
            reply.and_call("bash", json!({"command": "true"})).and_call("bash", json!({"command": "true"}))
        };
        let mut in_place = Bookmark::of(request).reply();
        match self {
            Self::CutText => in_place.truncated().into(),
            Self::CutCall => {
                let mut reply = doomed();
                reply.calls.push(("bash".into(), r#"{"command": "ec"#.into()));
                reply.truncated().into()
            }
            Self::BudgetRefused => {
                let budget = request.max_tokens.unwrap();
                invalid(&format!("max_tokens: {budget} > {}, which is the maximum allowed", budget - 100))
            }
            Self::PromptTooLong => invalid(&format!("prompt is too long: {} tokens > {WINDOW} maximum", WINDOW + 1)),
            Self::RateLimit => Status::rate_limited().into(),
            Self::RateLimitWithRetryAfter => Status::rate_limited().header("retry-after", "1").into(),
            Self::Overloaded => Status::overloaded().into(),
            Self::ServerError => Status::new([500, 502, 503, 504][serial % 4], "api_error", "Internal error").into(),
            Self::StreamCut => Answer::Broken(Break::Cut, doomed()),
            Self::StreamEnded => Answer::Broken(Break::Eof, doomed()),
            Self::StreamStalled => Answer::Broken(Break::Stall, doomed()),
            Self::StreamError => Answer::Broken(Break::Error, doomed()),
            Self::SignatureRefused => invalid(match request.dialect {
                Dialect::Messages => "messages.1.content.0: Invalid `signature` in `thinking` block",
                Dialect::Chat => "messages[1].reasoning_content is not valid",
                Dialect::Responses => "The encrypted content could not be verified",
            }),
            Self::Fatal => Status::new(401, "authentication_error", BAD_KEY).into(),
            Self::UnknownTool => in_place.and_call("teleport", json!({"to": serial})).into(),
            Self::BadArguments => {
                in_place.calls.push(("read_file".into(), [r#"{"path": ["#, r#"{"file": 7}"#][serial % 2].into()));
                in_place.into()
            }
            Self::EmptyReply => Reply::default().into(),
        }
    }
}

#[derive(Default)]
pub struct Weather {
    dice: fastrand::Rng,
    /// What each agent has met since its last sound reply.
    streaks: HashMap<String, Vec<Fault>>,
    overloads_left: usize,
    pub requests: usize,
    pub to_fallback: usize,
    /// How many there had been when the fallback was first asked.
    pub overloads_before_fallback: Option<usize>,
    pub counts: BTreeMap<Fault, usize>,
}

impl Weather {
    pub fn new(dice: fastrand::Rng) -> Self {
        Self { dice, ..Self::default() }
    }

    pub fn failed(&self) -> usize {
        self.counts.values().sum()
    }

    pub fn answer(&mut self, request: &Request, work: &Work) -> Answer {
        self.requests += 1;
        let Some(fault) = self.choose(request) else {
            if !request.is_compaction() {
                self.streaks.remove(request.agent());
            }
            return work.reply(request, self.requests).into();
        };
        *self.counts.entry(fault).or_default() += 1;
        self.streaks.entry(request.agent().into()).or_default().push(fault);
        fault.answer(request, work, self.requests)
    }

    fn choose(&mut self, request: &Request) -> Option<Fault> {
        if request.model == FALLBACK {
            (self.to_fallback, self.overloads_left) = (self.to_fallback + 1, 0);
            self.overloads_before_fallback.get_or_insert(self.counts.get(&Fault::Overloaded).copied().unwrap_or(0));
        }
        if self.overloads_left > 0 {
            self.overloads_left -= 1;
            return Some(Fault::Overloaded);
        }
        // The odds lean against the share so far, so that a short run comes out near a fifth too.
        if self.dice.f64() > if self.failed() * 5 < self.requests { 0.5 } else { 0.05 } {
            return None;
        }
        let streak = self.streaks.get(request.agent()).map_or(&[][..], Vec::as_slice);
        let mut faults = FAULTS;
        self.dice.shuffle(&mut faults);
        let fitting = faults.into_iter().filter(|(fault, _)| fault.fits(request) && !streak.contains(fault));
        let (fault, _) = fitting.min_by_key(|(fault, cost)| self.counts.get(fault).unwrap_or(&0) * cost)?;
        if fault == Fault::Overloaded {
            self.overloads_left = LONGEST_OVERLOAD - 1;
        }
        Some(fault)
    }
}
