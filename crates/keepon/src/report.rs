//! `keepon report`.

use std::path::PathBuf;

use crate::failure::Failure;
use crate::place::Place;

pub fn show(_place: Place, _session: String, _json: bool, _html: Option<PathBuf>) -> Result<u8, Failure> {
    Err(Failure::failed("`report` is not built yet"))
}
