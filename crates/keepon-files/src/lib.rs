//! Reading, writing, editing and searching files, with results and errors worded for a model.

mod atomic;
mod change;
mod complete;
mod content;
mod disk;
mod edit;
mod error;
mod excerpt;
mod grep;
mod hint;
mod image;
mod read;
mod search;
mod seen;
#[cfg(test)]
mod tests;
mod text;
mod walk;

pub use change::{Change, plan_edit, plan_write};
pub use complete::complete_path;
pub use content::Content;
pub use disk::fingerprint;
pub use error::{Cause, Error};
pub use grep::{Query, grep};
pub use image::media_type_of;
pub use read::{Read, read};
pub use search::glob;
pub use seen::Seen;
pub use text::relative;
