//! The launch, step by step.

use std::convert::Infallible;
use std::os::fd::AsRawFd;

use plan::{Access, Plan};
use policy::{Environment, Redactor};
use rustix::fs;
use rustix::process::{DumpableBehavior, getpid};
use storage::Storage;
use tracing::debug;

use crate::channel::{Channel, Message};
use crate::error::{Error, Step};
use crate::landlock::Rules;
use crate::signals::Blocked;
use crate::supervise::{Copies, Filter, Init, ParentHandles, Running, Streams};
use crate::supervise::{Terminal, TerminalOwnership};
use crate::{command, descriptors, namespaces, privileges, process, root, seccomp, sockets};

/// Starts the command, and returns once it is running. With a `filter`, its stdout and stderr go
/// through that. `redactor` makes the copies of files that the host changes meanwhile. The caller must have only one thread.
pub fn start(
    plan: &Plan,
    environment: &Environment,
    filter: Option<&dyn Fn() -> Filter>,
    redactor: Redactor,
) -> Result<Running, Error> {
    descriptors::check(plan)?;
    let signals = Blocked::all()?;
    let streams = filter.map(|filter| Streams::open(filter, true)).transpose()?;
    streams.as_ref().map_or(Ok(()), |streams| streams.hand_to(plan.account))?;
    let terminal = TerminalOwnership::new(streams.as_ref());
    let (parent_end, child_end) = Channel::pair()?;
    let handles = InitHandles {
        channel: &child_end,
        streams: streams.as_ref(),
        signals: &signals,
        has_terminal: terminal.has_terminal(),
        // Only we can tell: the command will be in another process group.
        takes_terminal: terminal.starts_with_command(),
    };

    debug!(layers = ?plan.layers, "cloning");
    let init = process::fork(namespaces::flags(plan.layers), || {
        let Err(error) = become_init(plan, environment, handles);
        child_end.send(&Message::Failed(error)).ok();
    })?;
    process::run_beside(init);
    drop(child_end);

    let copies = Copies::new(plan, redactor);
    let mut running =
        Running::new(plan, init, parent_end, ParentHandles { terminal, streams, copies, signals });
    if plan.layers.namespaces && plan.account.switched {
        namespaces::map_every_id(init)?;
        running.send(&Message::Go)?;
    }
    running.keep(Storage::prepare(plan)?);
    // If init has failed already, it has said why.
    running.send(&Message::Go).ok();
    running.until_started()
}

/// Turns this process into the command. `ready` is called when only the exec is left.
pub fn exec(
    plan: &Plan,
    environment: &Environment,
    ready: impl FnOnce(),
) -> Result<Infallible, Error> {
    descriptors::check(plan)?;
    let _storage = Storage::prepare(plan)?;
    if plan.layers.namespaces {
        namespaces::unshare(plan)?;
    }
    privileges::switch_account(plan)?;
    let mut rules = Rules::new(plan)?;
    build(plan, &mut rules)?;
    restrict_process(plan)?;
    restrict_files(plan, &rules)?;
    ready();
    command::exec(plan, environment)
}

/// What init has of the parent.
#[derive(Clone, Copy)]
struct InitHandles<'a> {
    channel: &'a Channel,
    streams: Option<&'a Streams>,
    signals: &'a Blocked,
    has_terminal: bool,
    /// Whether the command starts with the terminal.
    takes_terminal: bool,
}

fn become_init(
    plan: &Plan,
    environment: &Environment,
    handles: InitHandles<'_>,
) -> Result<Infallible, Error> {
    let InitHandles { channel, streams, signals, has_terminal, takes_terminal } = handles;
    streams.map_or(Ok(()), Streams::attach)?;
    // The parent's end of the channel must close here, or init would never see the parent die.
    descriptors::close_all_but(descriptors::passed(plan).chain([channel.as_raw_fd()]))?;
    // With masked streams, this is another terminal than the parent's.
    let terminal = takes_terminal.then(Terminal::find).flatten();
    if plan.layers.namespaces && plan.account.switched {
        channel.expect_go()?;
    } else if plan.layers.namespaces {
        namespaces::map_own_id(plan.account.uid, plan.account.gid)?;
    }
    privileges::switch_account(plan)?;
    // Init's memory is a copy of the parent's, with all of the caller's variables.
    process::wipe_arguments();
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)
        .step("close init's memory")?;

    // Both processes hold the one ruleset. Init adds the rules, and the command applies them.
    let mut rules = Rules::new(plan)?;
    let init = Init::start(plan, channel, has_terminal || takes_terminal, |gate| {
        restrict_process(plan)?;
        gate.expect_go()?;
        restrict_files(plan, &rules)?;
        if let Some(terminal) = &terminal {
            terminal.give_to(getpid());
            channel.send(&Message::TookTerminal)?;
        }
        // This fails if the parent is gone, and then nothing runs.
        channel.send(&Message::Ready)?;
        signals.restore();
        command::exec(plan, environment)
    })?;
    // The parent has made the private home and the shadows by then.
    channel.expect_go()?;
    build(plan, &mut rules)?;
    if plan.net.needs_gateway() {
        sockets::send_listeners(channel, &plan.net)?;
    }
    drop((rules, terminal));
    init.release()?;
    init.serve()
}

/// The steps that need capabilities.
fn build(plan: &Plan, rules: &mut Rules<'_>) -> Result<(), Error> {
    if plan.layers.net_namespace {
        namespaces::raise_loopback()?;
    }
    debug!(grants = plan.view.grants().count(), "building the filesystem");
    if plan.layers.namespaces {
        root::build(plan, rules)?;
    } else {
        root::furnish_home(plan)?;
    }
    rules.complete()
}

/// The steps that cannot be undone, and need no filesystem.
fn restrict_process(plan: &Plan) -> Result<(), Error> {
    debug!("dropping capabilities");
    privileges::drop_all()?;
    debug!(on = plan.layers.seccomp, "applying seccomp");
    seccomp::apply(plan.layers)
}

/// Those that need it to be built.
fn restrict_files(plan: &Plan, rules: &Rules<'_>) -> Result<(), Error> {
    enter_workspace(plan)?;
    debug!(abi = plan.layers.landlock, "applying Landlock");
    rules.apply()?;
    descriptors::close_on_exec_but(&plan.keep_fds)
}

/// Checked here because only now do we have the command's own rights.
fn enter_workspace(plan: &Plan) -> Result<(), Error> {
    let workspace = &plan.workspace;
    if plan.view.covering(workspace).access == Access::Write
        && let Err(cause) = fs::access(workspace, fs::Access::WRITE_OK)
    {
        let uid = plan.account.uid;
        let fix = if uid == 0 { "pass its owner as --user" } else { "change its mode or owner" };
        return Err(Error::setup(format!(
            "cannot write the workspace {} as uid {uid}: {cause}; {fix}, or make it read-only with --read",
            workspace.display()
        )));
    }
    rustix::process::chdir(&plan.cwd)
        .step_at("start in", &plan.cwd)
        .map_err(|error| Error::setup(format!("{error}; name a folder in view with --chdir")))
}
