//! The process that the caller started. It stays outside, and stands for the command.

use std::collections::BTreeSet;
use std::mem;
use std::os::fd::RawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
use plan::Plan;
use rustix::process::{DumpableBehavior, Pid, getpgrp, getpid, set_dumpable_behavior};

use super::{Channel, Message, Terminal, await_either};
use crate::error::Error;
use crate::signals::{self, Arrival, Blocked, Inbox};
use crate::storage::Storage;
use crate::{descriptors, process};

/// A command that has started. Dropping it ends the command and all that it started.
pub struct Running {
    init: Pid,
    command: Pid,
    channel: Channel,
    terminal: Option<Terminal>,
    /// Whether the command should have the terminal whenever our job is in the foreground.
    wants_terminal: bool,
    has_terminal: bool,
    /// Whether a Ctrl-Z is on its way to the command.
    suspending: bool,
    kept: BTreeSet<RawFd>,
    _storage: Storage,
    signals: Option<Blocked>,
}

impl Running {
    pub(crate) fn new(
        plan: &Plan,
        init: Pid,
        channel: Channel,
        terminal: Option<Terminal>,
        signals: Blocked,
        storage: Storage,
    ) -> Self {
        let lent = terminal.as_ref().is_some_and(|terminal| terminal.lend_at_start);
        Self {
            init,
            command: init,
            channel,
            terminal,
            wants_terminal: lent,
            has_terminal: lent,
            suspending: false,
            kept: plan.keep_fds.clone(),
            _storage: storage,
            signals: Some(signals),
        }
    }

    pub(crate) fn send(&self, message: &Message) -> Result<(), Error> {
        self.channel.send(message)
    }

    pub(crate) fn until_started(mut self) -> Result<Self, Error> {
        loop {
            match self.channel.receive()? {
                Some((Message::Ready, Some(pid))) => self.command = pid,
                Some((Message::Failed(error), _)) => return Err(error),
                // Once it was ready it may have run, even if init did not live to say so.
                _ if self.command != self.init => return Ok(self),
                _ => return Err(Error::setup("the sandbox was killed while it was being built")),
            }
        }
    }

    /// The command's process id, as the caller sees it.
    pub fn pid(&self) -> u32 {
        self.command.as_raw_pid().cast_unsigned()
    }

    /// Stands for the command until it and all that it started have ended. Signals stay blocked
    /// afterwards, so that a late one cannot cut short what the caller still has to report.
    pub fn wait(mut self) -> ExitStatus {
        set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
        descriptors::release(&self.kept);
        mem::forget(self.signals.take());
        // If the thread to init breaks, the command dies with it.
        ExitStatus::from_raw(self.relay().ok().flatten().unwrap_or(SIGKILL))
    }

    fn relay(&mut self) -> Result<Option<i32>, Error> {
        let inbox = Inbox::new(None)?;
        loop {
            if !await_either(&self.channel, &inbox)? {
                self.on_signal(inbox.next()?);
                continue;
            }
            match self.channel.receive()? {
                Some((Message::Exited(status), _)) => return Ok(Some(status)),
                Some((Message::Stopped(signal), _)) => self.on_stop(signal),
                Some((Message::Typed(signal), _)) => signals::send(0, signal),
                Some(_) => {}
                None => return Ok(None),
            }
        }
    }

    fn on_signal(&mut self, arrival: Arrival) {
        match arrival.signal {
            _ if arrival.is_our_own() => {}
            SIGCHLD if arrival.code > 0 => {}
            // A neighbour in the pipeline needs the terminal back.
            SIGTTIN | SIGTTOU if self.has_terminal && arrival.is_from_terminal() => {
                self.take_terminal();
                signals::send(0, SIGCONT);
            }
            // Only our own channel, waking us.
            SIGCONT if arrival.code > 0 && !arrival.is_from_terminal() => self.lend_terminal(),
            SIGCONT => self.resume(),
            signal => {
                self.suspending |= signal == SIGTSTP;
                self.pass_on(signal);
            }
        }
    }

    /// Stops as the command did, so that the caller's job control works.
    fn on_stop(&mut self, signal: i32) {
        let needs_terminal = signal == SIGTTIN || signal == SIGTTOU;
        self.wants_terminal |= needs_terminal;
        // To continue the command now would cancel the Ctrl-Z.
        let (signal, needs_terminal) = match mem::take(&mut self.suspending) {
            true if needs_terminal => (SIGTSTP, false),
            _ => (signal, needs_terminal),
        };
        if needs_terminal && self.terminal.as_ref().is_some_and(Terminal::is_ours) {
            return self.resume();
        }
        // A shell takes a job as stopped only when all of it is, and the terminal told only the
        // command's group.
        let whole_job = signal != SIGSTOP && self.has_terminal;
        let us = getpid().as_raw_pid();
        self.take_terminal();
        self.channel.wake_on_message(true);
        if self.channel.has_message() {
            self.lend_terminal();
        } else {
            signals::send(if whole_job { 0 } else { us }, signal);
            signals::suffer(signal);
            // The kernel does not stop a job that no shell could continue.
            if signal != SIGSTOP && !signals::is_pending(SIGCONT) {
                if needs_terminal && self.terminal.is_some() {
                    self.pass_on(SIGHUP);
                }
                self.resume();
            }
        }
        self.channel.wake_on_message(false);
    }

    fn resume(&mut self) {
        self.lend_terminal();
        self.pass_on(SIGCONT);
    }

    fn pass_on(&self, signal: i32) {
        self.send(&Message::Signal(signal)).ok();
    }

    fn lend_terminal(&mut self) {
        if let Some(terminal) =
            self.terminal.as_ref().filter(|own| self.wants_terminal && own.is_ours())
        {
            terminal.give_to(self.command);
            self.has_terminal = true;
        }
    }

    fn take_terminal(&mut self) {
        if let (Some(terminal), true) = (&self.terminal, mem::take(&mut self.has_terminal)) {
            terminal.give_to(getpgrp());
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Init takes this as our death, and ends the tree.
        rustix::net::shutdown(&self.channel, rustix::net::Shutdown::Both).ok();
        signals::send(self.init.as_raw_pid(), SIGCONT);
        process::wait(self.init).ok();
        self.take_terminal();
    }
}
