//! `keepon demo`.

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct DemoArgs {}

pub fn run(_args: DemoArgs) -> Result<u8, Failure> {
    Err(Failure::failed("`demo` is not built yet"))
}
