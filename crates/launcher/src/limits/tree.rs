//! What `/proc` says of the processes below this one. Each may end at any moment.

use std::fs;

use rustix::process::{Pid, getpid};

pub(crate) struct Process {
    pub(crate) pid: Pid,
    parent: Pid,
    pub(super) threads: usize,
    /// The folder of its last thread. The first has no memory once it has exited.
    folder: String,
}

pub(crate) fn descendants() -> Vec<Process> {
    let (us, mut all) = (getpid(), Vec::new());
    let mut pending = vec![(us, us)];
    while let Some((pid, parent)) = pending.pop() {
        let mut process = Process { pid, parent, threads: 0, folder: String::new() };
        for thread in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            process.threads += 1;
            process.folder = thread.path().display().to_string();
            let children = process.read("children");
            let children = children.split_whitespace().flat_map(str::parse).flat_map(Pid::from_raw);
            pending.extend(children.map(|child| (child, pid)));
        }
        all.extend((pid != us && process.threads > 0).then_some(process));
    }
    all
}

impl Process {
    /// The bytes that are not backed by a file. Those that it shares count in full.
    pub(super) fn memory_at_most(&self) -> u64 {
        sum(&self.read("status"), ["RssAnon:", "RssShmem:", "VmSwap:"])
    }

    /// The same with its share of those, which takes the kernel much longer to tell.
    pub(super) fn memory(&self) -> u64 {
        const KCMP_VM: libc::c_int = 1;
        let (pid, parent) = (self.pid.as_raw_pid(), self.parent.as_raw_pid());
        // Between `vfork` and its exec, a child has the very memory of its parent.
        // SAFETY: `kcmp` takes only numbers.
        if unsafe { libc::syscall(libc::SYS_kcmp, pid, parent, KCMP_VM, 0, 0) } == 0 {
            return 0;
        }
        match self.read("smaps_rollup") {
            // It is not dumpable.
            text if text.is_empty() => self.memory_at_most(),
            text => sum(&text, ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]),
        }
    }

    /// `status` holds the process's name, which may be any bytes.
    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("{}/{name}", self.folder)).unwrap_or_default())
            .into()
    }
}

/// Of lines such as `RssAnon: 12 kB`.
fn sum(text: &str, names: [&str; 3]) -> u64 {
    let values =
        text.lines().filter_map(|line| names.iter().find_map(|name| line.strip_prefix(name)));
    values.flat_map(|value| value.trim_end_matches("kB").trim().parse::<u64>()).sum::<u64>() * 1024
}
