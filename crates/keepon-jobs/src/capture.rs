//! Writes a command's output to disk, within a limit.
//!
//! The head of a stream goes to `NAME`. What follows goes to `NAME.OFFSET` files, of which the newest two are
//! kept. Files only grow, so they can be read at any moment, and their names say what is missing between them.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::path::{Path, PathBuf};

use rustix::io::{ioctl_fionbio, ioctl_fionread};

use crate::folder;

/// Standard output (with standard error, unless that is kept apart), then standard error.
pub(crate) const STREAMS: [&str; 2] = ["output", "stderr"];

// A head and two later files stay under 64 MiB. Two streams get half each.
const HEAD_BYTES: u64 = 46 << 20;
const LATER_BYTES: u64 = 8 << 20;
/// What a pipe holds, and how much of the tail is remembered while the disk is full.
const CHUNK: usize = 64 << 10;

/// Adds a line of the supervisor's own to the output of a command that has ended.
pub(crate) fn add_line(dir: &Path, line: &str) {
    let _ = folder::writable().append(true).open(dir.join(STREAMS[0])).and_then(|mut file| writeln!(file, "{line}"));
}

pub(crate) fn all(dir: &Path, pipes: Vec<PipeReader>) -> Vec<Capture> {
    let shares = pipes.len() as u64;
    let capture = |(pipe, name): (PipeReader, &str)| {
        let _ = ioctl_fionbio(&pipe, true);
        let log = Log::new(dir.join(name), HEAD_BYTES / shares, LATER_BYTES / shares);
        Capture { pipe: Some(pipe), buffer: vec![0; CHUNK], log }
    };
    pipes.into_iter().zip(STREAMS).map(capture).collect()
}

pub(crate) struct Capture {
    pipe: Option<PipeReader>,
    buffer: Vec<u8>,
    log: Log,
}

impl Capture {
    /// `None` once every writer has closed it.
    pub fn pipe(&self) -> Option<&PipeReader> {
        self.pipe.as_ref()
    }

    /// Moves one chunk to disk without blocking, and returns its size.
    pub fn pump(&mut self) -> usize {
        let Some(pipe) = &mut self.pipe else { return 0 };
        match pipe.read(&mut self.buffer) {
            Ok(count @ 1..) => {
                self.log.append(&self.buffer[..count]);
                return count;
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => self.pipe = None,
        }
        0
    }

    /// Saves what has been written so far, and no more: a stray child may never stop writing.
    pub fn flush(&mut self) {
        let mut waiting = self.pipe().and_then(|pipe| ioctl_fionread(pipe).ok()).unwrap_or(0);
        while waiting > 0
            && let count @ 1.. = self.pump()
        {
            waiting = waiting.saturating_sub(count as u64);
        }
        self.log.save_tail();
    }
}

struct Log {
    head: PathBuf,
    later: VecDeque<PathBuf>,
    later_bytes: u64,
    /// `None` after a failed write.
    file: Option<File>,
    /// The offset at which the current file is full.
    file_end: u64,
    total: u64,
    /// The end of what the disk has refused.
    unsaved: Vec<u8>,
}

impl Log {
    fn new(head: PathBuf, head_bytes: u64, later_bytes: u64) -> Log {
        let file = folder::writable().open(&head).ok();
        Log { head, later: VecDeque::new(), later_bytes, file, file_end: head_bytes, total: 0, unsaved: Vec::new() }
    }

    fn append(&mut self, bytes: &[u8]) {
        if self.file.is_some() && self.total >= self.file_end {
            self.begin_file(self.total);
        }
        if self.file.as_mut().is_none_or(|file| file.write_all(bytes).is_err()) {
            self.file = None;
            self.unsaved.extend_from_slice(bytes);
            self.unsaved.drain(..self.unsaved.len().saturating_sub(CHUNK));
        }
        self.total += bytes.len() as u64;
    }

    fn begin_file(&mut self, offset: u64) {
        if self.later.len() == 2
            && let Some(oldest) = self.later.pop_front()
        {
            let _ = fs::remove_file(oldest);
        }
        let path = self.head.with_extension(offset.to_string());
        self.file = folder::writable().open(&path).ok();
        self.file_end = offset + self.later_bytes;
        self.later.push_back(path);
    }

    /// After the disk has filled, gives up some of the middle to make room for the end, where errors are.
    fn save_tail(&mut self) {
        let tail = std::mem::take(&mut self.unsaved);
        if tail.is_empty() {
            return;
        }
        if let Ok(head) = folder::writable().open(&self.head)
            && let Ok(length) = head.metadata().map(|metadata| metadata.len())
            && length > 3 * CHUNK as u64
        {
            let _ = head.set_len(length - 2 * CHUNK as u64);
        }
        self.begin_file(self.total - tail.len() as u64);
        if self.file.as_mut().is_none_or(|file| file.write_all(&tail).is_err()) {
            // An empty file needs no space, and its name tells readers how much was lost.
            self.begin_file(self.total);
        }
    }
}
