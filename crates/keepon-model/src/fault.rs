//! Classifies a failure once, from the status and the body, and words it for a person.

use serde_json::Value;

use crate::signs::{Cause, SIGNS, Sign};
use crate::{Fault, FaultKind, Model, limits, quirks};

const MAX_MESSAGE_CHARS: usize = 500;
const PROXY_FIX: &str = "Check the proxy's name and password in HTTPS_PROXY or HTTP_PROXY.";

/// What an error body says, in whichever of the many shapes it came.
struct Complaint {
    status: Option<u16>,
    message: String,
    /// The message in lower case.
    text: String,
    /// Types and codes, in lower case. Gateways mix the words of both vendors.
    labels: String,
    code: String,
    window: Option<u64>,
}

impl Complaint {
    fn read(status: Option<u16>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let top = json.get(0).unwrap_or(&json);
        let nested = [&top["error"], &top["response"]["error"], &top["choices"][0]["error"]];
        let error = nested.into_iter().find(|error| error.is_object()).unwrap_or(top);
        let message = [&error["message"], &error["Message"], &error["error"], &error["detail"]]
            .into_iter()
            .find_map(Value::as_str);
        // OpenRouter keeps the vendor's own words apart.
        let message = [message.unwrap_or(body), error["metadata"]["raw"].as_str().unwrap_or_default()].join(" ");
        let labels = [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]];
        let code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        Self {
            status: status.or(code.filter(|code| (400..600).contains(code))),
            text: message.to_lowercase(),
            message,
            labels: labels.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ").to_lowercase(),
            code: error["code"].as_str().map_or_else(|| error["code"].to_string(), String::from),
            window: error["n_ctx"].as_u64(),
        }
    }

    fn is(&self, status: u16, labels: &[&str]) -> bool {
        self.status == Some(status) || self.labelled(labels)
    }

    fn labelled(&self, labels: &[&str]) -> bool {
        labels.iter().any(|label| self.labels.contains(label))
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.text.contains(phrase))
    }

    /// A sign counts for more than the status, as a spent budget can look like a rate limit.
    fn cause(&self) -> Option<Cause> {
        let shows = |sign: &Sign| match sign {
            Sign::Code(code) => self.code == *code,
            Sign::Label(label) => self.labelled(&[label]),
            Sign::Phrase(phrase) => self.says(&[phrase]),
        };
        // A filter that is itself down is an outage.
        let counts = |cause| cause != Cause::Filtered || self.status.is_none_or(|status| status < 500);
        let signed = SIGNS.iter().find(|(cause, signs)| counts(*cause) && signs.iter().any(shows));
        signed.map(|(cause, _)| *cause).or(match self.status {
            Some(401) => Some(Cause::BadKey),
            Some(402) => Some(Cause::NoCredit),
            _ => None,
        })
    }

    /// The class, and the fix where a person has to act.
    fn judge(&self, model: &Model) -> (FaultKind, String) {
        let (provider, key) = (&model.provider, model.key.as_ref().map(|key| &key.variable));
        let (kind, fix) = match self.cause() {
            Some(Cause::NoCredit) => match limits::affordable(&self.text) {
                Some(smaller) => (smaller, ""),
                None => (FaultKind::Account, "Add credit to the account, or raise its spending limit."),
            },
            Some(Cause::BadKey) => {
                let none = || format!("No key was sent: set the variable that providers.{provider}.api_key_env names.");
                return (FaultKind::Account, key.map_or_else(none, |variable| format!("Check the key in {variable}.")));
            }
            Some(Cause::Barred) => (FaultKind::Account, "Ask the provider to open the account again."),
            Some(Cause::NoWorkspace) => (
                FaultKind::Account,
                "Set ANTHROPIC_WORKSPACE_ID to the id of a workspace, or use a key made for one workspace.",
            ),
            Some(Cause::UnknownModel) => (FaultKind::Fatal, "Check the model's name."),
            Some(Cause::TooManyTools) => (
                FaultKind::Fatal,
                "MCP servers add too many tools: turn some of them off and start a new session, or choose with --tools.",
            ),
            Some(Cause::Filtered) => (FaultKind::Content, ""),
            Some(Cause::TooLong) => (FaultKind::Overflow { window: limits::window(&self.text) }, ""),
            None if self.is(403, &["permission_error", "accessdenied"]) => {
                let who = key.map_or("a request with no key".into(), |variable| format!("the key in {variable}"));
                return (FaultKind::Account, format!("Check that {who} may use this model."));
            }
            None => (self.kind(), ""),
        };
        let needs_fix = fix.is_empty() && matches!(kind, FaultKind::Fatal | FaultKind::Invalid);
        (kind, if needs_fix { self.request_fix(model) } else { fix.into() })
    }

    fn kind(&self) -> FaultKind {
        if let Some(kind) = limits::over_a_minute(&self.text) {
            kind
        } else if self.is(413, &["request_too_large"]) {
            FaultKind::Overflow { window: None }
        } else if self.is(529, &["overloaded"]) {
            FaultKind::Overloaded
        } else if self.is(429, &["rate_limit", "slow_down", "too_many_requests", "throttling"])
            || self.says(&["rate limit"])
        {
            // Ruled out before sizes, since these texts mention tokens too.
            FaultKind::RateLimited
        } else if let Some(kind) = limits::output_cap(&self.text) {
            kind
        } else if self.labelled(&["context_length_exceeded", "exceed_context_size"]) || limits::overflows(&self.text) {
            FaultKind::Overflow { window: self.window.or_else(|| limits::window(&self.text)) }
        } else if self.says(&["image input is not supported", "does not support image"]) {
            // llama.cpp says so with a 500, which no retry mends.
            FaultKind::Image
        } else if self.labelled(&["invalid_encrypted_content"]) {
            FaultKind::Thinking
        } else if self.may_pass() {
            FaultKind::Transient
        } else if let Some(quirk) = quirks::lesson(&self.text) {
            FaultKind::Amended(quirk)
        } else if self.refuses_thinking() {
            FaultKind::Thinking
        } else if self.labelled(&["image"]) || self.says(&["image", "multimodal"]) {
            FaultKind::Image
        } else if matches!(self.status, None | Some(400 | 422)) && !self.labelled(&["not_found", "residency"]) {
            FaultKind::Invalid
        } else {
            FaultKind::Fatal
        }
    }

    fn may_pass(&self) -> bool {
        match self.status {
            Some(status) => matches!(status, 408 | 409 | 424 | 425 | 500..),
            None => !self.labelled(&[
                "invalid",
                "validation",
                "policy",
                "not_found",
                "content_filter",
                "unsupported",
                "image",
                "residency",
            ]),
        }
    }

    fn refuses_thinking(&self) -> bool {
        (self.says(&["thinking"]) && self.says(&["signature", "cannot be modified"]))
            || self.says(&[
                "encrypted content",
                "'rs_",
                // A server that insists on the id of a reasoning item.
                "].id'",
                "of type 'reasoning'",
                "reasoning_details",
                "redacted_thinking",
            ])
            || (self.says(&["reasoning_content", "'reasoning'"]) && self.says(&["messages"]))
    }

    fn request_fix(&self, model: &Model) -> String {
        let provider = &model.provider;
        if self.is(404, &["not_found"]) || matches!(self.status, Some(405)) {
            format!("Check the model's name, and base_url and api in providers.{provider}.")
        } else if matches!(self.status, Some(300..400)) {
            format!("Redirects are not followed: set providers.{provider}.base_url to the final address.")
        } else if self.status == Some(407) {
            PROXY_FIX.into()
        } else {
            format!("Check the settings of this model and of providers.{provider}, or pick another with --model.")
        }
    }
}

