//! Hosting a session: `run`, `serve` and the interactive view.

use crate::cli::{RunArgs, RunFlags};
use crate::failure::Failure;
use crate::place::Place;

pub fn run(_place: Place, _args: RunArgs) -> Result<u8, Failure> {
    Err(Failure::failed("`run` is not built yet"))
}

pub fn serve(_place: Place, _flags: RunFlags) -> Result<u8, Failure> {
    Err(Failure::failed("`serve` is not built yet"))
}

pub fn interactive(_place: Place, _args: RunArgs) -> Result<u8, Failure> {
    Err(Failure::failed("the interactive view is not built yet"))
}

pub fn watch(_place: Place, _session: String) -> Result<u8, Failure> {
    Err(Failure::failed("`watch` is not built yet"))
}
