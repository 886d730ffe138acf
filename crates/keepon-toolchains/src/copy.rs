//! Copying one environment into a checkout.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use walkdir::WalkDir;

use crate::python;
use crate::redirect::{Redirects, tidy, under};

/// A native library of this size is linked to. It imports no code of the project's, and some take gigabytes.
const LINKED_BYTES: u64 = 8 << 20;
const REWRITTEN_BYTES: u64 = 1 << 20;
/// What tools keep in `node_modules` about the project folder's own sources.
const LEFT_OUT: [&str; 4] = [".cache", ".vite", ".vite-temp", ".tmp"];

pub(crate) struct Copier<'a> {
    pub redirects: &'a Redirects,
    pub checkout: &'a Path,
}

impl Copier<'_> {
    /// Copies a file or a folder to `to`, where nothing is.
    pub fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        let is_wanted =
            |entry: &walkdir::DirEntry| entry.depth() != 1 || !LEFT_OUT.iter().any(|name| entry.file_name() == *name);
        for entry in WalkDir::new(from).into_iter().filter_entry(is_wanted) {
            let entry = entry?;
            let target = under(to, entry.path().strip_prefix(from).unwrap_or(entry.path()));
            let found = if entry.depth() == 0 { fs::metadata(from)? } else { entry.metadata()? };
            if found.is_dir() {
                fs::create_dir(&target)?;
            } else if found.is_symlink() {
                self.link(entry.path(), &target)?;
            } else if found.is_file() {
                self.file(entry.path(), &target, &found, entry.depth())?;
            }
        }
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let written = fs::read_link(from)?;
        let target = tidy(&from.parent().unwrap_or(from).join(&written));
        let Some(inside) = self.redirects.inside(&target).map(|inside| under(self.checkout, &inside)) else {
            return symlink(target, to);
        };
        if written.is_relative() && tidy(&to.parent().unwrap_or(to).join(&written)) == inside {
            return symlink(written, to);
        }
        // An interpreter that is installed in the project folder is no code of the project's.
        let is_interpreter = from.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python"));
        symlink(if is_interpreter && !inside.exists() { target } else { inside }, to)
    }

    fn file(&self, from: &Path, to: &Path, found: &fs::Metadata, depth: usize) -> io::Result<()> {
        let name = from.file_name().unwrap_or_default().to_string_lossy();
        if found.len() >= LINKED_BYTES && (name.ends_with(".so") || name.contains(".so.")) {
            return symlink(from, to);
        }
        let is_in = |folder: &str| from.parent().is_some_and(|parent| parent.ends_with(folder));
        let names_paths = (depth <= 1 && name != "pyvenv.cfg")
            || is_in("bin") && depth == 2
            || is_in(".bin")
            || is_in("site-packages") && python::is_editable_file(&name)
            || name == "direct_url.json";
        let text = (names_paths && found.len() <= REWRITTEN_BYTES).then(|| fs::read_to_string(from).ok()).flatten();
        match text.map(|text| (self.redirects.rewrite(&text, self.checkout), text)) {
            Some((new, old)) if new != old => {
                fs::write(to, python::mend_first_line(new, self.checkout))?;
                fs::set_permissions(to, found.permissions())
            }
            _ => {
                fs::copy(from, to)?;
                // Python's byte code is good only for a source of the same time.
                File::open(to)?.set_modified(found.modified()?)
            }
        }
    }
}
