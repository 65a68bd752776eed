//! Runs a static program one instruction at a time.

use std::collections::BTreeSet;
use std::process::Command;
use std::{fs, ptr};

use anyhow::{Context, Result};
use nix::sys::ptrace::{self, Event, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// Where `struct user` has the instruction pointer.
const RIP: usize = 16 * 8;

/// The offset of each instruction that `command` runs, and whether its first process did. Its
/// children are followed until they exec.
pub(super) fn of(command: &[&str]) -> Result<BTreeSet<(u64, bool)>> {
    let script = r#"kill -STOP $$; exec "$@""#;
    let first = Command::new("sh").args(["-c", script, "sh"]).args(command).spawn()?.id();
    let first = Pid::from_raw(first.try_into()?);
    waitpid(first, Some(WaitPidFlag::WUNTRACED))?;
    let children = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    ptrace::seize(first, children | Options::PTRACE_O_TRACEEXEC)?;

    let (mut base, mut steps) = (None, BTreeSet::new());
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::__WALL)) {
        let (pid, signal) = match status {
            WaitStatus::PtraceEvent(pid, _, event) if event == Event::PTRACE_EVENT_EXEC as i32 => {
                if pid != first {
                    ptrace::detach(pid, None)?;
                    continue;
                }
                base = Some(load_address(pid)?);
                (pid, None)
            }
            WaitStatus::PtraceEvent(pid, ..) | WaitStatus::Stopped(pid, Signal::SIGTRAP) => {
                (pid, None)
            }
            WaitStatus::Stopped(pid, signal) => (pid, Some(signal)),
            _ => continue,
        };
        let Some(base) = base else {
            ptrace::cont(pid, signal)?;
            continue;
        };
        let address = ptrace::read_user(pid, ptr::without_provenance_mut(RIP))?.cast_unsigned();
        // Anything far off is the kernel's vDSO.
        let offset = address.checked_sub(base).filter(|offset| *offset < 1 << 23);
        steps.extend(offset.map(|offset| (offset, pid == first)));
        ptrace::step(pid, signal)?;
    }
    Ok(steps)
}

fn load_address(pid: Pid) -> Result<u64> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
    let line = maps.lines().find(|line| line.contains('/')).context("no file is mapped")?;
    Ok(u64::from_str_radix(line.split('-').next().unwrap_or_default(), 16)?)
}
