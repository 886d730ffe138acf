//! The codes and phrases by which servers name a cause that their status does not: one row each, beside its source.

/// What a sign stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    NoCredit,
    BadKey,
    /// The account is locked or switched off.
    Barred,
    NoWorkspace,
    UnknownModel,
    TooManyTools,
    Filtered,
    TooLong,
}

/// All in lower case.
pub(crate) enum Sign {
    /// The whole of the error's code.
    Code(&'static str),
    /// A part of its type or code.
    Label(&'static str),
    /// A part of its message.
    Phrase(&'static str),
}

use Sign::{Code, Label, Phrase};

/// The first row that fits counts.
pub(crate) const SIGNS: &[(Cause, &[Sign])] = &[
    // platform.claude.com/docs/en/api/errors, and reports of Claude Code's users
    (Cause::NoCredit, &[Label("billing_"), Label("spend_limit")]),
    (Cause::NoCredit, &[Phrase("reached your specified"), Phrase("credit balance is too low")]),
    (Cause::BadKey, &[Label("authentication_error")]),
    (Cause::Barred, &[Phrase("organization has been disabled")]),
    (Cause::NoWorkspace, &[Phrase("anthropic-workspace-id")]),
    (Cause::Filtered, &[Phrase("content filter"), Phrase("usage policy")]),
    // OpenAI's codes, which Azure and Kimi share
    (Cause::NoCredit, &[Label("insufficient_quota"), Label("current_quota"), Label("credit_balance")]),
    (Cause::NoCredit, &[Label("usage_limit_exceeded")]),
    (Cause::BadKey, &[Label("invalid_api_key")]),
    (Cause::UnknownModel, &[Label("model_not_found"), Label("deploymentnotfound")]),
    (Cause::TooManyTools, &[Phrase("'tools': array too long")]),
    (Cause::Filtered, &[Label("content_filter"), Label("_policy"), Label("invalid_prompt")]),
    (Cause::Filtered, &[Phrase("content management policy")]),
    // OpenRouter's moderation, which comes as a 403
    (Cause::Filtered, &[Phrase("was flagged for")]),
    (Cause::UnknownModel, &[Phrase("is not a valid model id")]),
    // DeepSeek
    (Cause::NoCredit, &[Phrase("insufficient balance")]),
    (Cause::Filtered, &[Phrase("content exists risk")]),
    // Gemini
    (Cause::BadKey, &[Phrase("api key not valid"), Phrase("pass a valid api key")]),
    // Bedrock, whose refusals of credentials come as a 403
    (Cause::BadKey, &[Phrase("security token included in the request"), Phrase("request signature we calculated")]),
    (Cause::UnknownModel, &[Phrase("model identifier is invalid"), Phrase("on-demand throughput isn")]),
    // docs.z.ai/api-reference/api-code and docs.bigmodel.cn/cn/api/api-code. Those on the account come as a 429.
    (Cause::NoCredit, &[Code("1113"), Code("1309"), Phrase("余额不足")]),
    (Cause::Barred, &[Code("1110"), Code("1111"), Code("1112"), Code("1121")]),
    (Cause::UnknownModel, &[Code("1211")]),
    (Cause::TooLong, &[Code("1261")]),
    (Cause::Filtered, &[Code("1301")]),
];
