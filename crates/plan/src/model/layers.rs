//! Which layers a launch uses, and which promises those can hold.

use std::fmt;

use policy::{NetMode, Policy, Protection};

use super::kernel::Kernel;
use crate::error::Error;

/// The first Landlock ABI that allows renames between folders.
const ABI_RENAME: u8 = 2;
const ABI_TRUNCATE: u8 = 3;
/// The first that keeps signals and abstract sockets inside.
const ABI_SCOPES: u8 = 6;
const ABI_SOCKET_FILES: u8 = 9;

/// The layers that a launch applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub struct Layers {
    /// User, mount and IPC namespaces.
    pub namespaces: bool,
    /// A PID namespace with its own `/proc`.
    pub pid_namespace: bool,
    /// A network namespace.
    pub net_namespace: bool,
    /// The Landlock ABI, or 0 for none.
    pub landlock: u8,
    /// The seccomp filter.
    pub seccomp: bool,
    /// seccomp stands in for Landlock's truncate right.
    pub refuse_truncate: bool,
    /// seccomp stands in for Landlock's right to socket files.
    pub refuse_unix_sockets: bool,
    /// seccomp stands in for the network namespace.
    pub refuse_internet: bool,
}

impl Layers {
    pub(crate) fn new(kernel: &Kernel, policy: &Policy, exec: bool) -> Result<Self, Error> {
        if let (Err(first), Err(second)) = (&kernel.namespaces, &kernel.landlock) {
            let message = format!("nothing can confine the command: {first}, and {second}");
            return Err(Error::Host(message + "; see `stockade doctor`"));
        }
        match &kernel.namespaces {
            _ if !policy.net.needs_gateway() => {}
            Err(why) => {
                return Err(Error::Host(format!(
                    "cannot hold network: the gateway needs namespaces, and {why}; see `stockade doctor`"
                )));
            }
            Ok(()) if exec => {
                return Err(Error::Host(
                    "--exec leaves no parent to run the gateway; drop --exec".into(),
                ));
            }
            Ok(()) => {}
        }
        if exec && policy.mask {
            let why = "--exec leaves no parent to do the masking; drop --exec or --mask";
            return Err(Error::Host(why.into()));
        }
        let (namespaces, seccomp) = (kernel.namespaces.is_ok(), kernel.seccomp.is_ok());
        let abi = *kernel.landlock.as_ref().unwrap_or(&0);
        let stand_in = seccomp && !namespaces;
        Ok(Self {
            namespaces,
            pid_namespace: namespaces && kernel.fresh_proc.is_ok() && !exec,
            net_namespace: namespaces && policy.net.mode != NetMode::Host,
            // ABI 1 breaks cargo and npm, and adds little where namespaces hold the files.
            landlock: if namespaces && abi < ABI_RENAME { 0 } else { abi },
            seccomp,
            refuse_truncate: stand_in && abi < ABI_TRUNCATE,
            refuse_unix_sockets: stand_in
                && abi < ABI_SOCKET_FILES
                && !policy.waive.contains(&Protection::Sockets),
            refuse_internet: stand_in && policy.net.mode == NetMode::None,
        })
    }

    /// Whether abstract sockets and signals are kept inside even without namespaces.
    pub fn scoped(self) -> bool {
        self.landlock >= ABI_SCOPES
    }

    /// Whether these layers are enough for `protection`.
    pub(crate) fn holds(self, protection: Protection) -> bool {
        match protection {
            Protection::Syscalls => self.seccomp,
            Protection::Processes => self.pid_namespace,
            _ if self.namespaces => true,
            // Landlock keeps outside processes' memory closed, and seccomp their SysV memory.
            Protection::Env => self.seccomp,
            Protection::Files => self.landlock >= ABI_TRUNCATE || self.refuse_truncate,
            Protection::Sockets => self.landlock >= ABI_SOCKET_FILES || self.refuse_unix_sockets,
            Protection::Network => {
                self.refuse_internet && (self.scoped() || self.refuse_unix_sockets)
            }
            Protection::Metadata | Protection::WorkspaceSecrets | Protection::WorkspaceHooks => {
                false
            }
        }
    }
}

impl fmt::Display for Layers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = [
            self.namespaces.then(|| "namespaces".into()),
            (self.landlock > 0).then(|| format!("Landlock ABI {}", self.landlock)),
            self.seccomp.then(|| "seccomp".into()),
        ];
        formatter.write_str(&used.into_iter().flatten().collect::<Vec<String>>().join(", "))
    }
}
