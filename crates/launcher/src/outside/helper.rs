//! Ties a program that runs outside the sandbox, such as a secret's source, to stockade's life.

use std::os::unix::process::CommandExt;
use std::process::Command;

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
