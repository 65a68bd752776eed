//! Released items that have been renamed or moved.

#![allow(deprecated)]

use std::path::Path;

use policy::{Policy, Protection, Redactor, Selection};

use crate::{Access, Changes, Error, Grant, Kernel, Obstacle, Plan, Request, State, View};

/// The layers that a host offers. Each `Err` says why that layer is missing.
#[deprecated(note = "use `Kernel`, whose causes are an enum")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// User, mount, PID, IPC and network namespaces.
    pub namespaces: Result<(), String>,
    /// A `/proc` of the sandbox's own.
    pub fresh_proc: Result<(), String>,
    /// The highest Landlock ABI that works.
    pub landlock: Result<u8, String>,
    /// seccomp filters.
    pub seccomp: Result<(), String>,
}

impl Host {
    /// A host that has every layer.
    pub fn complete() -> Self {
        Kernel::complete().into()
    }

    /// This host, less what the policy says to do without.
    pub fn limited_by(self, policy: &Policy) -> Self {
        self.into_kernel().limited_by(policy).into()
    }

    /// The most that this host can hold.
    pub fn protections(&self) -> Vec<(Protection, State)> {
        self.clone().into_kernel().protections()
    }

    fn into_kernel(self) -> Kernel {
        Kernel {
            namespaces: self.namespaces.map_err(Obstacle::Other),
            fresh_proc: self.fresh_proc.map_err(Obstacle::Other),
            landlock: self.landlock.map_err(Obstacle::Other),
            seccomp: self.seccomp.map_err(Obstacle::Other),
        }
    }
}

impl From<Kernel> for Host {
    fn from(kernel: Kernel) -> Self {
        let words = |obstacle: Obstacle| obstacle.to_string();
        Self {
            namespaces: kernel.namespaces.map_err(words),
            fresh_proc: kernel.fresh_proc.map_err(words),
            landlock: kernel.landlock.map_err(words),
            seccomp: kernel.seccomp.map_err(words),
        }
    }
}

impl Plan {
    /// Plans `request` for `host`, or refuses it.
    #[deprecated(note = "use `Plan::for_kernel`")]
    pub fn new(request: &Request<'_>, host: &Host) -> Result<Self, Error> {
        Self::for_kernel(request, &host.clone().into_kernel())
    }

    /// After the launch: what it did to the files that the host runs.
    #[deprecated(note = "use `Plan::exit_check`, which also says what it could not check")]
    pub fn changes(&self) -> Result<Changes, Error> {
        Ok(self.exit_check())
    }
}

impl View {
    /// The grant that decides about `path`.
    #[deprecated(note = "renamed to `covering`")]
    pub fn at(&self, path: &Path) -> &Grant {
        self.covering(path)
    }

    /// The grant that `path` is placed in.
    #[deprecated(note = "renamed to `parent_of`")]
    pub fn around(&self, path: &Path) -> &Grant {
        self.parent_of(path)
    }
}

impl Grant {
    /// What should cover this path now that the host has put a new file there.
    #[deprecated(note = "use `Grant::is_redacted` and `Grant::fresh_copy`")]
    pub fn renewed(&self, selection: &Selection) -> Access {
        if !self.is_redacted() {
            return self.access.clone();
        }
        self.fresh_copy(&Redactor::new(selection)).map_or(Access::Hidden, Access::Copy)
    }
}
