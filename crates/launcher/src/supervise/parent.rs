//! The process that the caller started. It stays outside, and stands for the command.

use std::collections::BTreeSet;
use std::mem;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use libc::SIGCONT;
use plan::Plan;
use policy::{Limit, Redactor};
use rustix::event::{PollFd, PollFlags};
use rustix::process::{DumpableBehavior, Pid, set_dumpable_behavior};
use storage::{Kept, Storage};

use super::alarm;
use super::copies::Copies;
use super::job_control::JobControl;
use super::streams::Streams;
use super::terminal::TerminalOwnership;
use super::wakeup::{self, Wakeup};
use crate::channel::{Channel, Message};
use crate::error::Error;
use crate::limits::Cgroup;
use crate::named::{Entrance, Widener};
use crate::process::Usage;
use crate::processors::Processors;
use crate::signals::{self, Blocked, SignalQueue};
use crate::sockets::SocketChannel;
use crate::{descriptors, process};

/// A command that has started. Dropping it ends the command and all that it started.
pub struct Running {
    init: Pid,
    job: JobControl,
    /// To the spawner, if there is one, until it is taken.
    jobs: Option<Channel>,
    streams: Option<Streams>,
    /// The gateway's, if the plan has one, until they are taken.
    listeners: Option<Vec<OwnedFd>>,
    /// Until it is taken.
    inner_socket: Option<OwnedFd>,
    copies: Copies,
    pub(crate) cgroup: Cgroup,
    on_limit: Box<dyn Fn(Limit) + Send + Sync>,
    usage: Usage,
    /// Whether clients must be able to look at our descriptors.
    stays_dumpable: bool,
    has_ended: bool,
    keep_fds: BTreeSet<RawFd>,
    signals: Option<Blocked>,
}

