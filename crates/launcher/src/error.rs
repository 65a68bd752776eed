//! Why a launch failed. The same value crosses from the child to the parent.

use std::io;
use std::path::Path;

use rustix::io::Errno;

/// A failure, with a message that names the step and what the kernel said.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(crate) fault: Fault,
    /// What the kernel said, if it was the kernel.
    pub(crate) errno: Option<Errno>,
    pub(crate) message: String,
    pub(crate) remedy: Option<Remedy>,
}

/// Another plan, with which a launch that has failed may succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Remedy {
    WithoutCgroup,
    WithoutPresuming,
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

    /// Whether the plan's cgroup could not be made, so that a plan without one may do.
    pub fn is_of_cgroup(&self) -> bool {
        self.remedy == Some(Remedy::WithoutCgroup)
    }

    /// Whether the plan presumed something that is no longer so, and a new one will do.
    #[doc(hidden)]
    pub fn is_of_presumption(&self) -> bool {
        self.remedy == Some(Remedy::WithoutPresuming)
    }

    /// Whether the kernel had no room for another process.
    pub fn is_out_of_processes(&self) -> bool {
        self.errno == Some(Errno::AGAIN)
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
        Self { fault: Fault::Setup, errno: None, message: message.into(), remedy: None }
    }

    pub(crate) fn of(action: &str, cause: &io::Error) -> Self {
        let errno = Errno::from_io_error(cause);
        let fix = match errno {
            Some(Errno::MFILE | Errno::NFILE) => "; close some files, or raise `ulimit -n`",
            Some(Errno::NOSPC | Errno::DQUOT) => "; free some space, or try --home temporary",
            Some(Errno::AGAIN | Errno::NOMEM) => "; end some processes, or raise their limit",
            _ => "",
        };
        Self { errno, ..Self::setup(format!("cannot {action}: {cause}{fix}")) }
    }

    /// `Ok` if the kernel lacks or forbids what was tried. Any other failure may pass, and so says
    /// nothing about the host.
    pub(crate) fn lasting(self) -> Result<Self, Self> {
        use Errno as E;
        match self.errno {
            Some(E::PERM | E::ACCESS | E::ROFS) => Ok(self),
            Some(E::NOSYS | E::OPNOTSUPP | E::INVAL | E::TOOBIG | E::NOENT | E::NODEV) => Ok(self),
            _ => Err(self),
        }
    }
}

impl From<storage::Error> for Error {
    fn from(error: storage::Error) -> Self {
        Self::of(&error.action, &error.cause)
    }
}

/// Names the step that a system call belongs to.
pub(crate) trait Step<T> {
    fn step(self, action: &str) -> Result<T, Error>;
    fn step_at(self, action: &str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, action: &str) -> Result<T, Error> {
        self.map_err(|cause| Error::of(action, &cause.into()))
    }

    fn step_at(self, action: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::of(&format!("{action} {}", path.display()), &cause.into()))
    }
}

/// The result of a C call that returns -1 and sets `errno`.
pub(crate) fn checked<T: From<i8> + PartialEq>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}
