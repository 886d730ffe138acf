//! The ids by which agents and calls name each other.

pub type AgentId = i64;
pub type CallId = i64;
