//! A later command's session: all that it has started, but for daemons, which make their own.

use std::collections::BTreeSet;
use std::fs;

use nix::unistd::{self, getsid};
use rustix::process::Pid;

use crate::signals;

/// To drop it kills its processes, unless they have been let go.
pub(super) struct Session(Option<Pid>);

impl Session {
    pub(super) fn led_by(leader: Pid) -> Self {
        Self(Some(leader))
    }

    pub(super) fn let_go(&mut self) {
        self.0 = None;
    }

    /// Returns those that got it. The kernel has no call for this.
    pub(super) fn signal(&self, signal: i32) -> BTreeSet<i32> {
        let Some(leader) = self.0.map(Pid::as_raw_pid) else { return BTreeSet::new() };
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_member = |pid: &i32| {
            getsid(Some(unistd::Pid::from_raw(*pid))).is_ok_and(|own| own.as_raw() == leader)
        };
        all.filter(is_member).inspect(|pid| signals::send(*pid, signal)).collect()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // One may fork just before it is killed, and a killed one is listed until it is reaped.
        let mut killed = BTreeSet::new();
        loop {
            let members = self.signal(libc::SIGKILL);
            if members.is_subset(&killed) {
                return;
            }
            killed = members;
        }
    }
}
