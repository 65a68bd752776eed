//! The command's own parent: it reaps, passes signals on, and ends the tree.

use std::convert::Infallible;
use std::os::fd::{AsFd, AsRawFd};
use std::{fs, io};

use plan::{Layers, View};
use rustix::process::{Pid, Signal, WaitOptions, getpid, setpgid, wait};
use rustix::process::{set_child_subreaper, set_parent_process_death_signal};

use super::sentinel::Sentinel;
use super::wakeup::{self, Wakeup};
use crate::blueprint::Command;
use crate::channel::{Channel, Message};
use crate::error::{Error, Step};
use crate::root::{Covers, change_signal};
use crate::signals::{self, SignalQueue};
use crate::{descriptors, privileges, process, sockets};

pub(crate) struct Init<'a> {
    layers: Layers,
    channel: &'a Channel,
    command: Pid,
    /// To the command's process, until its exec.
    gate: Channel,
    sentinel: Option<Sentinel>,
    children: SignalQueue,
}

impl<'a> Init<'a> {
    /// Makes the command's process, which gets ready while init builds the sandbox. On the channel
    /// that `command` is given come a [`Command`], and then `Go`.
    pub(crate) fn start(
        layers: Layers,
        channel: &'a Channel,
        has_terminal: bool,
        command: impl FnOnce(&Channel) -> Result<Infallible, Error>,
    ) -> Result<Self, Error> {
        if !layers.pid_namespace {
            set_child_subreaper(Some(getpid())).step("adopt orphans")?;
        }
        let children = SignalQueue::new(Some(&[libc::SIGCHLD, libc::SIGIO, change_signal()]))?;
        let (gate, commands_end) = Channel::pair()?;
        let command = process::fork_again(0, || {
            let launch = || {
                nix::unistd::close(gate.as_raw_fd())
                    .map_err(io::Error::from)
                    .step("close a socket")?;
                set_parent_process_death_signal(Some(Signal::KILL))
                    .step("tie the command to init")?;
                command(&commands_end)
            };
            let Err(error) = launch();
            commands_end.send(&Message::Failed(error)).ok();
        })?;
        drop(commands_end);
        let mut init = Self { layers, channel, command, gate, sentinel: None, children };
        // In a group of its own, `kill 0` reaches nothing outside.
        setpgid(Some(command), Some(command)).step("make a process group")?;
        let needs_sentinel = has_terminal || !layers.pid_namespace;
        init.sentinel = needs_sentinel.then(|| Sentinel::start(channel, command)).transpose()?;
        Ok(init)
    }

    /// If its process has failed already, `release` says why.
    pub(crate) fn instruct(&self, command: &Command) -> Result<(), Error> {
        self.gate.send_value(command)
    }

    /// Lets the command start, and returns when it has made its exec.
    pub(crate) fn release(&self) -> Result<(), Error> {
        self.gate.send_if_alive(&Message::Go)?;
        match self.gate.receive()? {
            Some((Message::Failed(error), _)) => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) fn serve(self, view: &View) -> ! {
        let settled = self.channel.send(&Message::Started).and_then(|()| self.settle(view));
        let status = settled.and_then(|covers| self.relay(covers));
        self.sentinel.as_ref().inspect(|sentinel| sentinel.finish());
        self.kill_descendants();
        if let Some(status) = status.transpose() {
            self.channel.send(&status.map_or_else(Message::Failed, Message::Exited)).ok();
        }
        process::exit(0)
    }

    /// Gives up all that init no longer needs.
    fn settle<'v>(&self, view: &'v View) -> Result<Covers<'v>, Error> {
        let ours = [self.channel.as_fd(), self.children.as_fd()];
        descriptors::close_all_but(ours.map(|fd| fd.as_raw_fd()))?;
        // To cover a file again takes the right to mount. The command cannot reach into init.
        let mut covers = Covers::watch(view, self.layers);
        if covers.is_empty() {
            privileges::drop_all()?
        } else {
            covers.restore()?
        }
        Ok(covers)
    }

    /// Returns the command's wait status, or `None` if the parent is gone. After an error the
    /// command is killed: rather none than one that can read what was to be withheld.
    fn relay(&self, mut covers: Covers<'_>) -> Result<Option<i32>, Error> {
        let mut is_stopped = false;
        loop {
            // The parent stops when the command does, and a message would wake it.
            if !is_stopped && let Some(index) = covers.next_request() {
                self.channel.send(&Message::WantCopy(index as i32))?;
            }
            let timeout = covers.poll_timeout();
            // Where there is a timeout, other events could keep it from ever coming.
            let mut may_be_bare = timeout.is_some();
            match wakeup::sleep(self.channel, &self.children, timeout)? {
                Wakeup::Message => match self.channel.receive()? {
                    Some((Message::Signal(signal), _)) => {
                        self.pass_on(signal);
                        // That may have taken a folder's signal for the caller's.
                        may_be_bare |= [libc::SIGIO, change_signal()].contains(&signal);
                    }
                    Some((Message::OpenSocket { is_ipv6, reply }, _)) => {
                        sockets::open(is_ipv6, &reply)
                    }
                    Some((Message::Copy(copy), _)) => covers.show_copy(copy),
                    Some(_) => {}
                    None => return Ok(None),
                },
                Wakeup::Signal => match self.children.next()? {
                    info if info.signal == change_signal() => covers.restore_at(info.descriptor)?,
                    info => may_be_bare |= info.signal == libc::SIGIO,
                },
                Wakeup::Timeout => {}
            }
            if may_be_bare {
                covers.restore()?;
            }
            let changes = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
            // The command is a child until it is reaped here, and its SIGCHLD will not come again.
            while let Some((pid, status)) = wait(changes).step("wait for the command")? {
                let message = match status.stopping_signal() {
                    _ if pid != self.command => continue,
                    Some(signal) => Message::Stopped(signal),
                    None if status.continued() => Message::Continued,
                    None => return Ok(Some(status.as_raw())),
                };
                is_stopped = status.stopped();
                self.channel.send(&message)?;
            }
        }
    }

    /// Init stays in the parent's process group with every signal blocked. So if it has a copy
    /// pending, the sender meant the whole group, and the command's whole group gets it.
    fn pass_on(&self, signal: i32) {
        let command = self.command.as_raw_pid();
        let to_group = signals::take(signal);
        let in_group = rustix::process::getpgid(Some(self.command)) == Ok(self.command);
        signals::send(if to_group && in_group { -command } else { command }, signal);
    }

    /// The parent looks at the workspace as soon as it hears of the exit, so nothing may be left.
    fn kill_descendants(&self) {
        let kill = |target: i32| signals::try_send(target, libc::SIGKILL);
        let reap = || wait(WaitOptions::empty()).is_ok();
        if self.layers.pid_namespace && getpid().is_init() {
            if kill(-1) {
                while reap() {}
            }
            return;
        }
        // Orphans become our children, so kill those until there are none.
        kill(-self.command.as_raw_pid());
        while let Ok(children) = fs::read_to_string("/proc/thread-self/children") {
            let killed = children.split_whitespace().flat_map(str::parse).filter(|pid| kill(*pid));
            if killed.count() == 0 || !reap() {
                return;
            }
        }
    }
}

/// A start that fails leaves no orphan for the caller to reap.
impl Drop for Init<'_> {
    fn drop(&mut self) {
        self.kill_descendants();
    }
}
