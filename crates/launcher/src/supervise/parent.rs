//! The process that the caller started. It stays outside, and stands for the command.

use std::collections::BTreeSet;
use std::mem;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use plan::Plan;
use policy::Redactor;
use rustix::process::{DumpableBehavior, Pid, getpgid, getpid, set_dumpable_behavior};
use storage::{Kept, Storage};

use super::alarm;
use super::copies::Copies;
use super::streams::Streams;
use super::terminal::TerminalOwnership;
use super::wakeup::{self, Wakeup};
use crate::channel::{Channel, Message};
use crate::error::Error;
use crate::processors::Processors;
use crate::signals::{self, Blocked, SignalInfo, SignalQueue};
use crate::sockets::SocketChannel;
use crate::{descriptors, process};

/// A command that has started. Dropping it ends the command and all that it started.
pub struct Running {
    init: Pid,
    command: Pid,
    channel: Arc<Channel>,
    terminal: TerminalOwnership,
    streams: Option<Streams>,
    /// The gateway's, if the plan has one, until they are taken.
    listeners: Option<Vec<OwnedFd>>,
    copies: Copies,
    /// Whether a Ctrl-Z is on its way to the command.
    suspending: bool,
    has_ended: bool,
    keep_fds: BTreeSet<RawFd>,
    signals: Option<Blocked>,
}

impl Running {
    pub(crate) fn new(
        init: Pid,
        channel: Channel,
        terminal: TerminalOwnership,
        streams: Option<Streams>,
        redactor: Redactor,
    ) -> Self {
        Self {
            init,
            command: init,
            channel: Arc::new(channel),
            terminal,
            streams,
            listeners: None,
            copies: Copies::new(redactor),
            suspending: false,
            has_ended: false,
            keep_fds: BTreeSet::new(),
            signals: None,
        }
    }

    pub(crate) fn take_on(&mut self, plan: &Plan, signals: Blocked) {
        self.listeners = plan.net.needs_gateway().then(Vec::new);
        self.keep_fds.clone_from(&plan.keep_fds);
        self.signals = Some(signals);
        self.copies.take_on(plan);
    }

    pub(crate) fn lends_terminal_at_once(&self) -> bool {
        self.terminal.starts_with_command()
    }

    pub(crate) fn channel(&self) -> &Channel {
        &self.channel
    }

    pub(crate) fn keep(&mut self, storage: Storage) {
        self.copies.storage = storage;
    }

    pub(crate) fn send(&self, message: &Message) -> Result<(), Error> {
        self.channel.send_if_alive(message)
    }

