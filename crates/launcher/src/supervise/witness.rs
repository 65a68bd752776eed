//! A sleeping child in the process group of `stockade exec`, with every signal blocked. A signal
//! does not say whether it was sent to a process or to its group, so we look whether this one has it
//! pending too.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};
use std::{fs, mem};

use rustix::process::{Pid, Signal, getpid, getppid, set_parent_process_death_signal};

use crate::error::{Error, checked};
use crate::{process, signals};

const STACK_WORDS: usize = 2048;

/// A command that ends before this pays for none. Until then, every signal counts as the group's.
const DELAY: Duration = Duration::from_millis(5);

pub(crate) struct Witness {
    /// When the sleeper is to be started, until that has been tried.
    due: Option<Instant>,
    sleeper: Option<Sleeper>,
    /// The signals that the group has got and that nobody has asked about, a bit for each.
    pending: u64,
}

/// It shares our memory and descriptors, which makes it far cheaper than a fork.
struct Sleeper {
    pid: Pid,
    stack: Box<[mem::MaybeUninit<u128>]>,
}

impl Witness {
    pub(crate) fn new() -> Self {
        Self { due: Some(Instant::now() + DELAY), sleeper: None, pending: 0 }
    }

    /// Starts it if that is due, and returns how long until it is. The caller has every signal blocked.
    pub(crate) fn start_in_time(&mut self) -> Option<Duration> {
        if self.due.take_if(|due| *due <= Instant::now()).is_some() {
            self.sleeper = Sleeper::start().ok();
            self.pending = pending(getpid()).unwrap_or(0);
        }
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }

    pub(super) fn has_got(&mut self, signal: i32) -> bool {
        let Some(sleeper) = &mut self.sleeper else { return true };
        // It cannot take a signal off its list, so a new one takes its place.
        if let Ok(new) = Sleeper::start() {
            let old = mem::replace(sleeper, new);
            self.pending |= pending(old.pid).unwrap_or(0);
        }
        let bit = 1 << (signal - 1);
        let was_pending = self.pending & bit != 0;
        self.pending &= !bit;
        was_pending
    }
}

fn pending(process: Pid) -> Option<u64> {
    let status = fs::read(format!("/proc/{process}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("ShdPnd:"))?.trim(), 16)
        .ok()
}

impl Sleeper {
    fn start() -> Result<Self, Error> {
        extern "C" fn sleep(parent: *mut c_void) -> c_int {
            let is_tied = set_parent_process_death_signal(Some(Signal::KILL)).is_ok();
            while is_tied && Pid::as_raw(getppid()) as usize == parent.addr() {
                rustix::event::pause();
            }
            0
        }
        let mut stack = Box::new_uninit_slice(STACK_WORDS);
        let (top, us) = (stack.as_mut_ptr_range().end.cast(), getpid().as_raw_pid() as usize);
        let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::SIGCHLD;
        // SAFETY: `sleep` makes only bare system calls, so it touches no memory but its stack, which
        // is aligned, and is freed only once the process has been reaped.
        let pid = unsafe { libc::clone(sleep, top, flags, std::ptr::without_provenance_mut(us)) };
        let pid = Pid::from_raw(checked(pid).map_err(process::creation_failure)?);
        Ok(Self { pid: pid.ok_or_else(|| Error::setup("cannot create a process"))?, stack })
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        if !signals::try_send(self.pid.as_raw_pid(), libc::SIGKILL)
            || process::wait(self.pid).is_err()
        {
            mem::forget(mem::take(&mut self.stack));
        }
    }
}
