//! Runs a container engine's client with its output filtered. The client is not confined, and may
//! leave processes behind on purpose, so it stays in the caller's process group.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

use libc::{SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use rustix::process::{Pid, Signal, getpid, set_parent_process_death_signal};

use crate::channel::{Channel, Message};
use crate::error::{Error, Step};
use crate::process;
use crate::signals::{self, Blocked, SignalQueue};
use crate::supervise::{Filter, Streams};

/// Runs `command` to its end. The caller must have only one thread.
pub fn run_filtered(command: Command, filter: &dyn Fn() -> Filter) -> Result<ExitStatus, Error> {
    run_client(command, Some(filter), drop)
}

/// The same with or without a filter. `started` gets the client's pid.
pub fn run_client(
    mut command: Command,
    filter: Option<&dyn Fn() -> Filter>,
    started: impl FnOnce(u32),
) -> Result<ExitStatus, Error> {
    let blocked = Blocked::all()?;
    let queue = SignalQueue::new(None)?;
    let mut streams = filter.map(|filter| Streams::open(filter, false)).transpose()?;
    let (ours, theirs) = Channel::pair()?;
    let client = process::fork(0, || {
        let attached = streams.iter().try_for_each(Streams::attach).and_then(|()| {
            set_parent_process_death_signal(Some(Signal::KILL)).step("tie the client to us")
        });
        let failure = attached
            .and_then(|()| blocked.restore())
            .and_then(|()| Err::<(), _>(command.exec()).step("run the engine"));
        failure.map_err(|error| theirs.send(&Message::Failed(error))).ok();
    })?;
    drop(theirs);
    if let Some((Message::Failed(error), _)) = ours.receive()? {
        process::wait(client).ok();
        return Err(error);
    }
    started(client.as_raw_pid().cast_unsigned());
    streams.iter_mut().try_for_each(Streams::start)?;
    let status = wait(client, &queue, streams.as_ref());
    drop(blocked);
    streams.iter_mut().for_each(Streams::finish);
    status
}

fn wait(client: Pid, queue: &SignalQueue, streams: Option<&Streams>) -> Result<ExitStatus, Error> {
    loop {
        let info = queue.next()?;
        let signal = info.signal;
        if signal == SIGCHLD {
            match process::try_wait(client).step("wait for the engine")? {
                Some(status) => return Ok(status),
                None => continue,
            }
        }
        if signal == SIGWINCH {
            streams.into_iter().flat_map(Streams::terminals).for_each(|pair| pair.resize());
        }
        // The terminal tells the client itself.
        if signal == SIGWINCH || !info.is_from_terminal() {
            signals::send(client.as_raw_pid(), signal);
        }
        if [SIGTSTP, SIGTTIN, SIGTTOU].contains(&signal) {
            signals::send(getpid().as_raw_pid(), signal);
            signals::take_default_action(signal);
        }
    }
}
