//! A file that takes lines, and never makes the one who adds them wait for its reader.

use std::collections::VecDeque;
use std::fs::File;
use std::io::IoSlice;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{mem, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ReadWriteFlags, pwritev2, write};
use rustix::pipe::{PIPE_BUF, fcntl_setpipe_size};

/// Past this many bytes that wait for the reader, lines are dropped.
const MAX_BACKLOG: usize = 256 << 10;

/// The most that anybody may ask of a pipe by default. It holds the whole backlog.
const LARGE_PIPE: usize = 1 << 20;

/// At the end, a reader that takes nothing for this long is given up on.
const STALL: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

pub(super) struct Sink {
    file: File,
    is_regular: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    backlog: VecDeque<u8>,
    /// Since the last line that was taken.
    dropped: u64,
    has_writer: bool,
}

impl Sink {
    pub(super) fn new(file: File) -> Arc<Self> {
        let is_regular = file.metadata().is_ok_and(|meta| meta.is_file());
        Arc::new(Self { file, is_regular, state: Mutex::default() })
    }

    /// `gap` makes the line that says how many were dropped before this one.
    pub(super) fn add(
        self: &Arc<Self>,
        line: &[u8],
        may_drop: bool,
        gap: impl FnOnce(u64) -> Vec<u8>,
    ) {
        let mut state = self.state();
        self.write_backlog(&mut state);
        if may_drop && state.backlog.len() > MAX_BACKLOG {
            state.dropped += 1;
            return;
        }
        if let count @ 1.. = mem::take(&mut state.dropped) {
            state.backlog.extend(gap(count));
        }
        state.backlog.extend(line);
        self.write_backlog(&mut state);
        if !state.backlog.is_empty() && !state.has_writer && !self.is_regular {
            let sink = Arc::clone(self);
            state.has_writer = thread::Builder::new().spawn(move || sink.follow_reader()).is_ok();
        }
    }

    /// Writes what is left, and returns how many lines could not be written.
    pub(super) fn finish(&self) -> u64 {
        let mut state = self.state();
        // A caller may read only once we have exited.
        if !state.backlog.is_empty() {
            fcntl_setpipe_size(&self.file, LARGE_PIPE).ok();
        }
        while !state.backlog.is_empty() && self.is_ready(&STALL) && self.write_backlog(&mut state) {
        }
        let left = mem::take(&mut state.backlog).into_iter().filter(|byte| *byte == b'\n').count();
        left as u64 + mem::take(&mut state.dropped)
    }

    fn follow_reader(&self) {
        loop {
            self.is_ready(&STALL);
            let mut state = self.state();
            state.has_writer = self.write_backlog(&mut state) && !state.backlog.is_empty();
            if !state.has_writer {
                return;
            }
        }
    }

    /// Writes as much as the file takes at once. Returns false after an error, such as a full disk.
    fn write_backlog(&self, state: &mut State) -> bool {
        while !state.backlog.is_empty() && self.is_ready(&Timespec::default()) {
            match self.write(state.backlog.make_contiguous()) {
                Ok(size) => drop(state.backlog.drain(..size)),
                Err(Errno::AGAIN | Errno::INTR) => break,
                // A reader that has gone wants no more.
                Err(Errno::PIPE | Errno::CONNRESET) => state.backlog.clear(),
                Err(_) => return false,
            }
        }
        true
    }

    /// Line by line, so that those of several launches in one file or pipe do not mingle.
    fn write(&self, bytes: &[u8]) -> Result<usize, Errno> {
        let line = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        if self.is_regular {
            return write(&self.file, line);
        }
        // O_NONBLOCK would change the file for the caller too. A pipe that polls as ready takes this
        // much, unless another writer comes first.
        let piece = &line[..line.len().min(PIPE_BUF)];
        match pwritev2(&self.file, &[IoSlice::new(piece)], u64::MAX, ReadWriteFlags::NOWAIT) {
            Err(Errno::OPNOTSUPP) => write(&self.file, piece),
            written => written,
        }
    }

    fn is_ready(&self, timeout: &Timespec) -> bool {
        poll(&mut [PollFd::new(&self.file, PollFlags::OUT)], Some(timeout)) != Ok(0)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        super::lock(&self.state)
    }
}
