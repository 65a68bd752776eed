//! Makes the sandbox's cgroup, hears from it, and removes it.

use std::fs::{self, File};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{io, iter, thread};

use plan::HeldLimits;
use plan::internal::{self as planned, CgroupParent};
use policy::Limit;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use super::most_tasks;
use crate::error::{Error, Remedy, Step};

/// Init's pid follows.
const PREFIX: &str = "stockade-";
/// Where the parent goes, when it has to leave its own cgroup.
const LEAF: &str = "supervisor";
const CPU_PERIOD_MICROSECONDS: u32 = 100_000;
/// The kernel takes no higher `pids.max`.
const MAX_TASKS: u64 = 4 << 20;

#[derive(Default)]
pub(crate) struct Cgroup {
    folder: Option<PathBuf>,
    /// The cgroup that the parent has left, and the controllers that were enabled there.
    vacated: Option<(PathBuf, Vec<&'static str>)>,
    counters: Vec<Counter>,
}

/// A line of a cgroup's file that counts how often a limit has acted.
struct Counter {
    limit: Limit,
    file: File,
    key: &'static str,
    seen: u64,
}

impl Cgroup {
    /// Puts `init`, which has no child yet, in the cgroup of `limits`.
    pub(crate) fn enter(
        &mut self,
        limits: &HeldLimits,
        helpers: u32,
        init: Pid,
    ) -> Result<(), Error> {
        let entered = limits.cgroup.iter().try_for_each(|cgroup| {
            let folder = self.make(cgroup, init)?;
            cgroup.holds.iter().try_for_each(|limit| self.set(&folder, *limit, limits, helpers))
        });
        entered.map_err(|error| Error { remedy: Some(Remedy::WithoutCgroup), ..error })
    }

    fn make(&mut self, cgroup: &planned::Cgroup, init: Pid) -> Result<PathBuf, Error> {
        let controllers =
            cgroup.holds.iter().filter_map(|limit| planned::Cgroup::controller(*limit));
        let parent = match &cgroup.parent {
            // Only the root cgroup can have both processes and limited children.
            CgroupParent::Own(own) => {
                fs::create_dir_all(own.join(LEAF)).step_at("make a cgroup in", own)?;
                self.vacated = Some((own.clone(), controllers.clone().collect()));
                move_all(own, &own.join(LEAF))?;
                own.clone()
            }
            CgroupParent::Above(above) => above.clone(),
            CgroupParent::Systemd { busctl, bus } => start_scope(busctl, bus, init)?,
        };
        sweep(&parent);
        let folder = parent.join(format!("{PREFIX}{init}"));
        fs::create_dir(&folder).step_at("make a cgroup in", &parent)?;
        self.folder = Some(folder.clone());
        write(&folder, "cgroup.procs", init)?;
        for controller in controllers {
            write(&parent, "cgroup.subtree_control", format!("+{controller}"))?;
        }
        Ok(folder)
    }

    fn set(
        &mut self,
        folder: &Path,
        limit: Limit,
        limits: &HeldLimits,
        helpers: u32,
    ) -> Result<(), Error> {
        let values = limits.values;
        let (name, key) = match (limit, values.memory, most_tasks(limits, helpers), values.cpus) {
            (Limit::Memory, Some(size), ..) => {
                write(folder, "memory.max", size.bytes())?;
                // A kernel without swap has no such file.
                if folder.join("memory.swap.max").exists() {
                    write(folder, "memory.swap.max", 0)?;
                }
                ("memory.events", "oom_kill ")
            }
            (Limit::Processes, _, Some(most), _) => {
                write(folder, "pids.max", most.min(MAX_TASKS))?;
                ("pids.events", "max ")
            }
            (Limit::Cpus, .., Some(cpus)) => {
                let quota = cpus.percent() * (CPU_PERIOD_MICROSECONDS / 100);
                return write(folder, "cpu.max", format!("{quota} {CPU_PERIOD_MICROSECONDS}"));
            }
            _ => return Ok(()),
        };
        let file = File::open(folder.join(name)).step_at("watch", folder)?;
        self.counters.push(Counter { limit, file, key, seen: 0 });
        Ok(())
    }

