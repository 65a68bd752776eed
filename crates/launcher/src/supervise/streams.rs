//! Passes the command's stdout and stderr through a filter, by a pipe or a terminal of their own.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use plan::Account;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Uid, fchown, fstat};
use rustix::io::{Errno, retry_on_intr};
use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{self, stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, OutputModes, isatty};

use super::keyboard::Keyboard;
use crate::descriptors::write_all;
use crate::error::{Error, Step};

const CHUNK: usize = 64 * 1024;

/// Rewrites one stream. It gets each chunk, then `None` at the end, and appends its output.
pub type Filter = Box<dyn FnMut(Option<&[u8]>, &mut Vec<u8>) + Send>;

/// One way out for the command's output.
struct Route {
    /// The command's end, until it has that.
    inner: Option<OwnedFd>,
    /// Our end, and where the output goes, until a thread has them.
    relay: Option<(Arc<OwnedFd>, Arc<OwnedFd>, Filter)>,
    /// The same two again, if they are terminals.
    terminals: Option<TerminalPair>,
}

/// A terminal of the command's own, and the caller's that it stands for.
#[derive(Clone)]
pub(crate) struct TerminalPair {
    pub(crate) master: Arc<OwnedFd>,
    pub(crate) real: Arc<OwnedFd>,
    /// Whether it takes the place of the caller's altogether. Otherwise other programs write to
    /// that too, and it still adds the carriage returns.
    pub(crate) is_whole: bool,
}

impl TerminalPair {
    pub(crate) const FLAGS: OpenptFlags =
        OpenptFlags::RDWR.union(OpenptFlags::NOCTTY).union(OpenptFlags::CLOEXEC);

    /// The master of a new terminal, in this process's `/dev/pts`.
    pub(crate) fn open_master() -> Result<OwnedFd, Errno> {
        let master = pty::openpt(Self::FLAGS)?;
        pty::unlockpt(&master).map(|()| master)
    }

    /// Gives the new terminal the modes and the size of the real one.
    pub(crate) fn imitate(&self) -> io::Result<()> {
        let mut modes = termios::tcgetattr(&self.real)?;
        if !self.is_whole {
            modes.output_modes -= OutputModes::OPOST;
        }
        termios::tcsetattr(&self.master, OptionalActions::Now, &modes)?;
        self.resize();
        Ok(())
    }

    pub(crate) fn resize(&self) {
        termios::tcgetwinsize(&self.real)
            .and_then(|size| termios::tcsetwinsize(&self.master, size))
            .ok();
    }
}

pub(crate) struct Streams {
    /// For stdout, then for stderr unless that is the same file.
    routes: Vec<Route>,
    /// Present if the command's terminal takes the place of the caller's altogether.
    pub(super) keyboard: Option<Arc<Keyboard>>,
    ended: (Arc<PipeReader>, Option<PipeWriter>),
    threads: Vec<JoinHandle<()>>,
}

impl Streams {
    /// With `take_over`, a caller's terminal that is both stdin and stdout is replaced whole.
    pub(crate) fn open(filter: &dyn Fn() -> Filter, take_over: bool) -> Result<Self, Error> {
        let open = || -> io::Result<Self> {
            let same = |a: BorrowedFd<'_>, b: BorrowedFd<'_>| -> io::Result<bool> {
                let (a, b) = (fstat(a)?, fstat(b)?);
                Ok((a.st_dev, a.st_ino) == (b.st_dev, b.st_ino))
            };
            let whole =
                take_over && termios::tcgetpgrp(stdin()).is_ok() && same(stdin(), stdout())?;
            let mut routes = vec![Route::open(stdout(), filter(), whole)?];
            // One pipe for both keeps their order.
            if !same(stdout(), stderr())? {
                routes.push(Route::open(stderr(), filter(), false)?);
            }
            let (reader, writer) = io::pipe()?;
            let keyboard = match routes[0].terminals.clone().filter(|_| whole) {
                Some(pair) => Some(Keyboard::new(TerminalPair {
                    real: stdin().try_clone_to_owned()?.into(),
                    ..pair
                })),
                None => None,
            };
            Ok(Self {
                routes,
                keyboard,
                ended: (Arc::new(reader), Some(writer)),
                threads: Vec::new(),
            })
        };
        open().step("set up the masked streams")
    }

