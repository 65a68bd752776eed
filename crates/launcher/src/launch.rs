//! The launch, as the parent sees it. `inside.rs` has the steps of init and of the command.

use std::convert::Infallible;
use std::fs::File;
use std::path::Path;

use plan::internal::Foundation;
use plan::{Plan, View};
use policy::{Environment, Redactor};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use storage::Storage;
use tracing::debug;

use crate::blueprint::{Blueprint, Command};
use crate::channel::{Channel, Message};
use crate::error::{Error, Remedy, Step};
use crate::inside::{self, InitHandles};
use crate::processors::Processors;
use crate::signals::Blocked;
use crate::supervise::{Filter, Running, Streams, TerminalOwnership};
use crate::{descriptors, namespaces, process};

/// Starts the command, and returns once it is running. With a `filter`, its stdout and stderr go
/// through that. `redactor` makes the copies of files that the host changes meanwhile. The caller
/// must have only one thread.
pub fn start(
    plan: &Plan,
    environment: &Environment,
    filter: Option<&dyn Fn() -> Filter>,
    redactor: Redactor,
) -> Result<Running, Error> {
    Begun::for_plan(plan, Purpose::OneCommand, filter, redactor)?.start(plan, environment)
}

/// Which commands a sandbox is for.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The plan's.
    OneCommand,
    /// The plan's, with which it ends, and those that come meanwhile.
    MoreCommands,
    /// Only those that come later.
    LaterCommands,
}

/// A sandbox whose init is building the foundation, and waits for the rest of the plan.
#[doc(hidden)]
pub struct Begun {
    foundation: Foundation,
    running: Running,
    /// To the command's process.
    orders: Channel,
    /// `/proc/self/mounts`, which tells of any change since it was opened.
    mounts: Option<File>,
}

impl Begun {
    /// It waits for [`Self::lay`]. The caller must have only one thread.
    pub fn new(
        foundation: Foundation,
        purpose: Purpose,
        redactor: Redactor,
    ) -> Result<Self, Error> {
        let mounts = Some(File::open("/proc/self/mounts").step("watch the mounts")?);
        Ok(Self { mounts, ..Self::with_streams(foundation, purpose, None, redactor)? })
    }

    /// One that carries `plan`, whatever that is. The other arguments are those of [`start`].
    pub fn for_plan(
        plan: &Plan,
        purpose: Purpose,
        filter: Option<&dyn Fn() -> Filter>,
        redactor: Redactor,
    ) -> Result<Self, Error> {
        let streams = filter.map(|filter| Streams::open(filter, true)).transpose()?;
        streams.as_ref().map_or(Ok(()), |streams| streams.hand_to(plan.account))?;
        let foundation = plan.bare_foundation();
        let view = foundation.view.clone();
        Self::with_streams(foundation, purpose, streams, redactor)?.lay(view)
    }

    /// Gives init the grants of the foundation.
    pub fn lay(mut self, view: View) -> Result<Self, Error> {
        self.running.channel().send_value(&view)?;
        self.foundation.view = view;
        Ok(self)
    }

    fn with_streams(
        foundation: Foundation,
        purpose: Purpose,
        streams: Option<Streams>,
        redactor: Redactor,
    ) -> Result<Self, Error> {
        let Foundation { layers, account, keep_fds, limits, .. } = &foundation;
        descriptors::check(keep_fds)?;
        // Init keeps them blocked. We block them again once the plan is made.
        let signals = Blocked::all()?;
        let terminal = TerminalOwnership::new(streams.as_ref());
        let (parent_end, child_end) = Channel::pair()?;
        let (orders, commands_end) = Channel::pair()?;
        let (jobs, spawners_end) =
            (purpose != Purpose::OneCommand).then(Channel::pair).transpose()?.unzip();
        let has_command = purpose != Purpose::LaterCommands;
        let has_terminal = terminal.has_terminal() || terminal.is_by_keyboard();
        let handles = InitHandles {
            channel: &child_end,
            orders: &commands_end,
            jobs: spawners_end.as_ref(),
            streams: streams.as_ref(),
            signals: &signals,
            processors: Processors::ours(),
            parent: rustix::process::getpid(),
            has_command,
            has_sentinel: has_command && (has_terminal || !layers.pid_namespace),
        };
        debug!(?layers, "cloning");
        let init = process::fork(namespaces::first_flags(*layers), || {
            let Err(error) = inside::become_init(&foundation, handles);
            child_end.send(&Message::Failed(error)).ok();
        })?;
        handles.processors.run_beside(init);
        let helpers = handles.helpers();
        drop((child_end, commands_end, spawners_end));

        let mut running = Running::new(init, parent_end, jobs, terminal, streams, redactor);
        if limits.cgroup.is_some() {
            running.cgroup.enter(limits, helpers, init)?;
            running.send(&Message::Go)?;
        }
        if layers.namespaces && account.switched {
            namespaces::map_every_id(init)?;
            running.send(&Message::Go)?;
        }
        Ok(Self { foundation, running, orders, mounts: None })
    }

    /// Whether it can become the sandbox of `plan`. It has the host's mounts as they were, and
    /// planning can make an automounter add one.
    pub fn carries(&self, plan: &Plan) -> bool {
        let is_current = self.mounts.as_ref().is_none_or(|mounts| {
            poll(&mut [PollFd::new(mounts, PollFlags::PRI)], Some(&Timespec::default())) == Ok(0)
        });
        is_current && self.foundation.carries(plan)
    }

    /// As [`start`], for a plan that it carries.
    pub fn start(self, plan: &Plan, environment: &Environment) -> Result<Running, Error> {
        let mut running = self.running;
        running.take_on(plan, Blocked::all()?);
        running.channel().send_value(&Blueprint::of(plan))?;
        let mut storage = Storage::prepare_home(plan)?;
        running.send(&Message::Go)?;
        storage.prepare_guards(plan, Path::new("/"))?;
        running.keep(storage);
        running.send(&Message::Go)?;
        self.orders.send_value(&Command::of(
            plan,
            environment,
            running.lends_terminal_at_once(),
        ))?;
        // Meanwhile init builds, and the command's process gets ready.
        if plan.presumes() {
            running.interruptibly(|| confirm(plan))?;
        }
        running.send(&Message::Go)?;
        running.until_started(!plan.command.is_empty())
    }
}

fn confirm(plan: &Plan) -> Result<(), Error> {
    let caches = plan.confirm().map_err(|error| Error::setup(error.to_string()))?;
    caches.as_deref().map(storage::keep_caches).ok_or_else(|| Error {
        remedy: Some(Remedy::WithoutPresuming),
        ..Error::setup("a file in /etc has changed since the launch was planned; try again")
    })
}

/// Turns this process into the command. `ready` is called when only the exec is left.
pub fn exec(
    plan: &Plan,
    environment: &Environment,
    ready: impl FnOnce(),
) -> Result<Infallible, Error> {
    descriptors::check(&plan.keep_fds)?;
    let mut storage = Storage::prepare_home(plan)?;
    storage.prepare_guards(plan, Path::new("/"))?;
    if plan.layers.namespaces {
        namespaces::unshare(plan)?;
    }
    let command = Command::of(plan, environment, false);
    inside::become_command(&plan.bare_foundation(), &Blueprint::of(plan), &command, ready)
}
