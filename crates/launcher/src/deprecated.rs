//! Released items that have been renamed or moved.

#![allow(deprecated)]

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use plan::{Host, Plan};
use policy::{Environment, Redactor, Selection};

use crate::error::Error;
use crate::launch;
#[deprecated(note = "renamed to `RefusedCall`")]
pub use crate::outside::RefusedCall as Trial;
use crate::probe::{presume_kernel, probe_kernel};
#[deprecated(note = "renamed to `SocketChannel`")]
pub use crate::sockets::SocketChannel as Dock;
use crate::supervise::{Filter, Running};

/// The host, supposing that namespaces work. After a failure that may pass, no layer is missing.
#[deprecated(note = "use `presume_kernel`")]
pub fn presume() -> Host {
    presume_kernel().map_or_else(|_| Host::complete(), Into::into)
}

/// The host, with every layer tried. After a failure that may pass, no layer is missing.
#[deprecated(note = "use `probe_kernel`")]
pub fn probe() -> Host {
    probe_kernel().map_or_else(|_| presume(), Into::into)
}

/// Starts the command, and returns once it is running.
#[deprecated(note = "use `start`")]
pub fn spawn(
    plan: &Plan,
    selection: &Selection,
    environment: &Environment,
    filter: Option<&dyn Fn() -> Filter>,
) -> Result<Running, Error> {
    launch::start(plan, environment, filter, Redactor::new(selection))
}

impl Running {
    /// The source of the gateway's sockets, if the plan has a gateway.
    #[deprecated(note = "renamed to `take_sockets`")]
    pub fn take_dock(&mut self) -> Option<Dock> {
        self.take_sockets()
    }

    /// Stands for the command until it has ended, and then calls `afterwards`.
    #[deprecated(note = "use `finish`, which says why the command had to be killed")]
    pub fn wait(self, afterwards: impl FnOnce()) -> ExitStatus {
        self.finish(|_, _| afterwards()).unwrap_or(ExitStatus::from_raw(libc::SIGKILL))
    }
}

/// A private home that is kept between launches.
#[deprecated(note = "no part of a launch; use `stockade clean`")]
#[derive(Debug)]
pub struct StoredHome(storage::Stored);

impl StoredHome {
    /// Every home in stockade's `state` folder, by name.
    pub fn all(state: &Path) -> Result<Vec<Self>, Error> {
        Ok(storage::Stored::homes(state)?.into_iter().map(Self).collect())
    }

    /// Its folder's name.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Which launches share it, for people.
    pub fn about(&self) -> String {
        self.0.about()
    }

    /// The bytes that it takes on disk.
    pub fn size(&self) -> u64 {
        self.0.size()
    }

    /// Whether a launch has it now.
    pub fn is_in_use(&self) -> bool {
        self.0.is_in_use()
    }

    /// Removes it, unless it is in use.
    pub fn remove(&self) -> Result<(), Error> {
        Ok(self.0.remove()?)
    }
}
