//! The command's own parent: it reaps, passes signals on, and ends the tree.

use std::convert::Infallible;
use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::time::Instant;

use plan::Layers;
use policy::Limit;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, setpgid, wait};
use rustix::process::{set_child_subreaper, set_parent_process_death_signal};

use super::sentinel::Sentinel;
use super::wakeup::{self, Wakeup};
use crate::channel::{Channel, Message};
use crate::error::{Error, Step};
use crate::limits::{self, GRACE, Watch};
use crate::named::{self, spawner::Spawner, widen};
use crate::process::Usage;
use crate::root::{Covers, change_signal};
use crate::signals::{self, SignalQueue};
use crate::{descriptors, privileges, process, sockets};

pub(crate) struct Init<'a> {
    layers: Layers,
    channel: &'a Channel,
    /// `None` in a sandbox that has only later commands.
    command: Option<Pid>,
    is_stopped: bool,
    /// Once everything has been asked to end.
    kill_at: Option<Instant>,
    /// To the command's process, until its exec.
    gate: Channel,
    sentinel: Option<Sentinel>,
    spawner: Option<Spawner<'a>>,
    children: SignalQueue,
}

impl<'a> Init<'a> {
    /// Makes the command's process, which gets ready while init builds the sandbox. `Go` comes on
    /// the channel that `command` is given.
    pub(crate) fn start(
        layers: Layers,
        channel: &'a Channel,
        has_sentinel: bool,
        command: impl FnOnce(&Channel) -> Result<Infallible, Error>,
    ) -> Result<Self, Error> {
        if !layers.pid_namespace {
            set_child_subreaper(Some(getpid())).step("adopt orphans")?;
        }
        let children = SignalQueue::new(Some(&[libc::SIGCHLD, libc::SIGIO, change_signal()]))?;
        let (gate, commands_end) = Channel::pair()?;
        let command = process::fork_again(0, || {
            let launch = || {
                descriptors::close(&gate)?;
                set_parent_process_death_signal(Some(Signal::KILL))
                    .step("tie the command to init")?;
                command(&commands_end)
            };
            let Err(error) = launch();
            commands_end.send(&Message::Failed(error)).ok();
        })?;
        drop(commands_end);
        let mut init = Self {
            layers,
            channel,
            command: Some(command),
            is_stopped: false,
            kill_at: None,
            gate,
            sentinel: None,
            spawner: None,
            children,
        };
        // In a group of its own, `kill 0` reaches nothing outside.
        setpgid(Some(command), Some(command)).step("make a process group")?;
        init.sentinel =
            has_sentinel.then(|| Sentinel::start(channel, command, true)).transpose()?;
        Ok(init)
    }

    /// Lets the command start, and returns when it has made its exec. If its process has started a
    /// spawner, returns that.
    pub(crate) fn release(&mut self, has_command: bool) -> Result<Option<Pid>, Error> {
        self.gate.send_if_alive(&Message::Go)?;
        let mut spawner = None;
        loop {
            match self.gate.receive()? {
                Some((Message::Failed(error), _)) => return Err(error),
                Some((Message::Process(pid), _)) => spawner = Some(pid),
                _ => break,
            }
        }
        self.command = self.command.filter(|_| has_command);
        Ok(spawner)
    }

    /// With `outlasts`, it exits only when the parent hangs up: systemd removes an empty cgroup,
    /// and the parent has yet to read ours.
    pub(crate) fn serve(
        mut self,
        mut covers: Covers<'_>,
        inner_socket: Option<OwnedFd>,
        watch: Watch,
        spawner: Option<Spawner<'a>>,
        outlasts: bool,
    ) -> ! {
        self.spawner = spawner;
        // Before `Started`, the parent would take a failure to mean that the command never ran.
        let mut news = inner_socket.map(Message::InnerSocket).into_iter().chain([Message::Started]);
        let status = match news.try_for_each(|own| self.channel.send(&own)) {
            Ok(()) => self.settle(&mut covers).and_then(|()| self.relay(covers, watch)),
            Err(_) => Ok(None),
        };
        self.sentinel.as_ref().inspect(|sentinel| sentinel.finish());
        self.kill_descendants();
        if let Some(status) = status.transpose() {
            let exited = |status| Message::Exited(status, Usage::of_children());
            let is_told = self.channel.send(&status.map_or_else(Message::Failed, exited)).is_ok();
            while is_told && outlasts && matches!(self.channel.receive(), Ok(Some(_))) {}
        }
        process::exit(0)
    }

    /// Gives up all that init no longer needs.
    fn settle(&self, covers: &mut Covers<'_>) -> Result<(), Error> {
        let ours = [self.channel.as_fd(), self.children.as_fd()].map(|fd| fd.as_raw_fd());
        descriptors::close_all_but(
            ours.into_iter().chain(self.spawner.iter().flat_map(Spawner::descriptors)),
        )?;
        // To cover a file again, or to add one, takes the right to mount. The command cannot reach
        // into init.
        if covers.is_empty() && !(self.layers.namespaces && self.spawner.is_some()) {
            privileges::drop_all()
        } else {
            covers.restore()
        }
    }

