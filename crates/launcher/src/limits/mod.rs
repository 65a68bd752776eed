//! Holds a plan's limits. `root/` holds the size of the temporary folders.

mod cgroup;
mod tree;
mod watch;

use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use plan::HeldLimits;
use policy::Limit;
use rustix::thread::{CpuSet, sched_setaffinity};

pub(crate) use self::cgroup::Cgroup;
pub(crate) use self::tree::descendants;
pub(crate) use self::watch::Watch;
use crate::error::{Error, Step};

/// From SIGTERM to SIGKILL.
pub const GRACE: Duration = Duration::from_secs(2);

/// Those that a process inherits. `helpers` are the processes of stockade's own that count too.
pub(crate) fn restrict_process(limits: &HeldLimits, helpers: u32) -> Result<(), Error> {
    if let Some(processors) = &limits.processors {
        let mut set = CpuSet::new();
        processors.iter().for_each(|processor| set.set(*processor));
        sched_setaffinity(None, &set).step("limit the processors")?;
    }
    if let Some(most) = most_tasks(limits, helpers).filter(|_| !limits.by_cgroup(Limit::Processes))
    {
        // It counts only the processes of the sandbox's own user namespace.
        let tasks = Resource::RLIMIT_NPROC;
        getrlimit(tasks)
            .and_then(|(soft, hard)| setrlimit(tasks, most.min(soft), most.min(hard)))
            .step("limit the processes")?;
    }
    Ok(())
}

fn most_tasks(limits: &HeldLimits, helpers: u32) -> Option<u64> {
    limits.values.processes.map(|most| u64::from(most.get()) + u64::from(helpers))
}
