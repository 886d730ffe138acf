//! The Anthropic Messages API.

pub(crate) mod request;
pub(crate) mod stream;
