//! Why there is no report.

use std::io;

/// The self-test could not test.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The policy is refused, and not for want of a protection.
    #[error(transparent)]
    Plan(#[from] plan::Error),
    /// The host's layers could not be tried.
    #[error("cannot test")]
    Launcher(#[from] launcher::Error),
    /// There is nowhere to plant.
    #[error("cannot test: there is no writable temporary folder; set TMPDIR to one")]
    NoTemporaryFolder,
    /// The probe gave no answer, for this reason.
    #[error("cannot test: the probe failed: {0}")]
    Probe(String),
    /// A system call failed in this step.
    #[error("cannot test: cannot {0}: {1}")]
    System(&'static str, io::Error),
}

impl Error {
    /// For `map_err`. `step` follows the word "cannot".
    pub(crate) fn during(step: &'static str) -> impl Fn(io::Error) -> Self {
        move |error| Self::System(step, error)
    }
}
