//! How the process that the caller started stands for the command: it passes signals on, lends the
//! terminal, and stops when the command does.

use std::mem;
use std::sync::Arc;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use rustix::process::{Pid, getpid};

use super::streams::TerminalPair;
use super::terminal::TerminalOwnership;
use super::witness::Witness;
use crate::channel::{Channel, Message};
use crate::signals::{self, SignalInfo};

pub(crate) struct JobControl {
    pub(crate) command: Pid,
    pub(crate) channel: Arc<Channel>,
    pub(crate) terminal: TerminalOwnership,
    /// The command's own terminals, if it has any.
    pub(crate) terminals: Vec<TerminalPair>,
    /// Init needs none: it is in our process group itself.
    pub(crate) witness: Option<Witness>,
    /// Whether a Ctrl-Z is on its way to the command.
    suspending: bool,
}

impl JobControl {
    pub(crate) fn new(command: Pid, channel: Arc<Channel>, terminal: TerminalOwnership) -> Self {
        Self { command, channel, terminal, terminals: Vec::new(), witness: None, suspending: false }
    }

    pub(crate) fn on_signal(&mut self, info: SignalInfo) {
        match info.signal {
            _ if info.is_our_own() => {}
            SIGCHLD if info.code > 0 => {}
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
            SIGWINCH if self.terminal.is_by_keyboard() && self.terminal.wanted => self.resize(),
            signal => {
                self.resize();
                self.suspending |= signal == SIGTSTP;
                self.pass_on(signal);
            }
        }
    }

    /// The terminal signalled the command's group, and would have signalled ours with it.
    pub(crate) fn on_typed(&mut self, signal: i32) {
        signals::send(0, signal);
        // The command may have asked a terminal of ours for its size before we had changed that.
        if signal == SIGWINCH && !self.terminals.is_empty() && !self.terminal.is_by_keyboard() {
            self.resize();
            self.pass_on(signal);
        }
    }

    /// Stops as the command did, so that the caller's job control works.
    pub(crate) fn on_stop(&mut self, signal: i32) {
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
        self.terminal.lend(self.command);
        // Not by way of init: a Ctrl-Z that is typed between these two steps is cancelled.
        signals::send_to_command(self.command, SIGCONT, true);
    }

    fn resize(&self) {
        self.terminals.iter().for_each(TerminalPair::resize);
    }

    fn pass_on(&mut self, signal: i32) {
        let to_group = self.witness.as_mut().is_some_and(|witness| witness.has_got(signal));
        let message = if to_group { Message::GroupSignal(signal) } else { Message::Signal(signal) };
        // Where the kernel has no room for a message, the command itself must still hear of it.
        if self.channel.send_if_alive(&message).is_err() {
            signals::send(self.command.as_raw_pid(), signal);
        }
    }
}
