//! The process that the caller started. It stays outside, and stands for the command.

use std::collections::BTreeSet;
use std::mem;
use std::os::fd::RawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use plan::Plan;
use rustix::process::{DumpableBehavior, Pid, getpgid, getpid, set_dumpable_behavior};

use super::terminal::Loan;
use super::{Channel, Event, Message, Streams, await_event};
use crate::dock::Dock;
use crate::error::Error;
use crate::signals::{self, Arrival, Blocked, Inbox};
use crate::storage::Storage;
use crate::{descriptors, process};

/// A command that has started. Dropping it ends the command and all that it started.
pub struct Running {
    init: Pid,
    command: Pid,
    channel: Channel,
    loan: Loan,
    streams: Option<Streams>,
    dock: Option<Dock>,
    /// Whether a Ctrl-Z is on its way to the command.
    suspending: bool,
    keep_fds: BTreeSet<RawFd>,
    _storage: Storage,
    signals: Option<Blocked>,
}

/// What the parent has prepared for a launch, and holds until its end.
pub(crate) struct Kept {
    pub(crate) loan: Loan,
    pub(crate) streams: Option<Streams>,
    pub(crate) dock: Option<Dock>,
    pub(crate) signals: Blocked,
    pub(crate) storage: Storage,
}

impl Running {
    pub(crate) fn new(plan: &Plan, init: Pid, channel: Channel, kept: Kept) -> Self {
        let Kept { loan, streams, dock, signals, storage } = kept;
        Self {
            init,
            command: init,
            channel,
            loan,
            streams,
            dock,
            suspending: false,
            keep_fds: plan.keep_fds.clone(),
            _storage: storage,
            signals: Some(signals),
        }
    }

    pub(crate) fn send(&self, message: &Message) -> Result<(), Error> {
        self.channel.send(message)
    }

    pub(crate) fn until_started(mut self) -> Result<Self, Error> {
        loop {
            // To give up now could call a command that is already running refused. Once we hang up
            // none can start, and the messages that are left tell whether one did.
            let received = self.channel.receive().or_else(|error| {
                rustix::net::shutdown(&self.channel, rustix::net::Shutdown::Both).ok();
                let left = self.channel.receive().ok().flatten();
                if left.is_some() || self.command != self.init { Ok(left) } else { Err(error) }
            });
            match received? {
                Some((Message::Ready, Some(pid))) => self.command = pid,
                // The sentinel may speak before init does.
                Some((Message::Typed(signal), _)) => self.on_typed(signal),
                Some((Message::Borrowed, _)) => self.loan.note_borrowed(),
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

    /// The source of the gateway's sockets, if the plan has a gateway.
    pub fn take_dock(&mut self) -> Option<Dock> {
        self.dock.take()
    }

    /// Stands for the command until it and all that it started have ended, and then calls
    /// `afterwards`. Signals stay blocked, so that a late one cannot cut that short.
    pub fn wait(mut self, afterwards: impl FnOnce()) -> ExitStatus {
        set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
        descriptors::release(&self.keep_fds);
        let status = self.relay().ok().flatten();
        if status.is_some() && self.streams.is_none() {
            // Meanwhile init exits, and the kernel takes the mounts down.
            self.loan.reclaim(self.command);
            afterwards();
            mem::forget(self.signals.take());
        } else {
            // A reader may never take the last of the output, and then a signal must still end us.
            drop(self);
            afterwards();
        }
        // If the thread to init breaks, the command dies with it.
        ExitStatus::from_raw(status.unwrap_or(SIGKILL))
    }

    fn relay(&mut self) -> Result<Option<i32>, Error> {
        let inbox = Inbox::new(None)?;
        self.streams.as_mut().map_or(Ok(()), Streams::start)?;
        loop {
            if let Event::Signal = await_event(&self.channel, &inbox, None, None)? {
                self.on_signal(inbox.next()?);
                continue;
            }
            match self.channel.receive()? {
                Some((Message::Exited(status), _)) => return Ok(Some(status)),
                Some((Message::Stopped(signal), _)) => self.on_stop(signal),
                Some((Message::Typed(signal), _)) => self.on_typed(signal),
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
            SIGTTIN | SIGTTOU if self.loan.is_out() && arrival.is_from_terminal() => {
                self.loan.take_back();
                signals::send(0, SIGCONT);
            }
            // Only our own channel, waking us.
            SIGCONT if arrival.code > 0 && !arrival.is_from_terminal() => {
                self.loan.lend(self.command)
            }
            SIGCONT => self.resume(),
            SIGWINCH if self.loan.is_by_keyboard() => self.resize(),
            signal => {
                self.resize();
                self.suspending |= signal == SIGTSTP;
                self.pass_on(signal);
            }
        }
    }

    /// The terminal signalled the command's group, and would have signalled ours with it.
    fn on_typed(&self, signal: i32) {
        signals::send(0, signal);
        // The command may have asked a terminal of ours for its size before we had changed that.
        if signal == SIGWINCH && self.streams.is_some() && !self.loan.is_by_keyboard() {
            self.resize();
            self.pass_on(signal);
        }
    }

    /// Stops as the command did, so that the caller's job control works.
    fn on_stop(&mut self, signal: i32) {
        let needs_terminal = signal == SIGTTIN || signal == SIGTTOU;
        self.loan.wanted |= needs_terminal;
        // To continue the command now would cancel the Ctrl-Z.
        let (signal, needs_terminal) = match mem::take(&mut self.suspending) {
            true if needs_terminal => (SIGTSTP, false),
            _ => (signal, needs_terminal),
        };
        if needs_terminal && self.loan.is_possible() {
            return self.resume();
        }
        // A shell takes a job as stopped only when all of it is, and the terminal told only the
        // command's group.
        let whole_job = signal != SIGSTOP && self.loan.is_out();
        let us = getpid().as_raw_pid();
        self.loan.take_back();
        self.channel.wake_on_message(true);
        if self.channel.has_message() {
            self.loan.lend(self.command);
        } else {
            signals::send(if whole_job { 0 } else { us }, signal);
            signals::suffer(signal);
            // The kernel does not stop a job that no shell could continue.
            if signal != SIGSTOP && !signals::is_pending(SIGCONT) {
                if needs_terminal && self.loan.has_terminal() {
                    self.pass_on(SIGHUP);
                }
                self.resume();
            }
        }
        self.channel.wake_on_message(false);
    }

    fn resume(&mut self) {
        self.resize();
        let group = getpgid(Some(self.command)) == Ok(self.command);
        let command = self.command.as_raw_pid();
        self.loan.lend(self.command);
        // Not by way of init: a Ctrl-Z that is typed between these two steps is cancelled.
        signals::send(if group { -command } else { command }, SIGCONT);
    }

    fn resize(&self) {
        self.streams.as_ref().inspect(|streams| streams.resize());
    }

    fn pass_on(&self, signal: i32) {
        self.send(&Message::Signal(signal)).ok();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Init takes this as our death, and ends the tree.
        rustix::net::shutdown(&self.channel, rustix::net::Shutdown::Both).ok();
        signals::send(self.init.as_raw_pid(), SIGCONT);
        process::wait(self.init).ok();
        if !self.loan.is_by_keyboard() {
            self.loan.reclaim(self.command);
        }
        self.signals = None;
        self.streams.iter_mut().for_each(Streams::finish);
        self.loan.end();
    }
}
