//! Passes what is typed at the caller's terminal to the command's own, byte for byte, so that
//! the command's terminal does the echoing, the line editing and the Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::getpgrp;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

use super::streams::TerminalPair;
use crate::descriptors::write_all;
use crate::error::{Error, Step};

/// A shell's `fg` sends no signal to a job that is running, so in the background we look again.
const RECHECK: Duration = Duration::from_millis(100);

pub(crate) struct Keyboard {
    pair: TerminalPair,
    is_started: AtomicBool,
    state: Mutex<State>,
}

enum State {
    Released,
    /// With the modes to put back.
    Raw(Termios),
    Ended,
}

impl Keyboard {
    pub(crate) fn new(pair: TerminalPair) -> Arc<Self> {
        Arc::new(Self {
            pair,
            is_started: AtomicBool::new(false),
            state: Mutex::new(State::Released),
        })
    }

    /// Grabs it, and the first time starts copying.
    pub(crate) fn start(self: &Arc<Self>) -> Result<(), Error> {
        self.grab();
        if self.is_started.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let keyboard = Arc::clone(self);
        thread::Builder::new().spawn(move || keyboard.relay()).map(drop).step("start a thread")
    }

    /// A terminal that is not our controlling one has no background for us.
    pub(super) fn is_foreground(&self) -> bool {
        matches!(
            tcgetpgrp(&self.pair.real).map(|group| group == getpgrp()),
            Ok(true) | Err(Errno::NOTTY)
        )
    }

    /// Makes the caller's terminal raw if our job is in the foreground, and says whether it is.
    fn grab(&self) -> bool {
        let mut state = self.state();
        let foreground = self.is_foreground();
        if let (State::Released, true, Ok(before)) =
            (&*state, foreground, tcgetattr(&self.pair.real))
        {
            let mut raw = before.clone();
            raw.make_raw();
            if !self.pair.is_whole {
                raw.output_modes = before.output_modes;
            }
            tcsetattr(&self.pair.real, OptionalActions::Now, &raw).ok();
            *state = State::Raw(before);
        }
        foreground && matches!(*state, State::Raw(_))
    }

    /// Puts the caller's terminal back as it was, for now or `for_good`.
    pub(super) fn release(&self, for_good: bool) {
        let next = if for_good { State::Ended } else { State::Released };
        let mut state = self.state();
        if let State::Raw(before) = std::mem::replace(&mut *state, next) {
            tcsetattr(&self.pair.real, OptionalActions::Now, &before).ok();
        }
    }

    fn relay(&self) -> Result<(), Errno> {
        let mut typed = [0; 4096];
        while !matches!(*self.state(), State::Ended) {
            retry_on_intr(|| poll(&mut [PollFd::new(&self.pair.real, PollFlags::IN)], None))?;
            if !self.grab() {
                thread::sleep(RECHECK);
                continue;
            }
            match rustix::io::read(&self.pair.real, &mut typed) {
                Ok(0) => break,
                Ok(size) => write_all(&self.pair.master, &typed[..size])?,
                Err(_) => thread::sleep(RECHECK),
            }
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
