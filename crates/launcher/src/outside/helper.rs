//! Ties a program that runs outside the sandbox to stockade's life, or frees it of that.

use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::SigSet;
use rustix::io::Errno;
use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

/// The process that `command` starts gets SIGTERM when the thread that starts it ends.
pub fn end_with_us(command: &mut Command) {
    let us = Some(getpid());
    let tie = move || {
        set_parent_process_death_signal(Some(Signal::TERM))?;
        if getppid() == us { Ok(()) } else { Err(Errno::SRCH.into()) }
    };
    // SAFETY: `tie` makes two system calls, and neither locks nor allocates.
    unsafe { command.pre_exec(tie) };
}

/// The process that `command` starts leads a session of its own, with no signal blocked and none of
/// our descriptors. It may outlive us, as a browser does.
#[doc(hidden)]
pub fn set_free(command: &mut Command) {
    let free = || {
        rustix::process::setsid()?;
        // SAFETY: this call takes only numbers. A kernel without it leaves the caller's own open.
        unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: `free` makes three system calls, and neither locks nor allocates.
    unsafe { command.pre_exec(free) };
}
