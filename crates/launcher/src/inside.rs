//! The launch inside the namespaces, step by step.
//!
//! Three processes work side by side. While the parent plans, init builds the foundation, and the
//! command's process gives up its privileges. Each then waits for the one before it.

use std::convert::Infallible;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use plan::View;
use plan::internal::Foundation;
use rustix::fs;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, Pid, getpid, set_dumpable_behavior};
use tracing::debug;

use crate::blueprint::{Blueprint, Command};
use crate::channel::{Channel, Message};
use crate::command::Program;
use crate::error::{Error, Step};
use crate::landlock::{self, Rules};
use crate::limits::{self, Watch};
use crate::named::spawner::{self, Spawner};
use crate::processors::Processors;
use crate::root::{self, Covers, Root};
use crate::signals::Blocked;
use crate::supervise::{Init, Streams, Terminal};
use crate::{command, descriptors, namespaces, privileges, process, seccomp, sockets};

/// What init has of the parent.
#[derive(Clone, Copy)]
pub(crate) struct InitHandles<'a> {
    pub(crate) channel: &'a Channel,
    /// On which the command's process hears from the parent what it is to become.
    pub(crate) orders: &'a Channel,
    /// On which later commands come, if the sandbox takes any.
    pub(crate) jobs: Option<&'a Channel>,
    pub(crate) streams: Option<&'a Streams>,
    pub(crate) signals: &'a Blocked,
    pub(crate) processors: Processors,
    /// Its pid outside.
    pub(crate) parent: Pid,
    pub(crate) has_command: bool,
    pub(crate) has_sentinel: bool,
}

impl InitHandles<'_> {
    /// How many processes of stockade's own stay in the sandbox.
    pub(crate) fn helpers(&self) -> u32 {
        1 + u32::from(self.has_sentinel) + u32::from(self.jobs.is_some())
    }
}

pub(crate) fn become_init(
    foundation: &Foundation,
    handles: InitHandles<'_>,
) -> Result<Infallible, Error> {
    let InitHandles { channel, orders, jobs, streams, signals, processors, has_command, .. } =
        handles;
    let Foundation { layers, account, keep_fds, limits, .. } = foundation;
    streams.map_or(Ok(()), Streams::attach)?;
    // The parent's end of the channel must close here, or init would never see the parent die.
    let sockets = [channel, orders].into_iter().chain(jobs).map(Channel::as_raw_fd);
    descriptors::close_all_but(descriptors::passed(keep_fds).chain(sockets))?;
    if limits.cgroup.is_some() {
        channel.expect_go()?;
    }
    if layers.namespaces {
        namespaces::enter_the_rest(*layers)?;
        match account.switched {
            true => channel.expect_go()?,
            false => namespaces::map_own_id(account.uid, account.gid)?,
        }
    }
    if layers.pid_namespace {
        namespaces::number_processes_from(handles.parent);
    }
    privileges::switch_account(*account)?;
    // Init's memory is a copy of the parent's, with all of the caller's variables.
    process::wipe_arguments();
    set_dumpable_behavior(DumpableBehavior::NotDumpable).step("close init's memory")?;
    // `pivot_root` takes along a process that stands in the old root, and no other.
    rustix::process::chdir("/").step("leave the current folder")?;

    // Both processes hold the one ruleset. Init adds the rules, and the command applies them.
    let mut rules = Rules::new(*layers)?;
    let ruleset = rules.descriptor()?;
    let mut init = Init::start(*layers, channel, handles.has_sentinel, |gate| {
        processors.restore()?;
        restrict_process(foundation, handles.helpers())?;
        let command: Command = orders.receive_value()?;
        let program = Program::of(&command)?;
        // With masked streams, this is another terminal than the parent's.
        let terminal = command.takes_terminal.then(Terminal::find).flatten();
        gate.expect_go()?;
        restrict_files(foundation, &command, ruleset.as_ref())?;
        if let Some(jobs) = jobs {
            gate.send(&Message::Process(spawner::start_beside(jobs)?))?;
        }
        if let Some(terminal) = &terminal {
            terminal.give_to(getpid());
            channel.send(&Message::TookTerminal)?;
        }
        // This fails if the parent is gone, and then nothing runs.
        channel.send(&Message::Ready)?;
        if !has_command {
            process::exit(0);
        }
        signals.restore()?;
        program.exec()
    })?;

    // Or the parent would go on writing orders for a command's process that has failed.
    descriptors::close(orders)?;

    let system: View = channel.receive_value()?;
    let root = begin_root(foundation, &system, &mut rules)?;
    let blueprint: Blueprint<'_> = channel.receive_value()?;
    // The parent says when it has made the private home, then the shadows, and last when the plan is confirmed.
    channel.expect_go()?;
    let socket = finish_root(root, &blueprint, &mut rules, || channel.expect_go())?;
    sockets::send_listeners(channel, &blueprint)?;
    let mut covers = Covers::default();
    if layers.namespaces {
        covers.watch(&blueprint.view, Path::new("/"));
    }
    channel.expect_go()?;
    // The host may have replaced a file since it was covered, and nothing has been watching.
    covers.restore_once()?;
    let first_spawner = init.release(has_command)?;
    let confine = || {
        restrict_process(foundation, handles.helpers())?;
        landlock::apply(ruleset.as_ref())
    };
    let spawner = jobs.map(|jobs| Spawner {
        pid: first_spawner,
        jobs,
        ruleset: ruleset.as_ref(),
        confine: &confine,
    });
    init.serve(
        covers,
        socket,
        Watch::new(limits, handles.helpers()),
        spawner,
        limits.cgroup.is_some(),
    )
}

