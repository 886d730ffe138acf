//! What users write for an agent to read: instruction files, skills, commands, roles and memory notes.

mod discovery;
mod disk;
mod document;
mod error;
mod expand;
mod instructions;
mod library;
mod limits;
mod markdown;
mod memory;
mod role;
mod skill;
mod sources;
#[cfg(test)]
mod tests;

pub use error::{Error, Flaw};
pub use instructions::{Instruction, instructions, nested_instructions, review_rules};
pub use library::Library;
pub use memory::{Note, notes, remember};
pub use role::Role;
pub use skill::Skill;
pub use sources::{Plugin, Sources};
