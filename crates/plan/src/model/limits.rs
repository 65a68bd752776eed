//! A sandbox's limits, and what holds each.

use std::collections::BTreeSet;
use std::path::PathBuf;

use policy::{Limit, Limits};

/// The limits of a launch, each of which can be held.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeldLimits {
    /// What was asked for.
    pub values: Limits,
    /// The cgroup that the sandbox gets, if any.
    pub cgroup: Option<Cgroup>,
    /// The only processors that it runs on, where no cgroup holds `cpus`.
    pub processors: Option<Vec<usize>>,
}

/// A cgroup (version 2) that the launcher will make.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cgroup {
    /// Where it goes.
    pub parent: CgroupParent,
    /// The limits for which that has a controller.
    pub holds: BTreeSet<Limit>,
}

/// A cgroup in which stockade may make others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CgroupParent {
    /// The one that stockade runs in, alone.
    Own(PathBuf),
    /// The one above that.
    Above(PathBuf),
    /// A scope that systemd is asked for.
    Systemd {
        /// The program to ask with.
        busctl: PathBuf,
        /// The socket of the bus.
        bus: PathBuf,
    },
}

impl HeldLimits {
    /// Whether the cgroup holds `limit`.
    pub fn by_cgroup(&self, limit: Limit) -> bool {
        self.cgroup.as_ref().is_some_and(|cgroup| cgroup.holds.contains(&limit))
    }

    /// The word for what holds `limit` in `explain`.
    pub fn holder(&self, limit: Limit) -> &'static str {
        match limit {
            _ if self.by_cgroup(limit) => "cgroup",
            Limit::Processes => "rlimit",
            Limit::Cpus => "affinity",
            Limit::TmpSize => "tmpfs",
            _ => "supervisor",
        }
    }

    /// The size of the temporary folders. They are in memory, and to kill a process would not empty
    /// them, so they get half of that unless they have a limit of their own.
    pub fn tmp_bytes(&self) -> Option<u64> {
        let Limits { tmp_size, memory, .. } = self.values;
        tmp_size.map(|size| size.bytes()).or(memory.map(|size| size.bytes() / 2))
    }
}

impl Cgroup {
    /// Where cgroup version 2 is mounted.
    pub const ROOT: &str = "/sys/fs/cgroup";

    /// The name of the kernel's controller for `limit`.
    pub fn controller(limit: Limit) -> Option<&'static str> {
        match limit {
            Limit::Memory => Some("memory"),
            Limit::Processes => Some("pids"),
            Limit::Cpus => Some("cpu"),
            _ => None,
        }
    }

    /// The folder of the cgroup that the text of `/proc/PID/cgroup` names.
    pub fn folder_in(text: &str) -> Option<PathBuf> {
        let path = text.lines().find_map(|line| line.strip_prefix("0::/"))?;
        // `..` leads to one outside our cgroup namespace.
        (!path.starts_with("..")).then(|| [Self::ROOT, path].iter().collect())
    }
}
