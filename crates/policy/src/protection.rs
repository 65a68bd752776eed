//! The promises that stockade makes, and the kernel layers that hold them.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A promise about what the command cannot do.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    JsonSchema,
    ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Protection {
    /// Only the chosen variables and descriptors arrive; no outside process's memory is read
    Env,
    /// Only the paths that are shown can be read or written
    Files,
    /// No socket file of the host's is reached, unless it is shown
    Sockets,
    /// No privilege gain, kernel keyring, or typing into the terminal
    Syscalls,
    /// Outside processes are not seen or signalled; none is left behind
    Processes,
    /// Modes and times of the paths that are not shown stay as they are
    Metadata,
    /// The workspace's `.env` values are withheld
    WorkspaceSecrets,
    /// Your git hooks, and the settings that an editor runs, stay as they are
    WorkspaceHooks,
    /// The host's loopback services, abstract sockets and network are not reached
    Network,
}

impl Protection {
    /// Every protection, in the manual's order.
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    /// Whether losing it is a refusal even when nobody required it.
    pub fn is_core(self) -> bool {
        matches!(self, Self::Env | Self::Files | Self::Sockets | Self::Syscalls)
    }
}

impl fmt::Display for Protection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Something that a kernel may or may not offer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Layer {
    /// User, mount, PID, IPC and network namespaces
    Namespaces,
    /// A fresh `/proc`, without which there is no PID namespace
    Proc,
    /// Landlock
    Landlock,
    /// seccomp filters
    Seccomp,
}
