//! The protocol's errors, each with a message that gives the cause and the fix.

use std::fmt::Display;

use agent_client_protocol_schema::v1::{Error, ErrorCode};

pub fn with_code(code: ErrorCode, message: impl Display) -> Error {
    Error::new(code.into(), message.to_string())
}

/// The request's parameters are wrong.
pub fn invalid(why: impl Display) -> Error {
    with_code(ErrorCode::InvalidParams, why)
}

/// The request was right, and keepon could not carry it out.
pub fn failed(why: impl Display) -> Error {
    with_code(ErrorCode::InternalError, why)
}

pub fn not_found(why: impl Display) -> Error {
    with_code(ErrorCode::ResourceNotFound, why)
}
