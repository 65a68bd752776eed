//! The confined process that starts a session leader for each later command. Like the leaders, it
//! is a copy of init: not dumpable, and with every signal blocked.

use std::mem;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::event::{EventfdFlags, eventfd};
use rustix::process::{Pid, Signal, WaitStatus, set_parent_process_death_signal, setsid};

use super::leader;
use crate::channel::{Channel, Message};
use crate::error::{Error, Fault, Step};
use crate::{descriptors, process, signals};

/// Init's record of it.
pub(crate) struct Spawner<'a> {
    pub(crate) pid: Option<Pid>,
    pub(crate) jobs: &'a Channel,
    pub(crate) ruleset: Option<&'a OwnedFd>,
    /// Confines a child of init as the first command was.
    pub(crate) confine: &'a dyn Fn() -> Result<(), Error>,
}

/// In the first command's process, once that is confined. The spawner becomes a child of init.
pub(crate) fn start_beside(jobs: &Channel) -> Result<Pid, Error> {
    process::fork_again(libc::CLONE_PARENT, || serve(jobs))
}

impl Spawner<'_> {
    /// Those that init must keep for it.
    pub(crate) fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.ruleset.map(AsRawFd::as_raw_fd).into_iter().chain([self.jobs.as_raw_fd()])
    }

    /// Takes a change in one of init's children. `kill -9 -1` inside reaches the spawner too.
    pub(crate) fn keep_running(&mut self, child: Pid, status: WaitStatus) -> Result<(), Error> {
        if Some(child) != self.pid || status.continued() {
            return Ok(());
        }
        if status.stopped() {
            signals::send(child.as_raw_pid(), libc::SIGCONT);
            return Ok(());
        }
        self.pid = None;
        match status.exit_status() {
            Some(0) => return Ok(()),
            Some(_) => return Err(Error::setup("the sandbox can start no more commands")),
            None => {}
        }
        let again = || (self.confine)().map_or((), |()| serve(self.jobs));
        self.pid = Some(process::fork_again(0, again)?);
        Ok(())
    }

    /// No more commands start, and it exits, as does a leader that is waiting.
    pub(crate) fn close(self) {
        self.jobs.hang_up();
    }
}

/// Exits with 0 once there are no more commands.
fn serve(jobs: &Channel) -> ! {
    let serve = || {
        descriptors::close_all_but([jobs.as_raw_fd()])?;
        // Or a descriptor that we receive would take a stream's number.
        for _stream in 0..=2 {
            mem::forget(eventfd(0, EventfdFlags::CLOEXEC).step("fill a descriptor")?);
        }
        set_parent_process_death_signal(Some(Signal::KILL)).step("tie the spawner to init")?;
        // Out of the reach of the first command's terminal.
        setsid().step("start a session")?;
        while let Some((message, _)) = jobs.receive()? {
            let Message::Descriptor(job) = message else { continue };
            let job = Channel(job);
            let fail = |error| _ = job.send(&Message::Failed(error));
            process::fork_again(libc::CLONE_PARENT, || {
                leader::serve(&job, jobs).unwrap_or_else(fail)
            })
            .map_or_else(fail, drop);
        }
        Ok::<_, Error>(())
    };
    process::exit(serve().map_or(Fault::Setup as i32, |()| 0))
}
