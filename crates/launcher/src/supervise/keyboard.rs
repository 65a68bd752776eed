//! Passes what is typed at the caller's terminal to the command's own, byte for byte, so that
//! the command's terminal does the echoing, the line editing and the Ctrl-C.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use crate::descriptors::write_all;
use crate::error::{Error, Step};

/// A shell's `fg` sends no signal to a job that is running, so in the background we look again.
const RECHECK: Duration = Duration::from_millis(100);

pub(super) struct Keyboard {
    real: OwnedFd,
    master: Arc<OwnedFd>,
    state: Mutex<State>,
}

enum State {
    Released,
    /// With the modes to put back.
    Raw(Termios),
    Ended,
}

impl Keyboard {
    pub(super) fn new(master: Arc<OwnedFd>) -> io::Result<Arc<Self>> {
        let real = rustix::stdio::stdin().try_clone_to_owned()?;
        Ok(Arc::new(Self { real, master, state: Mutex::new(State::Released) }))
    }

    pub(super) fn start(self: &Arc<Self>) -> Result<(), Error> {
        self.grab();
        let keyboard = Arc::clone(self);
        thread::Builder::new().spawn(move || keyboard.relay()).map(drop).step("start a thread")
    }

    /// Makes the caller's terminal raw if our job is in the foreground, and says whether it is.
    pub(super) fn grab(&self) -> bool {
        let mut state = self.state();
        let foreground = tcgetpgrp(&self.real) == Ok(rustix::process::getpgrp());
        if let (State::Released, true, Ok(before)) = (&*state, foreground, tcgetattr(&self.real)) {
            let mut raw = before.clone();
            raw.make_raw();
            tcsetattr(&self.real, OptionalActions::Now, &raw).ok();
            *state = State::Raw(before);
        }
        foreground && matches!(*state, State::Raw(_))
    }

    /// Puts the caller's terminal back as it was, for now or `for_good`.
    pub(super) fn release(&self, for_good: bool) {
        let next = if for_good { State::Ended } else { State::Released };
        let mut state = self.state();
        if let State::Raw(before) = std::mem::replace(&mut *state, next) {
            tcsetattr(&self.real, OptionalActions::Now, &before).ok();
        }
    }

    fn relay(&self) -> Result<(), Errno> {
        let mut typed = [0; 4096];
        while !matches!(*self.state(), State::Ended) {
            retry_on_intr(|| poll(&mut [PollFd::new(&self.real, PollFlags::IN)], None))?;
            if !self.grab() {
                thread::sleep(RECHECK);
                continue;
            }
            match rustix::io::read(&self.real, &mut typed) {
                Ok(0) => break,
                Ok(size) => write_all(&self.master, &typed[..size])?,
                Err(_) => thread::sleep(RECHECK),
            }
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
