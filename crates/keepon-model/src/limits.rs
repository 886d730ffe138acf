//! How servers word "too long", and the numbers that they give. All text here is in lower case.

use crate::FaultKind;

/// With less room for output than this, it is the prompt that has to shrink.
const LEAST_USEFUL_OUTPUT: u64 = 1024;

const OVERFLOWS: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "prompt 超长",
    "input is too long",
    "exceeds the context window",
    "maximum context length",
    "context length is only",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
    "exceeded model token limit",
    "context window exceeds limit",
    "greater than the context length",
    "maximum prompt length is",
    "reduce the length of the messages",
    "too large for model with",
    "exceed context limit",
];

const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is",
    "context length is only",
    "available context size",
    "number of tokens allowed",
    "model token limit",
    "maximum prompt length is",
    "too large for model with",
    "greater than the context length",
    " >",
];

const BUDGET_FIELDS: &[&str] =
    &["max_tokens", "max_completion_tokens", "max_output_tokens", "completion tokens", "maximum tokens you"];
const BEFORE_CAP: &[&str] = &["supports at most", "[1,", "model limit of", "less than or equal to", "<=", " >"];

pub(crate) fn overflows(text: &str) -> bool {
    OVERFLOWS.iter().any(|phrase| text.contains(phrase))
}

pub(crate) fn window(text: &str) -> Option<u64> {
    number_after(text, BEFORE_WINDOW)
}

/// The fault, if a smaller output budget would mend it.
pub(crate) fn output_cap(text: &str) -> Option<FaultKind> {
    let cap = |most: Option<u64>| FaultKind::OutputCap { most: most.and_then(|most| u32::try_from(most).ok()) };
    if overflows(text) {
        // Some servers want the prompt and the budget to fit together.
        if let Some(budget) = refused_budget(text) {
            // A prompt is compacted before it takes four fifths of the window.
            return (budget > window(text)? / 5 && budget / 2 >= LEAST_USEFUL_OUTPUT).then(|| cap(None));
        }
        let prompt = number_after(text, &["exceed context limit", "your request has"])
            .or_else(|| number_after(text, &["tokens ("]).filter(|_| text.contains("in the messages")))?;
        let room = window(text)?.checked_sub(prompt)?;
        return (room >= LEAST_USEFUL_OUTPUT).then(|| cap(Some(room)));
    }
    if !BUDGET_FIELDS.iter().any(|field| text.contains(field)) {
        return None;
    }
    let most = number_after(text, BEFORE_CAP);
    let too_large = ["too large", "exceeds", "above maximum"].iter().any(|phrase| text.contains(phrase));
    (most.is_some() || too_large).then(|| cap(most))
}

/// OpenAI answers 429 to a request that alone is over the tokens allowed in a minute. Waiting never mends that.
pub(crate) fn over_a_minute(text: &str) -> Option<FaultKind> {
    let numbers = number_after(text, &[": limit"]).zip(number_after(text, &[", requested"]));
    text.contains("request too large for").then(|| match numbers {
        Some((limit, requested)) => FaultKind::OverMinute { limit, excess: requested.saturating_sub(limit) },
        None => FaultKind::Overflow { window: None },
    })
}

/// OpenRouter answers 402 when the credit covers a smaller output budget, and says how large.
pub(crate) fn affordable(text: &str) -> Option<FaultKind> {
    let most = number_after(text, &["can only afford"]).filter(|&most| most >= LEAST_USEFUL_OUTPUT)?;
    Some(FaultKind::OutputCap { most: u32::try_from(most).ok() })
}

/// The output budget, from servers that name it beside a prompt whose size they only guess: vLLM and OpenRouter.
fn refused_budget(text: &str) -> Option<u64> {
    let before =
        [" output tokens and your prompt", " in the output"].iter().find_map(|phrase| text.split_once(phrase))?.0;
    before.rsplit([' ', '(']).next()?.parse().ok()
}

/// The number that directly follows the first of `phrases` to have one.
fn number_after(text: &str, phrases: &[&str]) -> Option<u64> {
    phrases.iter().find_map(|phrase| {
        let rest = text.split_once(phrase)?.1.trim_start_matches([' ', ':', '(', '`']);
        let digits: String = rest.chars().take_while(|&c| c.is_ascii_digit() || c == ',').collect();
        digits.replace(',', "").parse().ok().filter(|&number| number > 0)
    })
}
