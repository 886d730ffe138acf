//! The options that several commands take.

use clap::Args;
use keepon_host::Place;

use crate::failure::Failure;

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Which {
    /// The session's id, or the start of it [default: the one with a host, else the newest]
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
}

impl Which {
    pub fn id(&self, place: &Place) -> Result<String, Failure> {
        Ok(place.session(&place.store()?, self.session.as_deref())?.id)
    }
}

#[derive(Args)]
pub struct Look {
    #[command(flatten)]
    pub which: Which,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
