//! What keepon asks of a forge, and GitHub's answers through the person's `gh`. It keeps no state.

mod address;
mod error;
mod forge;
mod github;
mod inert;

pub use address::Repository;
pub use error::{Error, Result};
pub use forge::{ChangeRequest, Comment, FailedCheck, Forge, Issue, Person, Pull, PullState, Text};
pub use github::{Gh, GitHub, Ran};
pub use inert::{code, fenced, inert, plain};
