//! Making and reaping processes.

use std::ffi::c_char;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, io, mem, ptr, thread};

use nix::sched::CloneFlags;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitOptions, waitpid};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Fault, checked};

/// Runs `child` in a copy of this process, in new namespaces if `flags` name any. The copy ends
/// when `child` returns, and drops nothing that the original owns.
pub(crate) fn fork(flags: libc::c_int, child: impl FnOnce()) -> Result<Pid, Error> {
    await_one_thread()?;
    fork_again(flags, child)
}

/// A thread that has been joined lingers in the kernel for a moment.
pub(crate) fn await_one_thread() -> Result<(), Error> {
    const PAUSE: Duration = Duration::from_micros(100);
    for _ in 0..20_000 {
        // The folder has two links of its own, and one for each thread.
        if !rustix::fs::stat("/proc/self/task").is_ok_and(|tasks| tasks.st_nlink > 3) {
            return Ok(());
        }
        thread::sleep(PAUSE);
    }
    Err(Error::setup("cannot launch from a process that has threads"))
}

/// As [`fork`], for a process that is itself such a copy and so has one thread.
pub(crate) fn fork_again(flags: libc::c_int, child: impl FnOnce()) -> Result<Pid, Error> {
    let flags = libc::c_long::from(flags | libc::SIGCHLD);
    // SAFETY: with no stack and no CLONE_VM this is fork. The process has one thread, so no lock
    // is held in the copy, which may therefore allocate.
    let pid = unsafe { libc::syscall(libc::SYS_clone, flags, 0, 0, 0, 0) };
    match Pid::from_raw(checked(pid).map_err(creation_failure)? as i32) {
        Some(pid) => Ok(pid),
        None => {
            catch_unwind(AssertUnwindSafe(child)).ok();
            exit(Fault::Setup as i32)
        }
    }
}

/// As [`fork_again`], for a `child` that only prepares an exec. Like vfork(2), it lends the child our
/// memory, and returns once that has made its exec or has ended. Nobody frees what the child has allocated.
pub(crate) fn fork_to_exec(stack: &mut [u8], child: impl FnOnce()) -> Result<Pid, Error> {
    let mut child = Some(child);
    let run = Box::new(|| {
        catch_unwind(AssertUnwindSafe(|| child.take().map(|child| child()))).ok();
        Fault::Setup as isize
    });
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
    // SAFETY: the process has one thread, which sleeps while the child runs on a stack of its own.
    let pid = unsafe { nix::sched::clone(run, stack, flags, Some(libc::SIGCHLD)) };
    let pid = pid.map_err(|cause| creation_failure(cause.into()))?;
    Pid::from_raw(pid.as_raw()).ok_or_else(|| Error::setup("cannot create a process"))
}

/// Why `clone` or `unshare` failed.
pub(crate) fn creation_failure(cause: io::Error) -> Error {
    if cause.raw_os_error() != Some(libc::ENOSPC) {
        return Error::of("create a process", &cause);
    }
    Error::setup(
        "cannot create namespaces: there are too many; end some sandboxes, raise the user.max_*_namespaces sysctls, or accept a weaker sandbox with --without namespaces",
    )
}

/// Ends a copy without running the original's exit handlers.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

pub(crate) fn wait(pid: Pid) -> io::Result<Option<ExitStatus>> {
    reap(pid, WaitOptions::empty())
}

pub(crate) fn try_wait(pid: Pid) -> io::Result<Option<ExitStatus>> {
    reap(pid, WaitOptions::NOHANG)
}

fn reap(pid: Pid, options: WaitOptions) -> io::Result<Option<ExitStatus>> {
    let status = retry_on_intr(|| waitpid(Some(pid), options))?;
    Ok(status.map(|(_, status)| ExitStatus::from_raw(status.as_raw())))
}

/// What the processes of a command have used.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Their time on a processor, in the kernel and outside it.
    pub cpu: Duration,
    /// The most memory that any one of them had resident.
    pub peak_bytes: u64,
}

impl Usage {
    /// Of the children that this process has reaped, and of those that they had.
    pub fn of_children() -> Self {
        getrusage(UsageWho::RUSAGE_CHILDREN).map(|own| Self::of(own.as_ref())).unwrap_or_default()
    }

    fn of(usage: &libc::rusage) -> Self {
        let micros = |time| TimeVal::from(time).num_microseconds() as u64;
        let cpu = Duration::from_micros(micros(usage.ru_utime) + micros(usage.ru_stime));
        Self { cpu, peak_bytes: usage.ru_maxrss as u64 * 1024 }
    }
}

/// A child that has ended, stopped or continued, if there is one, and what it has used.
pub(crate) fn next_change() -> io::Result<Option<(Pid, ExitStatus, Usage)>> {
    let (mut status, changes) = (0, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED);
    // SAFETY: all zeroes is a valid `rusage`, and both places outlive the call.
    let (pid, usage) = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        (libc::wait4(-1, &mut status, changes, &mut usage), usage)
    };
    Ok(Pid::from_raw(checked(pid)?)
        .map(|pid| (pid, ExitStatus::from_raw(status), Usage::of(&usage))))
}

/// Anybody may read `/proc/PID/cmdline`, so blank all that follows the program's name.
pub(crate) fn wipe_arguments() {
    wipe_last_arguments(usize::MAX);
}

pub(crate) fn wipe_last_arguments(count: usize) {
    unsafe extern "C" {
        /// The C library's copy of `argv[0]`.
        static program_invocation_name: *mut c_char;
    }
    let sizes: Vec<usize> = env::args_os().map(|argument| argument.len() + 1).collect();
    if let Some((kept, rest)) = sizes.split_at_checked(sizes.len().saturating_sub(count).max(1)) {
        // SAFETY: the kernel lays the arguments end to end from `argv[0]` on the writable stack,
        // and no reference to them is alive: `args_os` returned copies.
        unsafe {
            ptr::write_bytes(program_invocation_name.add(kept.iter().sum()), 0, rest.iter().sum())
        };
    }
}
