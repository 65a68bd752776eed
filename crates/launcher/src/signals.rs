//! Signals by number, real-time ones included.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, ptr};

use libc::{c_int, sighandler_t};
use nix::errno::Errno;
use nix::sys::signal::{SigSet, SigmaskHow, sigprocmask};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::process::{DumpableBehavior, Pid, getpgid, getpid, set_dumpable_behavior};

use crate::error::{Error, Step};

/// All but the real-time ones.
const STANDARD: Range<c_int> = 1..32;

/// We ignore SIGPIPE from before `main`, and the command gets what the caller chose.
static CALLERS_SIGPIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
// SAFETY: the function needs nothing of Rust's runtime.
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        CALLERS_SIGPIPE.store(dispose(libc::SIGPIPE, libc::SIG_IGN), Ordering::Relaxed);
    }
    note
};

pub(crate) fn restore_sigpipe() {
    dispose(libc::SIGPIPE, CALLERS_SIGPIPE.load(Ordering::Relaxed));
}

/// The signals that the caller has this process ignore, as `nohup` does.
pub(crate) fn ignored_by_caller() -> Vec<c_int> {
    let is_ignored = |signal: &c_int| {
        // SAFETY: all zeroes is a valid `sigaction`, and with no new action nothing is changed.
        let handler = unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(*signal, ptr::null(), &mut action);
            action.sa_sigaction
        };
        libc::SIG_IGN
            == if *signal == libc::SIGPIPE {
                CALLERS_SIGPIPE.load(Ordering::Relaxed)
            } else {
                handler
            }
    };
    STANDARD.filter(is_ignored).collect()
}

/// Gives this process the signals of one whose caller has it ignore these, and block none.
pub(crate) fn start_afresh(ignored: &[c_int]) -> Result<(), Error> {
    let disposition =
        |signal| if ignored.contains(&signal) { libc::SIG_IGN } else { libc::SIG_DFL };
    STANDARD.for_each(|signal| _ = dispose(signal, disposition(signal)));
    CALLERS_SIGPIPE.store(disposition(libc::SIGPIPE), Ordering::Relaxed);
    change_mask(SigmaskHow::SIG_SETMASK, &SigSet::empty()).map(drop).step("unblock signals")
}

/// Every signal is blocked while this lives, so that none is lost or acted on twice.
pub(crate) struct Blocked {
    callers_mask: SigSet,
    callers_sigchld: sighandler_t,
}

impl Blocked {
    pub(crate) fn all() -> Result<Self, Error> {
        let callers_mask =
            change_mask(SigmaskHow::SIG_BLOCK, &SigSet::all()).step("block signals")?;
        // A caller that ignores SIGCHLD would leave us no exit status to collect.
        Ok(Self { callers_mask, callers_sigchld: dispose(libc::SIGCHLD, libc::SIG_DFL) })
    }

    /// Puts back what the caller had.
    pub(crate) fn restore(&self) -> Result<(), Error> {
        dispose(libc::SIGCHLD, self.callers_sigchld);
        change_mask(SigmaskHow::SIG_SETMASK, &self.callers_mask).map(drop).step("unblock signals")
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        self.restore().ok();
    }
}

/// A signal that has arrived.
#[derive(Clone, Copy)]
pub(crate) struct SignalInfo {
    pub(crate) signal: c_int,
    /// Its `si_code`.
    pub(crate) code: c_int,
    pub(crate) sender: i32,
    /// The descriptor that it is about, if it is about one.
    pub(crate) descriptor: RawFd,
}

impl SignalInfo {
    /// Whether the terminal sent it. No process can forge that.
    pub(crate) fn is_from_terminal(self) -> bool {
        self.code == libc::SI_KERNEL
    }

    pub(crate) fn is_our_own(self) -> bool {
        self.code == libc::SI_USER && self.sender == getpid().as_raw_pid()
    }
}

/// A signalfd, from which blocked signals are read.
pub(crate) struct SignalQueue(SignalFd);

