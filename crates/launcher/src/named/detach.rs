//! Leaves a copy of this process running, with nothing of its caller's.

use std::fs;

use nix::unistd::{ForkResult, fork};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::Connection;
use crate::channel::Channel;
use crate::error::{Error, Step};
use crate::{descriptors, process};

/// Which of the two processes this is. Each has a connection to the other.
pub enum Side {
    /// The one that the caller started.
    Caller(Connection),
    /// The copy. With an error, it has not let go of everything, and must only report that.
    Detached(Connection, Result<(), Error>),
}

/// The caller must have only one thread.
pub fn detach() -> Result<Side, Error> {
    process::await_one_thread()?;
    let (callers, copys) = Channel::pair()?;
    // SAFETY: the process has one thread. This is the C library's fork, so the copy may start more.
    Ok(match unsafe { fork() }.step("create a process")? {
        ForkResult::Parent { .. } => Side::Caller(callers.0.into()),
        ForkResult::Child => Side::Detached(copys.0.into(), let_go()),
    })
}

/// A caller that reads our output to its end would otherwise wait for the sandbox.
fn let_go() -> Result<(), Error> {
    rustix::process::setsid().step("start a session")?;
    rustix::process::chdir("/").step("leave the current folder")?;
    let open = fs::read_dir("/proc/self/fd").step("list our descriptors")?.flatten();
    descriptors::release(
        &open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect(),
    );
    let null =
        fs::File::options().read(true).write(true).open("/dev/null").step("open /dev/null")?;
    dup2_stdin(&null)
        .and_then(|()| dup2_stdout(&null))
        .and_then(|()| dup2_stderr(&null))
        .step("close the streams")
}
