//! Why there is no report.

use std::io;

/// The self-test could not test.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy is refused, and not for want of a protection.
    #[error(transparent)]
    Plan(#[from] plan::Error),
    /// There is nowhere to plant.
    #[error("cannot test: there is no writable temporary folder; set TMPDIR to one")]
    NoTemporaryFolder,
    /// The probe gave no answer, for this reason.
    #[error("cannot test: the probe failed: {0}")]
    Probe(String),
    /// A system call failed.
    #[error("cannot test: {0}")]
    System(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::System(error)
    }
}
