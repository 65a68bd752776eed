//! Keeps the parent and init on different processors. The kernel often queues a process behind the
//! one that made it or woke it, even while another processor is idle.

use nix::sched::sched_getcpu;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::error::{Error, Step};

/// Where a process may run (its CPU affinity), if the kernel tells.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Processors(Option<CpuSet>);

impl Processors {
    pub(crate) fn ours() -> Self {
        Self(sched_getaffinity(None).ok())
    }

    /// Moves `child` off our processor, by forbidding it that one for a moment.
    pub(crate) fn run_beside(self, child: Pid) {
        let (Some(all), Ok(current)) = (self.0, sched_getcpu()) else { return };
        let mut others = all;
        others.unset(current.min(CpuSet::MAX_CPU - 1));
        if sched_setaffinity(Some(child), &others).is_ok() {
            sched_setaffinity(Some(child), &all).ok();
        }
    }

    /// For a process that the child may have forked in that moment.
    pub(crate) fn restore(self) -> Result<(), Error> {
        let lost = self.0.filter(|_| self != Self::ours());
        lost.map_or(Ok(()), |all| sched_setaffinity(None, &all)).step("restore the CPU affinity")
    }
}