    pub(crate) fn until_started(mut self) -> Result<Self, Error> {
        loop {
            // To give up now could call a command that is already running refused. Once we hang up
            // none can start, and the messages that are left tell whether one did.
            let received = self.channel.receive().or_else(|error| {
                self.channel.hang_up();
                let left = self.channel.receive().ok().flatten();
                if left.is_some() || self.command != self.init { Ok(left) } else { Err(error) }
            });
            match received? {
                Some((Message::Ready, Some(pid))) => self.command = pid,
                Some((Message::Socket(socket), _)) => {
                    self.listeners.get_or_insert_default().push(socket)
                }
                // The sentinel may speak before init does.
                Some((Message::Typed(signal), _)) => self.on_typed(signal),
                Some((Message::TookTerminal, _)) => self.terminal.note_taken(),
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
    pub fn take_sockets(&mut self) -> Option<SocketChannel> {
        let listeners = self.listeners.take()?.into();
        Some(SocketChannel { channel: Arc::clone(&self.channel), listeners })
    }

    /// Stands for the command until it and all that it started have ended, and then calls
    /// `afterwards` with what stays in the shadows. Signals stay blocked, so that a late one cannot
    /// cut that short. An error says why the command had to be killed.
    pub fn finish(mut self, afterwards: impl FnOnce(Vec<Kept>)) -> Result<ExitStatus, Error> {
        set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
        descriptors::release(&self.keep_fds);
        let status = self.relay();
        if status.is_ok() && self.streams.is_none() {
            // Meanwhile init exits, and the kernel takes the mounts down.
            Processors::ours().run_beside(self.init);
            self.terminal.reclaim(self.command);
            afterwards(self.copies.settle());
            mem::forget(self.signals.take());
        } else {
            // A reader may never take the last of the output, and then a signal must still end us.
            self.end_tree();
            let kept = self.copies.settle();
            drop(self);
            afterwards(kept);
        }
        status.map(ExitStatus::from_raw)
    }

    fn relay(&mut self) -> Result<i32, Error> {
        let queue = SignalQueue::new(None)?;
        self.streams.as_mut().map_or(Ok(()), Streams::start)?;
        loop {
            match wakeup::sleep(&self.channel, &queue, self.copies.keep_fresh())? {
                Wakeup::Message => {}
                Wakeup::Timeout => continue,
                Wakeup::Signal => {
                    self.on_signal(queue.next()?);
                    continue;
                }
            }
            match self.channel.receive()? {
                Some((Message::Exited(status), _)) => return Ok(status),
                Some((Message::Failed(error), _)) => return Err(error),
                Some((Message::WantCopy(index), _)) => {
                    let copy = self.copies.make(index);
                    self.send(&Message::Copy(copy))?;
                }
                Some((Message::Stopped(signal), _)) => self.on_stop(signal),
                Some((Message::Typed(signal), _)) => self.on_typed(signal),
                Some(_) => {}
                None => {
                    return Err(Error::setup(
                        "the sandbox's init process was killed, or ran out of memory",
                    ));
                }
            }
        }
    }

    fn on_signal(&mut self, info: SignalInfo) {
        match info.signal {
            _ if info.is_our_own() => {}
            SIGCHLD if info.code > 0 => {}
            alarm::SIGNAL if info.code > 0 => self.copies.alarm.ring_soon(),
            // A neighbour in the pipeline needs the terminal back.
            SIGTTIN | SIGTTOU if self.terminal.is_lent() && info.is_from_terminal() => {
                self.terminal.take_back();
                signals::send(0, SIGCONT);
            }
            // Only our own channel, waking us.
            SIGCONT if info.code > 0 && !info.is_from_terminal() => {
                self.terminal.lend(self.command)
            }
            SIGCONT => self.resume(),
            SIGWINCH if self.terminal.is_by_keyboard() => self.resize(),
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
        if signal == SIGWINCH && self.streams.is_some() && !self.terminal.is_by_keyboard() {
            self.resize();
            self.pass_on(signal);
        }
    }

    /// Stops as the command did, so that the caller's job control works.
    fn on_stop(&mut self, signal: i32) {
        let needs_terminal = signal == SIGTTIN || signal == SIGTTOU;
        self.terminal.wanted |= needs_terminal;
        // To continue the command now would cancel the Ctrl-Z.
        let (signal, needs_terminal) = match mem::take(&mut self.suspending) {
            true if needs_terminal => (SIGTSTP, false),
            _ => (signal, needs_terminal),
        };
        if needs_terminal && self.terminal.can_lend() {
            return self.resume();
        }
        // A shell takes a job as stopped only when all of it is, and the terminal told only the
        // command's group.
        let whole_job = signal != SIGSTOP && self.terminal.is_lent();
        let us = getpid().as_raw_pid();
        self.terminal.take_back();
        self.channel.wake_on_message(true);
        if self.channel.has_message() {
            self.terminal.lend(self.command);
        } else {
            signals::send(if whole_job { 0 } else { us }, signal);
            signals::take_default_action(signal);
            // The kernel does not stop a job that no shell could continue.
            if signal != SIGSTOP && !signals::is_pending(SIGCONT) {
                if needs_terminal && self.terminal.has_terminal() {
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
        self.terminal.lend(self.command);
        // Not by way of init: a Ctrl-Z that is typed between these two steps is cancelled.
        signals::send(if group { -command } else { command }, SIGCONT);
    }

    fn end_tree(&mut self) {
        if !mem::replace(&mut self.has_ended, true) {
            // Init takes this as our death, and ends the tree.
            self.channel.hang_up();
            signals::send(self.init.as_raw_pid(), SIGCONT);
            process::wait(self.init).ok();
        }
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
        self.end_tree();
        if !self.terminal.is_by_keyboard() {
            self.terminal.reclaim(self.command);
        }
        self.signals = None;
        self.streams.iter_mut().for_each(Streams::finish);
        self.terminal.end();
    }
}
