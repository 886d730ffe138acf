//! Tests that drive the built program against a scripted model.

// In a test, a panic is the report.
#![allow(clippy::unwrap_used)]

mod rig;
mod soak;