impl SignalQueue {
    /// For these signals, or for all.
    pub(crate) fn new(signals: Option<&[c_int]>) -> Result<Self, Error> {
        let set = signals.map_or_else(SigSet::all, set_of);
        SignalFd::with_flags(&set, SfdFlags::SFD_CLOEXEC).map(Self).step("listen for signals")
    }

    pub(crate) fn next(&self) -> Result<SignalInfo, Error> {
        let info = self.0.read_signal().and_then(|info| info.ok_or(Errno::EAGAIN));
        let info = info.step("read a signal")?;
        Ok(SignalInfo {
            signal: info.ssi_signo as c_int,
            code: info.ssi_code,
            sender: info.ssi_pid as i32,
            descriptor: info.ssi_fd,
        })
    }
}

impl AsFd for SignalQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// As kill(2): 0 is our own group, and a negative number another. A target that is gone is no
/// failure.
pub(crate) fn send(target: i32, signal: c_int) {
    try_send(target, signal);
}

/// To the `command`, or to its whole process group unless it has left that.
pub(crate) fn send_to_command(command: Pid, signal: c_int, to_group: bool) {
    let (pid, to_group) = (command.as_raw_pid(), to_group && getpgid(Some(command)) == Ok(command));
    send(if to_group { -pid } else { pid }, signal);
}

/// Whether it was sent. To wait for the effect of one that was not could be to wait for ever.
pub(crate) fn try_send(target: i32, signal: c_int) -> bool {
    // SAFETY: `kill` takes only numbers.
    unsafe { libc::kill(target, signal) == 0 }
}

/// Sends this process a SIGTERM that it passes on, as it does not with one from its own `kill`.
pub fn ask_command_to_end() {
    let no_value = libc::sigval { sival_ptr: ptr::null_mut() };
    // SAFETY: `sigqueue` takes only numbers, and nothing reads the value.
    unsafe { libc::sigqueue(getpid().as_raw_pid(), libc::SIGTERM, no_value) };
}

/// Takes `signal` from those pending, and says whether it was there.
pub(crate) fn take(signal: c_int) -> bool {
    let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the set and the time are initialised, and the info may be null.
    unsafe { libc::sigtimedwait(set_of(&[signal]).as_ref(), ptr::null_mut(), &now) == signal }
}

pub(crate) fn is_pending(signal: c_int) -> bool {
    let mut pending = *SigSet::empty().as_ref();
    // SAFETY: the set is initialised and outlives both calls.
    unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
}

/// Lets a pending `signal` have its default effect on this process, once.
pub(crate) fn take_default_action(signal: c_int) {
    let before = dispose(signal, libc::SIG_DFL);
    if let Ok(blocked) = change_mask(SigmaskHow::SIG_UNBLOCK, &set_of(&[signal])) {
        change_mask(SigmaskHow::SIG_SETMASK, &blocked).ok();
    }
    dispose(signal, before);
}

/// Ends this process as the command ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // A core dump of ours would hold the caller's variables.
        set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
        change_mask(SigmaskHow::SIG_BLOCK, &SigSet::all()).ok();
        send(getpid().as_raw_pid(), signal);
        take_default_action(signal);
        // Pid 1 of a container cannot kill itself.
        process::exit(128 + signal);
    }
    process::exit(status.code().unwrap_or(1))
}

/// Changes this thread's mask, and returns the old one. `SigSet`'s own methods miss a failure.
fn change_mask(how: SigmaskHow, set: &SigSet) -> nix::Result<SigSet> {
    let mut old = SigSet::empty();
    sigprocmask(how, Some(set), Some(&mut old)).map(|()| old)
}

/// Sets a disposition that is `SIG_DFL`, `SIG_IGN`, or one that this function returned.
fn dispose(signal: c_int, disposition: sighandler_t) -> sighandler_t {
    // SAFETY: no new handler is installed, by the contract above.
    unsafe { libc::signal(signal, disposition) }
}

/// nix has no name for a real-time signal.
fn set_of(signals: &[c_int]) -> SigSet {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the set is initialised, and `sigaddset` only changes bits in it.
    unsafe {
        signals.iter().for_each(|signal| _ = libc::sigaddset(&mut set, *signal));
        SigSet::from_sigset_t_unchecked(set)
    }
}
