//! The Chat Completions API, as OpenAI and compatible servers speak it.

pub(crate) mod request;
pub(crate) mod stream;
