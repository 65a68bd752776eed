//! Copies a later command's output to its client's streams, where it cannot write them itself. The
//! parent does this rather than the client, so that what the command leaves behind can still write.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::io::{Errno, retry_on_intr};

use crate::descriptors::write_all;
use crate::error::{Error, Step};
use crate::supervise::Filter;
use crate::supervise::wakeup::first_ready;

const CHUNK: usize = 64 * 1024;

/// The most that a pipe holds. Whatever comes after this much was written after the command's exit.
const MAX_BACKLOG: usize = 1 << 20;

/// The copying threads of one command. Each of the two pipes says something by being closed.
pub(super) struct Outputs {
    exited: (Arc<PipeReader>, Option<PipeWriter>),
    caught_up: (PipeReader, Option<PipeWriter>),
    terminal: Option<Weak<Source>>,
    failure: Arc<OnceLock<Errno>>,
}

/// Our end of one of the command's streams.
struct Source {
    file: OwnedFd,
    /// From before a read until what was read has been written.
    is_busy: AtomicBool,
}

impl Outputs {
    pub(super) fn new() -> Result<Self, Error> {
        let (exited, caught_up) =
            (io::pipe().step("make a pipe")?, io::pipe().step("make a pipe")?);
        Ok(Self {
            exited: (exited.0.into(), Some(exited.1)),
            caught_up: (caught_up.0, Some(caught_up.1)),
            terminal: None,
            failure: Arc::default(),
        })
    }

    /// Copies until `from` has no writer left. A terminal is let go of when the command exits, and
    /// what comes later is dropped.
    pub(super) fn copy(
        &mut self,
        from: OwnedFd,
        to: OwnedFd,
        filter: Option<Filter>,
        is_terminal: bool,
    ) -> Result<(), Error> {
        let behind = self
            .caught_up
            .1
            .as_ref()
            .map(PipeWriter::try_clone)
            .transpose()
            .step("copy a descriptor")?;
        let from = Arc::new(Source { file: from, is_busy: AtomicBool::new(false) });
        if is_terminal {
            self.terminal = Some(Arc::downgrade(&from));
        }
        let (failure, exited) = (Arc::clone(&self.failure), Arc::clone(&self.exited.0));
        let mut route = Route { from, to: Some(to), filter, failure };
        let copy = move || {
            let mut chunk = vec![0; CHUNK];
            let mut has_more = route.copy_until_exit(&mut chunk, &exited);
            if is_terminal || !has_more {
                route.finish();
            }
            drop((behind, exited));
            while has_more {
                has_more = route.wait(None, None) == Some(Ready::Input)
                    && route.copy_once(&mut chunk).is_some();
            }
            route.finish();
        };
        thread::Builder::new().spawn(copy).map(drop).step("start a thread")
    }

    /// Waits, but not for long, until all that is on the command's terminal is on the client's.
    pub(super) fn wait_for_terminal(&self) {
        let Some(source) = self.terminal.as_ref().and_then(Weak::upgrade) else { return };
        for _ in 0..200 {
            let ready =
                first_ready(&mut [PollFd::new(&source.file, PollFlags::IN)], Some(Duration::ZERO));
            if matches!(ready, Ok(None)) && !source.is_busy.load(Ordering::SeqCst) {
                return;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// The first write that failed, other than for a reader that had gone.
    pub(super) fn failure(&self) -> Option<io::Error> {
        self.failure.get().map(|errno| (*errno).into())
    }

    /// Says that the command has exited. The result polls as ready once all that it wrote is out.
    pub(super) fn flush(&mut self) -> BorrowedFd<'_> {
        (self.exited.1, self.caught_up.1) = (None, None);
        self.caught_up.0.as_fd()
    }
}

struct Route {
    from: Arc<Source>,
    failure: Arc<OnceLock<Errno>>,
    to: Option<OwnedFd>,
    filter: Option<Filter>,
}

#[derive(PartialEq)]
enum Ready {
    ReaderGone,
    Exited,
    Input,
}

impl Route {
    /// Returns whether more may come.
    fn copy_until_exit(&mut self, chunk: &mut [u8], exited: &PipeReader) -> bool {
        let mut backlog = None;
        while backlog.is_none_or(|copied| copied < MAX_BACKLOG) {
            let ready = match backlog {
                None => self.wait(Some(exited), None),
                Some(_) => self.wait(None, Some(Duration::ZERO)),
            };
            match ready {
                Some(Ready::Input) => match self.copy_once(chunk) {
                    Some(size) => backlog = backlog.map(|copied| copied + size),
                    None => return false,
                },
                Some(Ready::Exited) => backlog = Some(0),
                // To close our end gives the command its SIGPIPE.
                Some(Ready::ReaderGone) => return false,
                None => break,
            }
        }
        true
    }

    fn wait(&self, exited: Option<&PipeReader>, timeout: Option<Duration>) -> Option<Ready> {
        let all = [
            self.to.as_ref().map(|to| (Ready::ReaderGone, PollFd::new(to, PollFlags::empty()))),
            exited.map(|exited| (Ready::Exited, PollFd::new(exited, PollFlags::IN))),
            Some((Ready::Input, PollFd::new(&self.from.file, PollFlags::IN))),
        ];
        let (meanings, mut all): (Vec<_>, Vec<_>) = all.into_iter().flatten().unzip();
        meanings.into_iter().nth(first_ready(&mut all, timeout).ok()??)
    }

    /// The size of what was read, or `None` at the end.
    fn copy_once(&mut self, chunk: &mut [u8]) -> Option<usize> {
        self.from.is_busy.store(true, Ordering::SeqCst);
        let size = retry_on_intr(|| rustix::io::read(&self.from.file, &mut *chunk)).ok();
        let copied = size.filter(|size| *size > 0 && self.write(Some(&chunk[..*size])));
        self.from.is_busy.store(false, Ordering::SeqCst);
        copied
    }

    fn finish(&mut self) {
        self.write(None);
        (self.to, self.filter) = (None, None);
    }

    fn write(&mut self, input: Option<&[u8]>) -> bool {
        let (Some(to), mut filtered) = (&self.to, Vec::new()) else { return true };
        let output = match &mut self.filter {
            Some(filter) => {
                filter(input, &mut filtered);
                &filtered
            }
            None => input.unwrap_or_default(),
        };
        let written = write_all(to, output);
        written.err().filter(|errno| *errno != Errno::PIPE).map(|errno| self.failure.set(errno));
        written.is_ok()
    }
}
