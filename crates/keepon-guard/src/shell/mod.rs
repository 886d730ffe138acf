//! Takes a command line apart into the programs that it runs and the files that it opens.

mod arguments;
mod grammar;
mod script;
mod walk;
mod word;
mod wrappers;

pub(crate) use arguments::{among, has_flag, operands};
pub(crate) use script::{Dirs, Part, Redirect, Script, paths};
pub(crate) use walk::parse;
pub(crate) use word::Word;
pub(crate) use wrappers::found_by;