/// The same steps in one process, for `--exec`.
pub(crate) fn become_command(
    foundation: &Foundation,
    blueprint: &Blueprint<'_>,
    command: &Command,
    ready: impl FnOnce(),
) -> Result<Infallible, Error> {
    privileges::switch_account(foundation.account)?;
    let mut rules = Rules::new(foundation.layers)?;
    let root = begin_root(foundation, &foundation.view, &mut rules)?;
    finish_root(root, blueprint, &mut rules, || Ok(()))?;
    restrict_process(foundation, 0)?;
    restrict_files(foundation, command, rules.descriptor()?.as_ref())?;
    let program = Program::of(command)?;
    ready();
    program.exec()
}

/// `None` without namespaces.
fn begin_root<'a>(
    foundation: &Foundation,
    view: &'a View,
    rules: &mut Rules,
) -> Result<Option<Root<'a>>, Error> {
    rules.allow_streams(&foundation.keep_fds)?;
    if foundation.layers.net_namespace {
        namespaces::raise_loopback()?;
    }
    let begin = || Root::begin(view, foundation.limits.tmp_bytes(), rules);
    foundation.layers.namespaces.then(begin).transpose()
}

/// Returns the inner socket, if there is one.
fn finish_root(
    root: Option<Root<'_>>,
    blueprint: &Blueprint<'_>,
    rules: &mut Rules,
    await_shadows: impl FnOnce() -> Result<(), Error>,
) -> Result<Option<OwnedFd>, Error> {
    debug!(grants = blueprint.view.grants().count(), "building the filesystem");
    let socket = match root {
        Some(root) => root.finish(blueprint, rules, await_shadows)?,
        None => root::furnish_home(blueprint).and_then(|()| await_shadows()).map(|()| None)?,
    };
    rules.complete(&blueprint.view).map(|()| socket)
}

/// The steps that cannot be undone, and need no filesystem.
fn restrict_process(foundation: &Foundation, helpers: u32) -> Result<(), Error> {
    limits::restrict_process(&foundation.limits, helpers)?;
    debug!("dropping capabilities");
    privileges::drop_all()?;
    debug!(on = foundation.layers.seccomp, "applying seccomp");
    seccomp::apply(foundation.layers, foundation.limits.processors.is_some())
}

/// Those that need it to be built.
fn restrict_files(
    foundation: &Foundation,
    command: &Command,
    ruleset: Option<&OwnedFd>,
) -> Result<(), Error> {
    enter_workspace(command, foundation.account.uid)?;
    debug!(abi = foundation.layers.landlock, "applying Landlock");
    landlock::apply(ruleset)?;
    descriptors::close_on_exec_but(&foundation.keep_fds)
}

/// Checked here because only now do we have the command's own rights.
fn enter_workspace(command: &Command, uid: u32) -> Result<(), Error> {
    if let Some(workspace) = command.writable.as_deref().map(Path::new)
        && let Err(cause) = fs::access(workspace, fs::Access::WRITE_OK)
    {
        if [Errno::NOENT, Errno::LOOP].contains(&cause) {
            let problem = "was moved or removed while the sandbox was being built; try again";
            return Err(Error::setup(format!("the workspace {} {problem}", workspace.display())));
        }
        let fix = if uid == 0 { "pass its owner as --user" } else { "change its mode or owner" };
        return Err(Error::setup(format!(
            "cannot write the workspace {} as uid {uid}: {cause}; {fix}, or make it read-only with --read",
            workspace.display()
        )));
    }
    command::enter_folder(command)
}
