//! The parent of a later command, and the leader of its session. It passes signals on, and tells
//! of stops and of the exit, as init does for the first command.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;

use rustix::event::{PollFd, PollFlags};
use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::process::{self as calls, Pid, Signal, WaitOptions, getpid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::Inheritance;
use crate::blueprint::Command;
use crate::channel::{Channel, Message};
use crate::command::Program;
use crate::error::{Error, Step};
use crate::process::Usage;
use crate::signals::{self, SignalQueue};
use crate::supervise::wakeup::{self, Wakeup};
use crate::supervise::{Sentinel, Terminal};
use crate::{command, descriptors, process};

/// For the command's process, until its exec.
const STACK: usize = 256 << 10;

/// Runs the commands that come on `job`, one after another, for as long as each leaves nothing
/// behind. A leader that has run one starts the next much sooner than a new one would.
pub(super) fn serve(job: &Channel, spawners: &Channel) -> Result<(), Error> {
    descriptors::close_all_but((0..=2).chain([job, spawners].map(Channel::as_raw_fd)))?;
    die_with_parent()?;
    calls::setsid().step("start a session")?;
    calls::set_child_subreaper(Some(getpid())).step("adopt orphans")?;
    let children = SignalQueue::new(Some(&[libc::SIGCHLD]))?;
    let mut stack = vec![0; STACK];
    loop {
        // With our pid, by which the parent knows the session.
        job.send(&Message::Go)?;
        if !await_go(job, spawners)? {
            return Ok(());
        }
        let had_terminal = lead(job, &children, &mut stack)?;
        if had_terminal || calls::wait(WaitOptions::NOHANG).err() != Some(Errno::CHILD) {
            return Ok(());
        }
    }
}

/// Passes over late signals for the last command. Returns false if no other will come.
fn await_go(job: &Channel, spawners: &Channel) -> Result<bool, Error> {
    let mut both = [PollFd::new(spawners, PollFlags::empty()), PollFd::new(job, PollFlags::IN)];
    while wakeup::first_ready(&mut both, None)? == Some(1) {
        match job.receive()? {
            Some((Message::Go, _)) => return Ok(true),
            Some(_) => {}
            None => break,
        }
    }
    Ok(false)
}

/// Runs one command, and returns whether it had a terminal.
fn lead(job: &Channel, children: &SignalQueue, stack: &mut [u8]) -> Result<bool, Error> {
    let (command, inheritance): (Command, Inheritance) = job.receive_value()?;
    let streams = [job.receive_descriptor()?, job.receive_descriptor()?, job.receive_descriptor()?];
    let terminal = streams.iter().zip(inheritance.on_terminal).find(|(_, is_one)| *is_one);
    let terminal = terminal.map(|(stream, _)| control(stream)).transpose()?;

    let program = Program::of(&command)?;
    let (gate, commands_end) = Channel::pair()?;
    let child = || {
        let waits = terminal.as_ref().map_or(Ok(()), |_| commands_end.expect_go());
        let ready = waits.and_then(|()| get_ready(job, &command, &inheritance, &streams));
        let Err(error) = ready.and_then(|()| program.exec());
        commands_end.send(&Message::Failed(error)).ok();
    };
    // On a terminal, we have work to do before its exec.
    let pid = if terminal.is_some() {
        process::fork_again(0, child)
    } else {
        process::fork_to_exec(stack, child)
    }?;
    drop((commands_end, streams));
    let mut sentinel = None;
    if let Some(terminal) = &terminal {
        calls::setpgid(Some(pid), Some(pid)).step("make a process group")?;
        sentinel = Some(Sentinel::start(job, pid, false)?);
        if inheritance.starts_with_keyboard() {
            terminal.give_to(pid);
        }
        gate.send(&Message::Go)?;
    }
    if let Some((Message::Failed(error), _)) = gate.receive()? {
        return Err(error);
    }
    job.send(&Message::Started)?;

    let (status, usage) = relay(job, children, pid, terminal.as_ref())?;
    sentinel.inspect(Sentinel::finish);
    // Our exit sends SIGHUP to the foreground group, where the command may have left a server.
    terminal.as_ref().inspect(|terminal| terminal.give_to(getpid()));
    job.send(&Message::Exited(status, usage)).map(|()| terminal.is_some())
}

fn die_with_parent() -> Result<(), Error> {
    calls::set_parent_process_death_signal(Some(Signal::KILL)).step("tie a process to its parent")
}

fn control(stream: &OwnedFd) -> Result<Terminal, Error> {
    calls::ioctl_tiocsctty(stream).step("take the terminal")?;
    stream.try_clone().map(Terminal).step("copy a descriptor")
}

/// In the command's process: all but the exec.
fn get_ready(
    job: &Channel,
    command: &Command,
    inheritance: &Inheritance,
    streams: &[OwnedFd; 3],
) -> Result<(), Error> {
    die_with_parent()?;
    calls::setpgid(None, None).step("make a process group")?;
    command::enter_folder(command)?;
    calls::umask(Mode::from_raw_mode(inheritance.umask));
    let [input, output, errors] = streams;
    dup2_stdin(input)
        .and_then(|()| dup2_stdout(output))
        .and_then(|()| dup2_stderr(errors))
        .step("attach the streams")?;
    // This fails if the parent is gone, and then nothing runs.
    job.send(&Message::Ready)?;
    signals::start_afresh(&inheritance.ignored_signals)
}

/// Returns the command's wait status, and what it used.
fn relay(
    job: &Channel,
    children: &SignalQueue,
    command: Pid,
    terminal: Option<&Terminal>,
) -> Result<(i32, Usage), Error> {
    let mut withheld = terminal;
    loop {
        match wakeup::sleep(job, children, [], None)? {
            Wakeup::Message => match job.receive()? {
                Some((Message::Signal(signal), _)) => {
                    signals::send_to_command(command, signal, false)
                }
                Some((Message::GroupSignal(signal), _)) => {
                    signals::send_to_command(command, signal, true)
                }
                _ => return Err(Error::setup("the supervisor is gone")),
            },
            _ => drop(children.next()?),
        }
        while let Some((pid, status, usage)) =
            process::next_change().step("wait for the command")?
        {
            if pid != command {
                continue;
            }
            if matches!(status.stopped_signal(), Some(libc::SIGTTIN | libc::SIGTTOU)) {
                withheld.take().inspect(|terminal| terminal.give_to(command));
            }
            job.send(&match status.stopped_signal() {
                Some(signal) => Message::Stopped(signal),
                None if status.continued() => Message::Continued,
                None => return Ok((status.into_raw(), usage)),
            })?;
        }
    }
}
