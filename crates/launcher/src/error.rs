//! Why a launch failed. The same value crosses from the child to the parent.

use std::io;
use std::path::Path;

/// A failure, with a message that names the step and what the kernel said.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(crate) fault: Fault,
    pub(crate) message: String,
}

/// Whose failure it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The sandbox could not be built.
    Setup = 125,
    /// The command is there, but cannot be run.
    NotExecutable = 126,
    /// The command is not there.
    NotFound = 127,
}

impl Error {
    /// Whose failure it is; as a number, the exit status for it.
    pub fn fault(&self) -> Fault {
        self.fault
    }

    /// Adds what to do about a command that could not start. Other failures stay as they are.
    pub fn advise(mut self, advice: impl FnOnce() -> Option<String>) -> Self {
        if self.fault != Fault::Setup
            && let Some(advice) = advice()
        {
            self.message = format!("{}; {advice}", self.message);
        }
        self
    }

    pub(crate) fn setup(message: impl Into<String>) -> Self {
        Self { fault: Fault::Setup, message: message.into() }
    }
}

/// Names the step that a system call belongs to.
pub(crate) trait Step<T> {
    fn step(self, action: &str) -> Result<T, Error>;
    fn step_at(self, action: &str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, action: &str) -> Result<T, Error> {
        self.map_err(|cause| failure(action, &cause.into()))
    }

    fn step_at(self, action: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| failure(&format!("{action} {}", path.display()), &cause.into()))
    }
}

fn failure(action: &str, cause: &io::Error) -> Error {
    let fix = match cause.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => "; close some files, or raise `ulimit -n`",
        Some(libc::ENOSPC | libc::EDQUOT) => "; free some space, or try --home temporary",
        Some(libc::EAGAIN | libc::ENOMEM) => "; end some processes, or raise their limit",
        _ => "",
    };
    Error::setup(format!("cannot {action}: {cause}{fix}"))
}

/// The result of a C call that returns -1 and sets `errno`.
pub(crate) fn checked<T: From<i8> + PartialEq>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}