/// `status` is `None` for an error inside a stream.
pub(crate) fn classify(model: &Model, status: Option<u16>, body: &str) -> Fault {
    let complaint = Complaint::read(status, body);
    let (kind, fix) = complaint.judge(model);
    let cause = match (complaint.status, complaint.message.trim()) {
        (Some(status), "") => format!("status {status}"),
        (Some(status), message) => format!("status {status}: {message}"),
        (None, message) => message.into(),
    };
    new(model, kind, &cause, &fix)
}

/// Status 200 with JSON or a web page. A captive portal goes away again, so that is worth a retry.
pub(crate) fn not_a_stream(model: &Model, body: &[u8]) -> Fault {
    let body = String::from_utf8_lossy(body);
    if serde_json::from_str::<Value>(&body).is_ok_and(|json| !json.get(0).unwrap_or(&json)["error"].is_null()) {
        return classify(model, None, &body);
    }
    let fix = format!("Check base_url and api in providers.{}.", model.provider);
    new(model, FaultKind::Transient, "the answer was not an event stream", &fix)
}

/// A request that got no answer at all. A refused certificate may be a captive portal's, so it is worth a retry.
pub(crate) fn unreachable(model: &Model, server: &str, cause: &str) -> Fault {
    let (kind, fix) = match cause {
        _ if cause.contains("proxy authorization") => (FaultKind::Fatal, PROXY_FIX),
        _ if cause.contains("unsupported scheme") => {
            (FaultKind::Fatal, "SOCKS is not supported: name an http:// or https:// proxy in HTTPS_PROXY.")
        }
        _ if cause.contains("UnknownIssuer") => {
            (FaultKind::Transient, "If a company or you signed it, name the root certificate's file in SSL_CERT_FILE.")
        }
        _ if cause.contains("InvalidContentType") => {
            (FaultKind::Transient, "It does not seem to speak HTTPS: a local server's base_url starts with http://.")
        }
        _ => (FaultKind::Transient, ""),
    };
    new(model, kind, &format!("no answer from {server} ({cause})"), fix)
}

pub(crate) fn transient(model: &Model, cause: &str) -> Fault {
    new(model, FaultKind::Transient, cause, "")
}

pub(crate) fn new(model: &Model, kind: FaultKind, cause: &str, fix: &str) -> Fault {
    let cause = one_line(model, cause);
    let message = match fix {
        "" => format!("{}: {cause}", model.name()),
        fix => format!("{}: {}. {fix}", model.name(), cause.trim_end_matches('.')),
    };
    Fault { kind, message, retry_after: None, bill: None }
}

/// A server's words made fit to show: short, and with no key and no terminal codes.
pub(crate) fn one_line(model: &Model, text: &str) -> String {
    // Local servers are often given a dummy key such as "x", which is no secret and is in every other word.
    let mut secrets: Vec<_> = model.secrets().filter(|secret| secret.len() >= 4).collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    // Before the cut, which could leave half a key.
    let text = secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"));
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(MAX_MESSAGE_CHARS).collect()
}