    /// One of these polls as urgent when `reached` may have news.
    pub(crate) fn counters(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.counters.iter().map(|counter| counter.file.as_fd())
    }

    /// `Memory` for each process that was killed since the last call, and `Processes` at the first
    /// refused fork.
    pub(crate) fn reached(&mut self) -> Vec<Limit> {
        let mut reached = Vec::new();
        self.counters.retain_mut(|counter| {
            let Some(count) = counter.read() else { return false };
            let new = count.saturating_sub(counter.seen) as usize;
            let is_repeated = counter.limit == Limit::Memory;
            reached
                .extend(iter::repeat_n(counter.limit, if is_repeated { new } else { new.min(1) }));
            counter.seen = count;
            is_repeated || new == 0
        });
        reached
    }
}

impl Counter {
    fn read(&self) -> Option<u64> {
        let mut bytes = [0; 512];
        let size = self.file.read_at(&mut bytes, 0).ok()?;
        let mut lines = str::from_utf8(&bytes[..size]).ok()?.lines();
        lines.find_map(|line| line.strip_prefix(self.key))?.parse().ok()
    }
}

/// Init has been reaped by now.
impl Drop for Cgroup {
    fn drop(&mut self) {
        self.folder.iter().for_each(|folder| _ = fs::remove_dir(folder));
        if let Some((own, controllers)) = &self.vacated {
            for controller in controllers {
                write(own, "cgroup.subtree_control", format!("-{controller}")).ok();
            }
            move_all(&own.join(LEAF), own).ok();
            fs::remove_dir(own.join(LEAF)).ok();
        }
    }
}

/// Asks systemd for a delegated scope that holds `init`, and returns its folder.
fn start_scope(busctl: &Path, bus: &Path, init: Pid) -> Result<PathBuf, Error> {
    let unit = format!("{PREFIX}{init}.scope");
    let call = format!(
        "--timeout=10 call org.freedesktop.systemd1 /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager \
         StartTransientUnit ssa(sv)a(sa(sv)) {unit} fail \
         3 PIDs au 1 {init} Delegate b true CollectMode s inactive-or-failed 0"
    );
    let mut command = Command::new(busctl);
    command.arg(format!("--address=unix:path={}", bus.display())).args(call.split(' '));
    let output = command.env_clear().stdin(Stdio::null()).output().step_at("run", busctl)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::setup(format!("systemd refused a scope: {}", said.trim())));
    }
    // It answers once the job is queued.
    for _ in 0..5000 {
        let text = fs::read_to_string(format!("/proc/{init}/cgroup")).step("read init's cgroup")?;
        if let Some(folder) = planned::Cgroup::folder_in(&text).filter(|own| own.ends_with(&unit)) {
            return Ok(folder);
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(Error::setup("systemd did not start the scope in 5 seconds"))
}

/// Removes those of launches that were killed. The kernel removes only an empty one.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let pid = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.parse::<u32>().ok());
        let pid = pid.and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        if pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH)) {
            fs::remove_dir(entry.path()).ok();
        }
    }
}

fn move_all(from: &Path, to: &Path) -> Result<(), Error> {
    let processes = fs::read_to_string(from.join("cgroup.procs")).step_at("read", from)?;
    processes.lines().try_for_each(|pid| write(to, "cgroup.procs", pid))
}

fn write(folder: &Path, name: &str, value: impl ToString) -> Result<(), Error> {
    let path = folder.join(name);
    let file = File::options().write(true).open(&path);
    file.and_then(|mut file| io::Write::write_all(&mut file, value.to_string().as_bytes()))
        .step_at("write", &path)
}
