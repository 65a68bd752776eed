//! All that a later command has started, but for daemons: its session, and each session that a
//! member of that is the parent of. The leader adopts daemons, so its own children do not count.

use std::collections::BTreeSet;
use std::fs;

use rustix::process::Pid;

use crate::signals;

/// To drop it kills their processes, unless they have been let go.
pub(super) struct Session {
    leader: i32,
    ids: BTreeSet<i32>,
}

struct Process {
    pid: i32,
    parent: i32,
    session: i32,
}

impl Session {
    pub(super) fn led_by(leader: Pid) -> Self {
        Self { leader: leader.as_raw_pid(), ids: [leader.as_raw_pid()].into() }
    }

    pub(super) fn let_go(&mut self) {
        self.ids.clear();
    }

    /// Returns those that got it.
    pub(super) fn signal(&mut self, signal: i32) -> BTreeSet<i32> {
        let members = self.members();
        members.iter().for_each(|pid| signals::send(*pid, signal));
        members
    }

    /// The kernel has no call that lists them.
    pub(super) fn members(&mut self) -> BTreeSet<i32> {
        if self.ids.is_empty() {
            return BTreeSet::new();
        }
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all: Vec<Process> = entries
            .filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?))
            .collect();
        loop {
            let members: BTreeSet<i32> = all
                .iter()
                .filter(|own| self.ids.contains(&own.session))
                .map(|own| own.pid)
                .collect();
            // An empty session is forgotten, since its id may be given to another.
            let ours = all.iter().filter(|own| {
                members.contains(&own.pid)
                    || own.parent != self.leader && members.contains(&own.parent)
            });
            let sessions = ours.map(|own| own.session).collect();
            if self.ids == sessions {
                return members;
            }
            self.ids = sessions;
        }
    }
}

impl Process {
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        // Before these stands the program's name, which may hold anything.
        let stat = String::from_utf8_lossy(&stat);
        let mut numbers = stat.rsplit_once(") ")?.1.split(' ').skip(1).map(str::parse);
        Some(Self { pid, parent: numbers.next()?.ok()?, session: numbers.nth(1)?.ok()? })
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
