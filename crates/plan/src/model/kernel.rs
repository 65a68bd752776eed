//! Which layers a kernel offers, and what stands in the way of the others.

use std::fmt;

use policy::{Layer, Policy};

/// The layers that the host's kernel offers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// User, mount, PID, IPC and network namespaces.
    pub namespaces: Result<(), Obstacle>,
    /// A `/proc` of the sandbox's own.
    pub fresh_proc: Result<(), Obstacle>,
    /// The highest Landlock ABI that works.
    pub landlock: Result<u8, Obstacle>,
    /// seccomp filters.
    pub seccomp: Result<(), Obstacle>,
}

/// Why a layer is missing. Each of these lasts: a failure that may pass is an error instead.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// `--without` names the layer.
    Without(Layer),
    /// `--landlock-abi 0` is given.
    LandlockAbiZero,
    /// This sysctl, such as `user.max_user_namespaces`, is 0.
    NamespaceLimit(&'static str),
    /// Debian's sysctl `kernel.unprivileged_userns_clone` is 0.
    UnprivilegedClone,
    /// The caller is itself inside stockade.
    OuterStockade,
    /// A seccomp filter, most likely a container's, refuses new namespaces.
    ContainerProfile,
    /// Ubuntu's AppArmor rule refuses what is done in a user namespace.
    AppArmor,
    /// The kernel lacks the mount calls.
    OldKernel,
    /// Namespaces are refused for another reason; this is the step that failed.
    NamespacesRefused(String),
    /// A part of `/proc` is covered, as in a container, so no new one can be mounted.
    ProcRefused,
    /// Landlock is built in, but is not on the `lsm=` list.
    LandlockOff,
    /// Landlock is not built in.
    NoLandlock,
    /// A filter refuses Landlock's calls.
    LandlockRefused,
    /// There are no seccomp filters.
    NoSeccomp,
    /// A cause in words, from a caller of this library.
    Other(String),
}

impl Kernel {
    /// One that has every layer.
    pub fn complete() -> Self {
        Self { namespaces: Ok(()), fresh_proc: Ok(()), landlock: Ok(u8::MAX), seccomp: Ok(()) }
    }

    /// This one, less what the policy says to do without.
    pub fn limited_by(mut self, policy: &Policy) -> Self {
        for layer in &policy.without {
            let flag = Obstacle::Without(*layer);
            match layer {
                Layer::Namespaces => self.namespaces = Err(flag),
                Layer::Proc => self.fresh_proc = Err(flag),
                Layer::Landlock => self.landlock = Err(flag),
                Layer::Seccomp => self.seccomp = Err(flag),
            }
        }
        match policy.landlock_abi {
            Some(0) => self.landlock = Err(Obstacle::LandlockAbiZero),
            Some(limit) => self.landlock = self.landlock.map(|abi| abi.min(limit)),
            None => {}
        }
        self
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refused = |why: &str| format!("this host refuses user namespaces ({why})");
        formatter.write_str(&match self {
            Self::Without(Layer::Namespaces) => "--without namespaces is given".into(),
            Self::Without(Layer::Proc) => "--without proc is given".into(),
            Self::Without(Layer::Landlock) => "--without landlock is given".into(),
            Self::Without(Layer::Seccomp) => "--without seccomp is given".into(),
            Self::LandlockAbiZero => "--landlock-abi 0 is given".into(),
            Self::NamespaceLimit(setting) => refused(&format!("{setting} is 0")),
            Self::UnprivilegedClone => refused("kernel.unprivileged_userns_clone is 0"),
            Self::OuterStockade => refused("an outer stockade"),
            Self::ContainerProfile => refused("a container's seccomp profile"),
            Self::AppArmor => refused("AppArmor"),
            Self::OldKernel => refused("an old kernel"),
            Self::NamespacesRefused(step) => refused(step),
            Self::ProcRefused => "this host refuses a fresh /proc".into(),
            Self::LandlockOff => "Landlock is switched off in this kernel".into(),
            Self::NoLandlock => "this kernel has no Landlock".into(),
            Self::LandlockRefused => "this host refuses Landlock".into(),
            Self::NoSeccomp => "this host has no seccomp filters".into(),
            Self::Other(words) => words.clone(),
        })
    }
}