impl Running {
    pub(crate) fn new(
        init: Pid,
        channel: Channel,
        jobs: Option<Channel>,
        terminal: TerminalOwnership,
        streams: Option<Streams>,
        redactor: Redactor,
    ) -> Self {
        let mut job = JobControl::new(init, Arc::new(channel), terminal);
        job.terminals = streams.iter().flat_map(Streams::terminals).collect();
        Self {
            init,
            job,
            jobs,
            streams,
            listeners: None,
            inner_socket: None,
            copies: Copies::new(redactor),
            cgroup: Cgroup::default(),
            on_limit: Box::new(drop),
            usage: Usage::default(),
            stays_dumpable: false,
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

    /// For a long `step` before the command starts: a signal ends this process, and so the launch.
    pub(crate) fn interruptibly(
        &mut self,
        step: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.signals = None;
        step()?;
        Blocked::all().map(|blocked| self.signals = Some(blocked))
    }

    pub(crate) fn lends_terminal_at_once(&self) -> bool {
        self.job.terminal.starts_with_command()
    }

    pub(crate) fn channel(&self) -> &Channel {
        &self.job.channel
    }

    pub(crate) fn keep(&mut self, storage: Storage) {
        self.copies.storages.push(storage);
    }

    pub(crate) fn send(&self, message: &Message) -> Result<(), Error> {
        self.job.channel.send_if_alive(message)
    }

    pub(crate) fn until_started(mut self, has_command: bool) -> Result<Self, Error> {
        loop {
            // To give up now could call a command that is already running refused. Once we hang up
            // none can start, and the messages that are left tell whether one did.
            let received = self.job.channel.receive().or_else(|error| {
                self.job.channel.hang_up();
                let left = self.job.channel.receive().ok().flatten();
                if left.is_some() || self.job.command != self.init { Ok(left) } else { Err(error) }
            });
            match received? {
                Some((Message::Ready, Some(pid))) => self.job.command = pid,
                Some((Message::Descriptor(socket), _)) => {
                    self.listeners.get_or_insert_default().push(socket)
                }
                Some((Message::InnerSocket(socket), _)) => self.inner_socket = Some(socket),
                // The sentinel may speak before init does.
                Some((Message::Typed(signal), _)) => self.job.on_typed(signal),
                Some((Message::TookTerminal, _)) => self.job.terminal.note_taken(),
                Some((Message::Failed(error), _)) => return Err(error),
                // Once it was ready it may have run, even if init did not live to say so.
                _ if self.job.command != self.init && has_command => return Ok(self),
                Some((Message::Started, _)) if !has_command => {
                    self.job.command = self.init;
                    return Ok(self);
                }
                _ => return Err(Error::setup("the sandbox was killed while it was being built")),
            }
        }
    }

    /// The command's process id, as the caller sees it.
    pub fn pid(&self) -> u32 {
        self.job.command.as_raw_pid().cast_unsigned()
    }

    /// The source of the gateway's sockets, if the plan has a gateway.
    pub fn take_sockets(&mut self) -> Option<SocketChannel> {
        let listeners = self.listeners.take()?.into();
        Some(SocketChannel { channel: Arc::clone(&self.job.channel), listeners })
    }

    /// The same, with no listener.
    #[doc(hidden)]
    pub fn socket_channel(&self) -> SocketChannel {
        SocketChannel { channel: Arc::clone(&self.job.channel), listeners: Vec::new().into() }
    }

    /// The listener on which the command reaches us, if it has one.
    #[doc(hidden)]
    pub fn take_inner_socket(&mut self) -> Option<OwnedFd> {
        self.inner_socket.take()
    }

    /// The way to add paths. It works only in a sandbox that takes later commands.
    #[doc(hidden)]
    pub fn widener(&self) -> Widener {
        Widener { init: Arc::clone(&self.job.channel), arrivals: self.copies.arrivals.clone() }
    }

    /// The way in for later commands, if the sandbox takes any. This process then stays dumpable.
    #[doc(hidden)]
    pub fn take_entrance(&mut self) -> Option<Entrance> {
        let entrance = Entrance::new(Arc::clone(&self.job.channel), self.jobs.take()?);
        self.stays_dumpable = true;
        Some(entrance)
    }

    /// `report` is called each time that a limit acts.
    pub fn on_limit(&mut self, report: impl Fn(Limit) + Send + Sync + 'static) {
        self.on_limit = Box::new(report);
    }

    /// Stands for the command until it and all that it started have ended, and then calls
    /// `afterwards` with what stays in the shadows and what they used. Signals stay blocked, so that a late one cannot
    /// cut that short. An error says why the command had to be killed.
    pub fn finish(self, afterwards: impl FnOnce(Vec<Kept>, Usage)) -> Result<ExitStatus, Error> {
        self.finish_watching(None, || {}, afterwards)
    }

    /// The same, and calls `on_first_client` once `listener` has one. Most launches never do, and need
    /// no thread for it.
    #[doc(hidden)]
    pub fn finish_watching(
        mut self,
        listener: Option<BorrowedFd<'_>>,
        on_first_client: impl Fn(),
        afterwards: impl FnOnce(Vec<Kept>, Usage),
    ) -> Result<ExitStatus, Error> {
        self.inner_socket = None;
        self.jobs = None;
        if !self.stays_dumpable {
            set_dumpable_behavior(DumpableBehavior::NotDumpable).ok();
        }
        descriptors::release(&self.keep_fds);
        let status = self.relay(listener, on_first_client);
        self.cgroup.reached().into_iter().for_each(&self.on_limit);
        if status.is_ok() && self.streams.is_none() {
            // Meanwhile init exits, and the kernel takes the mounts down.
            Processors::ours().run_beside(self.init);
            self.job.terminal.reclaim(self.job.command);
            afterwards(self.copies.settle(), self.usage);
            mem::forget(self.signals.take());
        } else {
            // A reader may never take the last of the output, and then a signal must still end us.
            self.end_tree();
            let (kept, usage) = (self.copies.settle(), self.usage);
            drop(self);
            afterwards(kept, usage);
        }
        status.map(ExitStatus::from_raw)
    }

    fn relay(
        &mut self,
        mut listener: Option<BorrowedFd<'_>>,
        on_first_client: impl Fn(),
    ) -> Result<i32, Error> {
        let queue = SignalQueue::new(None)?;
        self.streams.as_mut().map_or(Ok(()), Streams::start)?;
        loop {
            let timeout = self.copies.keep_fresh();
            let counters =
                self.cgroup.counters().map(|own| PollFd::from_borrowed_fd(own, PollFlags::PRI));
            let others =
                counters.chain(listener.map(|own| PollFd::from_borrowed_fd(own, PollFlags::IN)));
            match wakeup::sleep(&self.job.channel, &queue, others, timeout)? {
                Wakeup::Message => {
                    if let Some(status) = self.on_message()? {
                        return Ok(status);
                    }
                }
                Wakeup::Signal => match queue.next()? {
                    info if info.signal == alarm::SIGNAL && info.code > 0 => {
                        self.copies.alarm.ring_soon()
                    }
                    info => self.job.on_signal(info),
                },
                Wakeup::Other => {
                    self.cgroup.reached().into_iter().for_each(&self.on_limit);
                    // If it was a counter, the thread only starts early.
                    listener.take().inspect(|_| on_first_client());
                }
                Wakeup::Timeout => {}
            }
        }
    }

    /// Returns the command's wait status, if that is what came.
    fn on_message(&mut self) -> Result<Option<i32>, Error> {
        let lost = || Error::setup("the sandbox's init process was killed, or ran out of memory");
        match self.job.channel.receive()?.ok_or_else(lost)?.0 {
            Message::Exited(status, usage) => {
                self.usage = usage;
                return Ok(Some(status));
            }
            Message::Failed(error) => return Err(error),
            Message::WantCopy(index) => {
                let copy = self.copies.make(index);
                self.send(&Message::Copy(copy))?;
            }
            Message::Grafted => self.copies.take_on_next(),
            Message::Stopped(signal) => self.job.on_stop(signal),
            Message::Typed(signal) => self.job.on_typed(signal),
            Message::Reached(limit) => (self.on_limit)(limit),
            _ => {}
        }
        Ok(None)
    }

    fn end_tree(&mut self) {
        if !mem::replace(&mut self.has_ended, true) {
            // Init takes this as our death, and ends the tree.
            self.job.channel.hang_up();
            signals::send(self.init.as_raw_pid(), SIGCONT);
            process::wait(self.init).ok();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end_tree();
        if !self.job.terminal.is_by_keyboard() {
            self.job.terminal.reclaim(self.job.command);
        }
        self.signals = None;
        self.streams.iter_mut().for_each(Streams::finish);
    }
}
