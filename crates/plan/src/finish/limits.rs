//! Chooses what holds each limit, and refuses one that nothing can.

use std::num::NonZeroU32;
use std::path::Path;

use nix::sched::sched_getcpu;
use policy::{Cpus, Limit};
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::error::Error;
use crate::host::cgroup;
use crate::model::{Access, Account, HeldLimits, Layers, Request, View};

const LEAST_MEMORY: u64 = 4 << 20;
const GET_CGROUP: &str = "run stockade in a delegated cgroup";

pub(crate) fn hold(
    request: &Request<'_>,
    layers: Layers,
    account: Account,
) -> Result<HeldLimits, Error> {
    let values = request.policy.limits;
    let mut held = HeldLimits { values, cgroup: cgroup::find(request)?, processors: None };
    for (limit, _) in values.in_words() {
        let (why, fix) = match limit {
            Limit::TmpSize if !layers.namespaces => (
                "without namespaces, the temporary folders are on the host's disk",
                "see `stockade doctor`",
            ),
            Limit::TmpSize => continue,
            _ if request.exec => ("--exec leaves no parent to hold it", "drop --exec"),
            Limit::Memory if values.memory.is_some_and(|size| size.bytes() < LEAST_MEMORY) => {
                ("no program starts in less than 4M", "name more")
            }
            Limit::Processes
                if request.expects_commands && values.processes == NonZeroU32::new(1) =>
            {
                ("each `exec` takes one besides its command's", "name more")
            }
            _ if held.by_cgroup(limit) => continue,
            Limit::Processes if !layers.namespaces => {
                ("without namespaces, an rlimit would count all of your processes", GET_CGROUP)
            }
            Limit::Processes if account.uid == 0 => {
                ("no rlimit binds root", "pass --user, run stockade in a delegated cgroup")
            }
            Limit::Cpus if values.cpus.is_some_and(|cpus| cpus.percent() % 100 != 0) => {
                ("only a cgroup gives a part of a processor", "name a whole number")
            }
            Limit::Cpus if !layers.seccomp => {
                ("without seccomp, the command could choose other processors", GET_CGROUP)
            }
            _ => continue,
        };
        return Err(Error::Limit { limit, why, fix });
    }
    let by_affinity = values.cpus.filter(|_| !held.by_cgroup(Limit::Cpus));
    held.processors = by_affinity.map(processors).transpose()?;
    Ok(held)
}

/// Refuses `tmp_size` if the command has the host's `/tmp`.
pub(crate) fn check_view(limits: &HeldLimits, view: &View) -> Result<(), Error> {
    if limits.values.tmp_size.is_some() && view.covering(Path::new("/tmp")).access == Access::Write
    {
        let (why, fix) = ("/tmp is the host's", "drop that grant");
        return Err(Error::Limit { limit: Limit::TmpSize, why, fix });
    }
    Ok(())
}

/// From the one that the kernel has put us on, so that many sandboxes spread over all.
fn processors(cpus: Cpus) -> Result<Vec<usize>, Error> {
    let allowed = sched_getaffinity(None)
        .map_err(|cause| Error::Host(format!("cannot ask for the CPU affinity: {cause}")))?;
    let first = sched_getcpu().unwrap_or(0).min(CpuSet::MAX_CPU);
    let all = (first..CpuSet::MAX_CPU).chain(0..first).filter(|own| allowed.is_set(*own));
    Ok(all.take(cpus.percent() as usize / 100).collect())
}