    /// Returns the command's wait status, or `None` if the parent is gone. After an error the
    /// command is killed: rather none than one that can read what was to be withheld.
    fn relay(&mut self, mut covers: Covers<'_>, mut watch: Watch) -> Result<Option<i32>, Error> {
        let mut exited = None;
        loop {
            // The parent stops when the command does, and a message would wake it.
            if !self.is_stopped
                && let Some(index) = covers.next_request()
            {
                self.channel.send(&Message::WantCopy(index as i32))?;
            }
            // Where there is a timeout, other events could keep it from ever coming.
            let mut may_be_bare = covers.poll_timeout().is_some();
            let due = [watch.due(), self.kill_at].into_iter().flatten();
            let timeouts = due.map(|due| due.saturating_duration_since(Instant::now()));
            let timeout = timeouts.chain(covers.poll_timeout()).min();
            match wakeup::sleep(self.channel, &self.children, [], timeout)? {
                Wakeup::Message => match self.channel.receive()? {
                    Some((Message::Signal(signal), _)) => {
                        self.pass_on(signal);
                        // That may have taken a folder's signal for the caller's.
                        may_be_bare |= [libc::SIGIO, change_signal()].contains(&signal);
                    }
                    Some((Message::End, _)) => self.end(),
                    Some((Message::OpenSocket { is_ipv6, reply }, _)) => {
                        sockets::open(is_ipv6, &reply)
                    }
                    Some((Message::OpenTerminal(reply), _)) => named::open_terminal(&reply),
                    Some((Message::OpenNamespace(reply), _)) => widen::open_namespace(&reply),
                    Some((Message::Graft(reply), _)) => {
                        widen::graft(self.channel, &reply, &mut covers)?
                    }
                    Some((Message::Copy(copy), _)) => covers.show_copy(copy),
                    Some(_) => {}
                    None => return Ok(None),
                },
                Wakeup::Signal => match self.children.next()? {
                    info if info.signal == change_signal() => covers.restore_at(info.descriptor)?,
                    info => may_be_bare |= info.signal == libc::SIGIO,
                },
                Wakeup::Other | Wakeup::Timeout => {}
            }
            if may_be_bare {
                covers.restore()?;
            }
            if let Some(status) = self.reap()? {
                (exited, self.command) =
                    (exited.or(Some(status)), self.command.filter(|_| self.kill_at.is_none()));
            }
            // Once all have been asked to end, the others have their time too.
            if exited.is_some() && (self.kill_at.is_none() || self.is_alone()) {
                return Ok(exited);
            }
            for limit in watch.check() {
                self.channel.send(&Message::Reached(limit))?;
                if limit == Limit::Timeout {
                    self.end();
                }
            }
            if self.kill_at.is_some_and(|due| due <= Instant::now()) {
                return Ok(exited.or(Some(self.command.map_or(0, |_| libc::SIGKILL))));
            }
        }
    }

    /// Returns the wait status to end with, once there is one.
    fn reap(&mut self) -> Result<Option<i32>, Error> {
        loop {
            let changes = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
            // The command is a child until it is reaped here, and its SIGCHLD will not come again.
            let (pid, status) = match wait(changes) {
                Ok(Some(change)) => change,
                Ok(None) => return Ok(None),
                Err(Errno::CHILD) if self.command.is_none() => return Ok(Some(0)),
                Err(cause) => return Err(cause).step("wait for the command"),
            };
            if Some(pid) != self.command {
                self.spawner
                    .iter_mut()
                    .try_for_each(|spawner| spawner.keep_running(pid, status))?;
                continue;
            }
            self.is_stopped = status.stopped();
            self.channel.send(&match status.stopping_signal() {
                Some(signal) => Message::Stopped(signal),
                None if status.continued() => Message::Continued,
                None => return Ok(Some(status.as_raw())),
            })?;
        }
    }

    /// Init stays in the parent's process group with every signal blocked. So if it has a copy
    /// pending, the sender meant the whole group, and the command's whole group gets it.
    fn pass_on(&mut self, signal: i32) {
        match self.command {
            Some(command) => signals::send_to_command(command, signal, signals::take(signal)),
            None if [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal) => self.end(),
            None => {}
        }
    }

    /// Asks every process to end. Those of stockade's own have the signal blocked.
    fn end(&mut self) {
        if self.kill_at.is_some() {
            return;
        }
        self.kill_at = Some(Instant::now() + GRACE);
        self.spawner.take().into_iter().for_each(Spawner::close);
        let all = match self.is_pid_1() {
            true => vec![-1],
            false => limits::descendants().iter().map(|own| own.pid.as_raw_pid()).collect(),
        };
        for signal in [libc::SIGTERM, libc::SIGCONT] {
            all.iter().for_each(|target| signals::send(*target, signal));
        }
    }

    /// Whether no process is running but the sentinel.
    fn is_alone(&self) -> bool {
        while matches!(wait(WaitOptions::NOHANG), Ok(Some(_))) {}
        let sentinel = self.sentinel.as_ref().map(Sentinel::pid);
        limits::descendants().iter().all(|own| Some(own.pid) == sentinel)
    }

    fn is_pid_1(&self) -> bool {
        self.layers.pid_namespace && getpid().is_init()
    }

    /// The parent looks at the workspace as soon as it hears of the exit, so nothing may be left.
    fn kill_descendants(&self) {
        let kill = |target: i32| signals::try_send(target, libc::SIGKILL);
        let reap = || wait(WaitOptions::empty()).is_ok();
        if self.is_pid_1() {
            if kill(-1) {
                while reap() {}
            }
            return;
        }
        // Orphans become our children, so kill those until there are none.
        self.command.inspect(|command| _ = kill(-command.as_raw_pid()));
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
