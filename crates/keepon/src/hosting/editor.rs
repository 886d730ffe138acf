//! `acp`: hands standard input and output to the protocol, and keeps everything else away from them.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use keepon_acp::Options;
use keepon_host::{Place, block_on};
use keepon_settings::Env;
use keepon_store::Flags;

use crate::failure::Failure;
use crate::out;
use crate::signals::stop_signal;

pub fn acp(flags: Flags) -> Result<u8, Failure> {
    if io::stdin().is_terminal() {
        out::note("keepon acp speaks the Agent Client Protocol, and is for an editor to start. Ctrl-D ends it");
    }
    let (input, output) = take_standard_streams()?;
    let options = Options { env: Env::current(), flags, undo };
    let ending =
        block_on(async { Ok::<_, io::Error>(keepon_acp::serve(input, output, options, stop_signal()?).await) })??;
    Ok(ending.map_or(0, |signal| signal.code()))
}

/// From here on, a program that inherits them reads nothing, and writes to standard error.
fn take_standard_streams() -> io::Result<(File, File)> {
    let (input, output) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((input.into(), output.into()))
}

fn undo(place: &Place, redo: bool) -> Result<String, String> {
    crate::undo::take_back(place, redo).map(|(_, words)| words).map_err(|failure| failure.message)
}