    /// Lets another user open `/dev/stdout`.
    pub(crate) fn hand_to(&self, account: Account) -> Result<(), Error> {
        let ends = self.routes.iter().filter(|_| account.switched).flat_map(|route| &route.inner);
        ends.into_iter()
            .try_for_each(|end| fchown(end, Some(Uid::from_raw(account.uid)), None))
            .step("hand over a stream")
    }

    /// In the child: makes these its standard streams.
    pub(crate) fn attach(&self) -> Result<(), Error> {
        let ends: Vec<&OwnedFd> = self.routes.iter().flat_map(|route| &route.inner).collect();
        let (Some(output), Some(errors)) = (ends.first(), ends.last()) else { return Ok(()) };
        let attach = || {
            if self.keyboard.is_some() {
                rustix::process::setsid()?;
                rustix::process::ioctl_tiocsctty(output)?;
                stdio::dup2_stdin(output)?;
            }
            stdio::dup2_stdout(output).and_then(|()| stdio::dup2_stderr(errors))
        };
        attach().step("attach the masked streams")
    }

    /// In the parent, once the child exists: starts copying.
    pub(crate) fn start(&mut self) -> Result<(), Error> {
        // First, or the caller's terminal would add a second carriage return to the first lines.
        self.keyboard.as_ref().map_or(Ok(()), Keyboard::start)?;
        for route in &mut self.routes {
            route.inner = None;
            let (Some((from, to, filter)), ended) = (route.relay.take(), Arc::clone(&self.ended.0))
            else {
                continue;
            };
            let thread = thread::Builder::new().spawn(move || relay(&from, &to, filter, &ended));
            self.threads.push(thread.step("start a thread")?);
        }
        Ok(())
    }

    pub(crate) fn terminals(&self) -> impl Iterator<Item = TerminalPair> {
        self.routes.iter().flat_map(|route| route.terminals.clone())
    }

    /// Writes out all that is left.
    pub(crate) fn finish(&mut self) {
        self.ended.1 = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Route {
    fn open(real: BorrowedFd<'_>, filter: Filter, whole: bool) -> io::Result<Self> {
        let real = Arc::new(real.try_clone_to_owned()?);
        if !isatty(&real) {
            let (outer, inner) = io::pipe()?;
            let relay = Some((Arc::new(outer.into()), real, filter));
            return Ok(Self { inner: Some(inner.into()), relay, terminals: None });
        }
        let master = Arc::new(TerminalPair::open_master()?);
        let inner = Some(pty::ioctl_tiocgptpeer(&master, TerminalPair::FLAGS)?);
        let pair =
            TerminalPair { master: Arc::clone(&master), real: Arc::clone(&real), is_whole: whole };
        pair.imitate()?;
        Ok(Self { inner, relay: Some((master, real, filter)), terminals: Some(pair) })
    }
}

/// To return closes our end, so a command whose reader has gone gets its SIGPIPE. To block on a
/// slow reader fills the pipe, so the command waits as it would have.
fn relay(from: &OwnedFd, to: &OwnedFd, mut filter: Filter, ended: &PipeReader) {
    let (mut input, mut output) = (vec![0; CHUNK], Vec::new());
    loop {
        let mut ready = [
            PollFd::new(from, PollFlags::IN),
            PollFd::new(ended, PollFlags::IN),
            PollFd::new(to, PollFlags::empty()),
        ];
        let waited = retry_on_intr(|| poll(&mut ready, None));
        let [readable, _, reader_gone] = ready.map(|one| !one.revents().is_empty());
        let size = match waited {
            Ok(_) if reader_gone => return,
            Ok(_) if readable => retry_on_intr(|| rustix::io::read(from, &mut input)).unwrap_or(0),
            _ => 0,
        };
        output.clear();
        filter((size > 0).then(|| &input[..size]), &mut output);
        match write_all(to, &output) {
            Ok(()) if size > 0 => {}
            Ok(()) | Err(Errno::PIPE) => return,
            Err(cause) => {
                writeln!(io::stderr(), "stockade: cannot write the command's output: {cause}").ok();
                return;
            }
        }
    }
}
