//! Saving the folder's files as a tree. The store's own index makes a later snapshot cost only what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, at};
use crate::git::{self, Git};
use crate::repository::Repository;

/// A larger file is left out of a snapshot.
pub const MAX_FILE_MIB: u64 = 16;
const MAX_FILES: usize = 200_000;
const MAX_GIB: u64 = 2;
/// From this many files on, they go into one pack, which is far quicker than a file for each.
const MANY: usize = 1000;

const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nfilemode = true\nsymlinks = true\nignorecase = false\n\
    ignorestat = false\nsplitindex = false\nsparsecheckout = false\nprotectntfs = false\ncompression = 1\n\
    [index]\nversion = 4\nskiphash = true\n";
/// Files are saved byte for byte, whatever the project's attributes say.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";
/// An entry in a nested repository makes git take it for a plain folder. No file has this name, so it goes again.
const WEDGE: &str = ".keepon-wedge";
const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: String,
    /// The files that are too large or cannot be read, each with its size and the second of its last change.
    pub left_out: BTreeMap<String, (u64, i64)>,
}

/// A file in a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    pub mode: u32,
    pub id: String,
}

#[derive(Clone, Copy)]
pub struct Snapshots<'a> {
    pub store: &'a Path,
    pub repository: Repository<'a>,
    /// keepon's own folders, should they lie in the project.
    pub own: &'a [PathBuf],
}

impl<'a> Snapshots<'a> {
    pub fn git(self) -> Git<'a> {
        Git { folder: self.repository.folder, store: Some(self.store) }
    }

    /// The caller holds the store's lock.
    pub fn take(self) -> Result<Snapshot> {
        self.prepare()?;
        let (stamp_file, stamp) = (self.store.join("seen-index"), self.repository.index_stamp());
        let is_current = fs::read_to_string(&stamp_file).is_ok_and(|seen| seen == stamp);
        let (mut paths, changed) = std::thread::scope(|scope| {
            let changed = scope.spawn(|| {
                let forced = if is_current { Vec::new() } else { self.repository.forced() };
                Ok([self.git().paths(&["diff-files", "--name-only", "-z"])?, forced].concat())
            });
            let new = self.new_files()?;
            changed.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|changed| (new, changed))
        })?;
        paths.extend(changed);
        let left_out = self.stage(paths)?;
        fs::write(&stamp_file, stamp).map_err(at(&stamp_file))?;
        Ok(Snapshot { tree: self.git().text(&["write-tree"])?, left_out })
    }

    fn prepare(self) -> Result<()> {
        let write = |name: &str, content: &[u8]| {
            let file = self.store.join(name);
            let is_there = fs::read(&file).is_ok_and(|old| old == content);
            if is_there { Ok(()) } else { fs::write(&file, content).map_err(at(&file)) }
        };
        for name in ["objects", "refs", "info"] {
            fs::create_dir_all(self.store.join(name)).map_err(at(self.store))?;
        }
        // What a kill left.
        let _ = fs::remove_file(self.store.join("index.lock"));
        let own = self
            .own
            .iter()
            .filter_map(|own| Some(own.canonicalize().ok()?.strip_prefix(self.repository.folder).ok()?.to_owned()));
        let own: String = own.map(|own| format!("\n/{}/\n", literal(&own))).collect();
        write("HEAD", b"ref: refs/heads/none\n")?;
        write("config", CONFIG.as_bytes())?;
        write("info/attributes", ATTRIBUTES.as_bytes())?;
        write("info/exclude", &[self.repository.excludes(), own.into_bytes()].concat())
    }

    /// What is not in the index yet, in submodules and other nested repositories too.
    fn new_files(self) -> Result<BTreeSet<PathBuf>> {
        let mut wedges = BTreeSet::new();
        loop {
            let listed = self.git().paths(&["ls-files", "-zo", "--exclude-standard"])?;
            let (nested, files): (Vec<_>, Vec<_>) =
                listed.into_iter().partition(|path| path.as_os_str().as_bytes().ends_with(b"/"));
            let new = nested.iter().map(|folder| folder.join(WEDGE)).filter(|wedge| wedges.insert(wedge.clone()));
            let entry = |wedge: PathBuf| {
                [b"100644 ", EMPTY_BLOB.as_bytes(), b"\t", wedge.as_os_str().as_bytes(), b"\0"].concat()
            };
            let entries: Vec<_> = new.flat_map(entry).collect();
            if entries.is_empty() {
                return Ok(files.into_iter().chain(wedges).collect());
            }
            self.git().feed(&["update-index", "-z", "--index-info"], &entries, Stdio::null())?;
        }
    }

    fn stage(self, paths: BTreeSet<PathBuf>) -> Result<BTreeMap<String, (u64, i64)>> {
        let (mut saved, mut gone, mut left_out, mut bytes) = (Vec::new(), Vec::new(), BTreeMap::new(), 0);
        let folder = self.repository.folder;
        for path in paths {
            let full = folder.join(&path);
            let is_savable = |file: &Metadata| file.len() <= MAX_FILE_MIB << 20 && File::open(&full).is_ok();
            match full.symlink_metadata().ok().filter(|_| obstacle(folder, &path).is_none()) {
                Some(file) if file.is_symlink() || (file.is_file() && is_savable(&file)) => {
                    bytes += file.len();
                    saved.push(path);
                }
                Some(file) if file.is_file() => {
                    left_out.insert(path.to_string_lossy().into_owned(), (file.len(), file.mtime()));
                    gone.push(path);
                }
                _ => gone.push(path),
            }
            if saved.len() > MAX_FILES || bytes > MAX_GIB << 30 {
                return Err(Error::TooMuch { files: MAX_FILES, gib: MAX_GIB });
            }
        }
        self.git().with_paths(&["update-index", "--force-remove", "-z", "--stdin"], gone.iter())?;
        let packing = if saved.len() < MANY { "core.bigFileThreshold=512m" } else { "core.bigFileThreshold=1" };
        let add = ["-c", packing, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        self.git().with_paths(&add, saved.iter())?;
        Ok(left_out)
    }

    /// Each file that differs, as it is in `to`.
    pub fn difference(self, from: &Snapshot, to: &Snapshot) -> Result<BTreeMap<PathBuf, Option<Blob>>> {
        if from.tree == to.tree {
            return Ok(BTreeMap::new());
        }
        let output = self.git().run(&["diff-tree", "-r", "-z", "--no-renames", &from.tree, &to.tree])?;
        let blob = |header: &[u8]| {
            let [_, mode, _, id, _] = str::from_utf8(header).ok()?.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Blob { mode: u32::from_str_radix(mode, 8).ok().filter(|&mode| mode != 0)?, id: id.to_owned() })
        };
        let records: Vec<_> = git::records(&output).collect();
        Ok(records.as_chunks().0.iter().map(|[header, name]| (git::path(name), blob(header))).collect())
    }
}

/// A link or a file that stands where one of the folders above `path` should be.
pub fn obstacle(folder: &Path, path: &Path) -> Option<PathBuf> {
    let above = path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty());
    above.map(|above| folder.join(above)).find(|above| above.symlink_metadata().is_ok_and(|found| !found.is_dir()))
}

/// A path as an ignore pattern that matches only itself.
fn literal(path: &Path) -> String {
    path.to_string_lossy().chars().flat_map(|c| "*?[\\ ".contains(c).then_some('\\').into_iter().chain([c])).collect()
}
