//! Commands that run once under a detached supervisor.
//!
//! A job is a folder. Starting it and collecting it after a crash are the same call, [`Runner::run`].

mod blank;
mod capture;
mod folder;
mod output;
#[cfg_attr(target_os = "linux", path = "platform/linux.rs")]
#[cfg_attr(target_os = "macos", path = "platform/macos.rs")]
mod platform;
mod runner;
mod signals;
mod spec;
mod supervisor;
#[cfg(test)]
mod tests;
mod watch;

pub use folder::{finished, stop, stop_before_start};
pub use output::{Output, copy_output, output, streams, tail};
pub use platform::this_program;
pub use runner::{Runner, raise_open_files_limit};
pub use spec::{End, Exit, Spec};
pub use supervisor::supervise_if_asked;

#[cfg(test)]
fn main() {
    supervise_if_asked();
    tests::run_all();
}
