//! The process of `stockade exec`. It hands its streams over, and stands for the command.

use std::collections::BTreeSet;
use std::mem;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::process::ExitStatus;
use std::sync::Arc;

use rustix::fs::Mode;
use rustix::process::{getpgrp, getpid, umask};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{isatty, tcgetpgrp};
use serde::de::DeserializeOwned;

use super::connection::{Connection, Next};
use super::{Inheritance, too_late};
use crate::channel::Message;
use crate::error::{Error, Step};
use crate::signals::{self, Blocked, SignalQueue};
use crate::supervise::wakeup::{self, Wakeup};
use crate::supervise::{JobControl, Keyboard, Terminal, TerminalOwnership, TerminalPair, Witness};
use crate::{descriptors, process};

impl Connection {
    /// As `wait`, after a request for a command of this many `words`. The caller must have only one thread.
    pub fn attend<N: DeserializeOwned>(
        &self,
        words: usize,
        mut on_note: impl FnMut(N),
    ) -> Result<Option<ExitStatus>, Error> {
        // Without a PID namespace, `pgrep -f` inside would find the command line here too.
        process::wipe_last_arguments(words);
        let streams = [stdin(), stdout(), stderr()];
        let first_terminal = streams.into_iter().find(|stream| isatty(stream));
        let is_it = |stream| {
            first_terminal
                .is_some_and(|first| isatty(stream) && tcgetpgrp(stream) == tcgetpgrp(first))
        };
        let mask = umask(Mode::empty());
        umask(mask);
        let inheritance = Inheritance {
            umask: mask.as_raw_mode(),
            ignored_signals: signals::ignored_by_caller(),
            on_terminal: streams.map(is_it),
            is_in_background: first_terminal
                .is_some_and(|first| tcgetpgrp(first).is_ok_and(|group| group != getpgrp())),
        };
        self.send(&inheritance)?;
        let pair = match first_terminal {
            None => None,
            Some(real) => match self.next(&mut on_note)? {
                Next::Message(Message::Descriptor(master)) => {
                    Some(pair(master, real, &inheritance)?)
                }
                Next::End(Some(status)) => return Ok(Some(status)),
                _ => return Err(too_late()),
            },
        };
        let (blocked, queue) = (Blocked::all()?, SignalQueue::new(None)?);
        let keyboard = pair.clone().map(Keyboard::new);
        let terminal = TerminalOwnership::with_keyboard(keyboard.clone());
        let mut job = JobControl::new(getpid(), Arc::clone(&self.0), terminal);
        (job.terminals, job.witness) = (Vec::from_iter(pair), Some(Witness::new()));
        if let Some(keyboard) = keyboard.filter(|_| inheritance.starts_with_keyboard()) {
            job.terminal.note_taken();
            keyboard.start()?;
        }
        streams.into_iter().try_for_each(|stream| self.send_file(stream))?;
        job.terminals.iter().try_for_each(|pair| self.send_file(&pair.real))?;
        descriptors::release(&BTreeSet::new());

        // Notes come last, and are held until the terminal is as it was.
        let mut notes = Vec::new();
        let status = self.relay(job, &queue, &inheritance, &mut |note| notes.push(note));
        notes.into_iter().for_each(on_note);
        mem::forget(blocked);
        status
    }

    fn relay<N: DeserializeOwned>(
        &self,
        mut job: JobControl,
        queue: &SignalQueue,
        inheritance: &Inheritance,
        on_note: &mut impl FnMut(N),
    ) -> Result<Option<ExitStatus>, Error> {
        let (mut is_accepted, mut is_running) = (inheritance.has_terminal(), false);
        loop {
            let timeout = job.witness.as_mut().and_then(Witness::start_in_time);
            // Between the two, a signal waits for the command.
            let wakeup =
                (is_accepted == is_running).then(|| wakeup::sleep(&self.0, queue, [], timeout));
            match wakeup.transpose()? {
                Some(Wakeup::Signal) if is_running => job.on_signal(queue.next()?),
                Some(Wakeup::Signal) => act_on(queue.next()?.signal, inheritance),
                Some(Wakeup::Timeout) => {}
                _ => match self.next(on_note)? {
                    Next::Message(Message::Go) => is_accepted = true,
                    Next::Message(Message::Process(command)) => {
                        (job.command, is_running) = (command, true)
                    }
                    Next::Message(Message::Stopped(signal)) if is_running => job.on_stop(signal),
                    Next::Message(Message::Typed(signal)) => job.on_typed(signal),
                    Next::Message(_) => {}
                    Next::End(None) if !is_running => return Err(too_late()),
                    Next::End(status) => return Ok(status),
                },
            }
        }
    }
}

/// Lets a signal do what it would have, had we not blocked it.
fn act_on(signal: i32, inheritance: &Inheritance) {
    if !inheritance.ignored_signals.contains(&signal) {
        signals::send(getpid().as_raw_pid(), signal);
        signals::take_default_action(signal);
    }
}

fn pair(
    master: OwnedFd,
    stream: BorrowedFd<'_>,
    inheritance: &Inheritance,
) -> Result<TerminalPair, Error> {
    // The stream may be open for only one direction.
    let real = match Terminal::find().filter(|_| tcgetpgrp(stream).is_ok()) {
        Some(Terminal(ours)) => ours,
        None => stream.try_clone_to_owned().step("copy a descriptor")?,
    };
    let is_whole = inheritance.has_whole_terminal();
    let pair = TerminalPair { master: master.into(), real: real.into(), is_whole };
    pair.imitate().map(|()| pair).step("set up the command's terminal")
}
