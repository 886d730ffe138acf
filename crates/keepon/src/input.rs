//! Text from a file or from standard input, up to a limit.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::failure::Failure;

/// Reads `path`, or standard input for `-`. A byte order mark is dropped.
pub fn read(path: &Path, most_mib: u64) -> Result<String, Failure> {
    let (name, limit) = (name(path), most_mib << 20);
    let too_large = || Failure::failed(format!("{name} is larger than the limit of {most_mib} MiB"));
    let mut bytes = Vec::new();
    let read = if path == Path::new("-") {
        io::stdin().lock().take(limit + 1).read_to_end(&mut bytes)
    } else if path.metadata().is_ok_and(|file| file.len() > limit) {
        return Err(too_large());
    } else {
        File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
    };
    if read.map_err(|cause| Failure::failed(format!("cannot read {name}: {cause}")))? as u64 > limit {
        return Err(too_large());
    }
    let mut text =
        String::from_utf8(bytes).map_err(|_| Failure::failed(format!("{name} is not UTF-8; save it as UTF-8")))?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// What messages call `path`.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}
