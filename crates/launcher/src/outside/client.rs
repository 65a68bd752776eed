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
pub fn run_filtered(
    mut command: Command,
    filter: &dyn Fn() -> Filter,
) -> Result<ExitStatus, Error> {
    let blocked = Blocked::all()?;
    let queue = SignalQueue::new(None)?;
    let mut streams = Streams::open(filter, false)?;
    let (ours, theirs) = Channel::pair()?;
    let client = process::fork(0, || {
        let attached = streams.attach().and_then(|()| {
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
    streams.start()?;
    let status = wait(client, &queue, &streams);
    drop(blocked);
    streams.finish();
    status
}

fn wait(client: Pid, queue: &SignalQueue, streams: &Streams) -> Result<ExitStatus, Error> {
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
            streams.resize();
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
