//! What a plan is made for: the kernel's layers, and the process that asks.

use std::env;
use std::path::PathBuf;

use policy::{Layer, Policy};
use rustix::process::{getegid, geteuid};

/// The layers that a host offers. Each `Err` says why that layer is missing.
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
        Self { namespaces: Ok(()), fresh_proc: Ok(()), landlock: Ok(u8::MAX), seccomp: Ok(()) }
    }

    /// This host, less what the policy says to do without.
    pub fn limited_by(mut self, policy: &Policy) -> Self {
        for layer in &policy.without {
            match layer {
                Layer::Namespaces => self.namespaces = Err("--without namespaces is given".into()),
                Layer::Proc => self.fresh_proc = Err("--without proc is given".into()),
                Layer::Landlock => self.landlock = Err("--without landlock is given".into()),
                Layer::Seccomp => self.seccomp = Err("--without seccomp is given".into()),
            }
        }
        match policy.landlock_abi {
            Some(0) => self.landlock = Err("--landlock-abi 0 is given".into()),
            Some(limit) => self.landlock = self.landlock.map(|abi| abi.min(limit)),
            None => {}
        }
        self
    }
}

/// The process that asks for a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// Its effective user id.
    pub uid: u32,
    /// Its effective group id.
    pub gid: u32,
    /// Its working directory, unless that was deleted.
    pub cwd: Option<PathBuf>,
    /// Its `HOME`.
    pub home: Option<PathBuf>,
    /// Where its private homes are stored.
    pub state: Option<PathBuf>,
    /// Where its own config file is, if it has one.
    pub config: Option<PathBuf>,
}

impl Caller {
    /// This process.
    pub fn current() -> Self {
        let home = absolute_variable("HOME");
        let base = |name: &str, default: &str| {
            absolute_variable(name).or_else(|| Some(home.as_ref()?.join(default)))
        };
        Self {
            uid: geteuid().as_raw(),
            gid: getegid().as_raw(),
            cwd: env::current_dir().ok(),
            state: base("XDG_STATE_HOME", ".local/state").map(|base| base.join("stockade")),
            config: base("XDG_CONFIG_HOME", ".config")
                .map(|base| base.join("stockade/config.toml")),
            home,
        }
    }
}

/// One of the caller's variables, if it is an absolute path.
pub(crate) fn absolute_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}
