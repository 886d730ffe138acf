//! Links the program so that less of it is resident, and it starts sooner. A system that cannot do so links it plainly.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

/// How the names of the functions begin that a session runs, in the order of their first calls.
const HOT_FUNCTIONS: &str = include_str!("hot_functions.txt");

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = env::var("TARGET")?;
    if !target.ends_with("-linux-gnu") || env::var("HOST")? != target {
        return Ok(());
    }
    // This saves over a mebibyte, and an older C library cannot read it.
    if glibc().is_some_and(|version| version >= (2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    if env::var("PROFILE")? == "release" {
        // `mold -run` changes the linker behind cargo's back.
        println!("cargo::rerun-if-env-changed=MOLD_PATH");
        let folder = PathBuf::from(env::var("OUT_DIR")?);
        let script = folder.join("hot.ld");
        fs::write(&script, hot_section())?;
        let argument = format!("-T{}", script.display());
        if links_with(&argument, folder)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

fn glibc() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Linux maps 64 KiB around each function that runs. Side by side, they bring in far less of the rest.
fn hot_section() -> String {
    let rule = |name| format!("*(.text.{name}* .text.unlikely.{name}*)\n");
    let rules: String = HOT_FUNCTIONS.lines().map(rule).collect();
    format!("SECTIONS {{ .text.hot : {{\n{rules}}} }} INSERT BEFORE .text;\n")
}

/// Whether an empty program links with it: lld and GNU ld take such a script, but mold and gold do not.
fn links_with(argument: &str, folder: PathBuf) -> Result<bool, Box<dyn Error>> {
    fs::write(folder.join("empty.rs"), "fn main() {}")?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(folder.join("empty.rs")).arg("--out-dir").arg(folder).arg(format!("-Clink-arg={argument}"));
    rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.output()?.status.success())
}
