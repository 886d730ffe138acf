//! The OpenAI Responses API, used with no state on the server.

pub(crate) mod request;
pub(crate) mod stream;
