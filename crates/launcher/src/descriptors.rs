//! The descriptors that the caller passed, our own, and closing the rest.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, RawFd};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};

use crate::error::{Error, Step, checked};
use crate::open::is_folder;

/// A descriptor that this process was started with, if it is open. Those that we open ourselves
/// are close-on-exec, which tells them apart.
pub(crate) fn inherited(fd: RawFd) -> Option<BorrowedFd<'static>> {
    // SAFETY: F_GETFD takes only a number.
    let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
    // SAFETY: it is open, and nothing in this process owns it, so nothing closes it.
    (flags == 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}

/// Takes an inherited descriptor above 2 to write to. The command will not get it.
pub fn take_inherited(fd: RawFd) -> Option<File> {
    take_unless(fd, OFlags::RDONLY)
}

/// The same, to read from.
pub fn take_inherited_input(fd: RawFd) -> Option<File> {
    take_unless(fd, OFlags::WRONLY)
}

fn take_unless(fd: RawFd, wrong_mode: OFlags) -> Option<File> {
    let open = inherited(fd).filter(|_| fd > 2)?;
    rustix::fs::fcntl_getfl(open).ok().filter(|flags| *flags & OFlags::RWMODE != wrong_mode)?;
    rustix::io::fcntl_setfd(open, FdFlags::CLOEXEC).ok()?;
    // SAFETY: nothing owned it, and now that it is close-on-exec it cannot be taken twice.
    Some(unsafe { File::from_raw_fd(fd) })
}

/// The descriptors that the command gets.
pub(crate) fn passed(kept: &BTreeSet<RawFd>) -> impl Iterator<Item = RawFd> {
    (0..=2).chain(kept.iter().copied())
}

pub(crate) fn check(kept: &BTreeSet<RawFd>) -> Result<(), Error> {
    for fd in passed(kept) {
        let refuse = |why: &str| Error::setup(format!("cannot keep descriptor {fd}: {why}"));
        let open = inherited(fd).ok_or_else(|| {
            refuse("it is not open, or is the --status-fd or --secrets-fd; drop --keep-fd")
        })?;
        refuse_folder(open, fd)?;
    }
    Ok(())
}

/// For a file that the command would have as descriptor `number`.
pub(crate) fn refuse_folder(file: impl AsFd, number: RawFd) -> Result<(), Error> {
    if is_folder(file).step("examine a descriptor")? {
        let why = "from a folder, `..` leads to the whole host; use --read or --write";
        return Err(Error::setup(format!("cannot keep descriptor {number}: {why}")));
    }
    Ok(())
}

/// For a process that needs many.
pub(crate) fn raise_limit() {
    let files = Resource::RLIMIT_NOFILE;
    getrlimit(files).and_then(|(_, most)| setrlimit(files, most, most)).ok();
}

/// Lets go of the command's streams, so that their other ends see exactly when it closes them.
/// stderr stays, for our own messages.
pub(crate) fn release(kept: &BTreeSet<RawFd>) {
    if let Ok(null) = rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()) {
        rustix::stdio::dup2_stdin(&null).and_then(|()| rustix::stdio::dup2_stdout(&null)).ok();
    }
    for fd in kept.range(3..).filter(|fd| inherited(**fd).is_some()) {
        // It is inherited, so nothing in this process owns it.
        nix::unistd::close(*fd).ok();
    }
}

/// For a forked copy only: it never returns to the code that owns what is closed here.
pub(crate) fn close_all_but(kept: impl IntoIterator<Item = RawFd>) -> Result<(), Error> {
    close_gaps(kept.into_iter().collect(), 0)
}

/// For a forked copy only: closes a descriptor whose owner it will neither use nor drop.
pub(crate) fn close(file: impl AsFd) -> Result<(), Error> {
    let closed = nix::unistd::close(file.as_fd().as_raw_fd());
    closed.map_err(io::Error::from).step("close a descriptor")
}

pub(crate) fn close_on_exec_but(kept: &BTreeSet<RawFd>) -> Result<(), Error> {
    close_gaps(kept.iter().copied().chain(0..=2).collect(), libc::CLOSE_RANGE_CLOEXEC)
}

fn close_gaps(kept: BTreeSet<RawFd>, flags: libc::c_uint) -> Result<(), Error> {
    let mut first = 0;
    for next in kept.into_iter().map(RawFd::cast_unsigned).chain([u32::MAX]) {
        if first < next {
            // SAFETY: either nothing is closed before the exec, or see `close_all_but`.
            checked(unsafe { libc::syscall(libc::SYS_close_range, first, next - 1, flags) })
                .step("close descriptors")?;
        }
        first = next.saturating_add(1);
    }
    Ok(())
}

/// Waits even where somebody has made the file non-blocking.
pub(crate) fn write_all(to: impl AsFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(&to, bytes) {
            Ok(size) => bytes = &bytes[size..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&to, PollFlags::OUT)], None)
            }
            Err(errno) => return Err(errno),
        }
    }
    Ok(())
}
