//! A later command that is running. The parent stands between its client and its session leader,
//! and ends it if the client dies or its time runs out.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
use rustix::event::{PollFd, PollFlags};
use rustix::process::Pid;

use super::outputs::Outputs;
use super::session::Session;
use crate::channel::{self, Channel, Message};
use crate::error::Error;
use crate::limits::GRACE;
use crate::process::Usage;
use crate::supervise::wakeup::first_ready;

/// These end no process by default.
const HARMLESS: [i32; 6] = [SIGCHLD, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH];

/// How often we look whether the others have ended too, after a timeout.
const RECHECK: Duration = Duration::from_millis(20);
/// How long output may still take once the time is up.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// To drop it kills the command.
pub struct Job<'a> {
    pub(super) init: &'a Channel,
    pub(super) client: &'a Channel,
    pub(super) leader: Channel,
    /// Where the leader is left for the next command.
    pub(super) idle_leader: Option<&'a Mutex<Option<Channel>>>,
    pub(super) session: Session,
    pub(super) command: Pid,
    pub(super) outputs: Outputs,
    pub(super) timed_out: bool,
}

/// How a command ended.
pub struct Outcome {
    /// Its status and what it used, or why it was killed.
    pub exit: Result<(ExitStatus, Usage), Error>,
    /// Whether its time had run out.
    pub timed_out: bool,
    /// Why some of what it wrote did not reach the client's stream.
    pub lost_output: Option<io::Error>,
}

impl Job<'_> {
    /// The command's process id, as the client sees it.
    pub fn pid(&self) -> u32 {
        self.command.as_raw_pid().cast_unsigned()
    }

    /// Returns once the command has ended and its output is out.
    pub fn finish(mut self, timeout: Option<Duration>) -> Outcome {
        let mut deadline = timeout.map(|timeout| Instant::now() + timeout);
        let exit =
            self.relay(&mut deadline).map(|(status, usage)| (ExitStatus::from_raw(status), usage));
        let left = || deadline.map(|due| due.saturating_duration_since(Instant::now()));
        if self.timed_out {
            while left() > Some(Duration::ZERO) && !self.session.members().is_empty() {
                thread::sleep(RECHECK);
            }
        } else if exit.is_ok() {
            self.session.let_go();
        }
        let Self { init, client, session, mut outputs, mut timed_out, leader, idle_leader, .. } =
            self;
        drop(session);
        if let Some(Ok(mut idle)) =
            idle_leader.filter(|_| exit.is_ok() && !timed_out).map(Mutex::lock)
        {
            *idle = Some(leader);
        }

        // A reader may never take the last of the output. Then the timeout ends the wait, and so do
        // a signal to the client and the end of the sandbox.
        let mut all = [
            PollFd::from_borrowed_fd(outputs.flush(), PollFlags::IN),
            PollFd::new(client, PollFlags::IN),
            PollFd::new(init, PollFlags::empty()),
        ];
        loop {
            match first_ready(&mut all, left().map(|left| left.max(LAST_OUTPUT))) {
                Ok(Some(1))
                    if signal_from(client).is_some_and(|(_, own)| HARMLESS.contains(&own)) =>
                {
                    continue;
                }
                Ok(Some(2)) => drop(first_ready(&mut all[..1], Some(GRACE))),
                Ok(None) => timed_out = true,
                _ => {}
            }
            return Outcome { exit, timed_out, lost_output: outputs.failure() };
        }
    }

    fn relay(&mut self, deadline: &mut Option<Instant>) -> Result<(i32, Usage), Error> {
        loop {
            let left = deadline.map(|due| due.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                if mem::replace(&mut self.timed_out, true) {
                    return Ok((SIGKILL, Usage::default()));
                }
                [SIGTERM, SIGCONT].into_iter().for_each(|signal| _ = self.session.signal(signal));
                *deadline = Some(Instant::now() + GRACE);
                continue;
            }
            match first_ready(
                &mut [&self.leader, self.client].map(|own| PollFd::new(own, PollFlags::IN)),
                left,
            )? {
                Some(0) => match self.leader.receive()? {
                    Some((Message::Exited(status, usage), _)) => return Ok((status, usage)),
                    Some((
                        news @ (Message::Stopped(_) | Message::Continued | Message::Typed(_)),
                        _,
                    )) => {
                        // The shell's prompt must come after an editor's last screen.
                        if matches!(news, Message::Stopped(_)) {
                            self.outputs.wait_for_terminal();
                        }
                        self.client.send_if_alive(&news)?;
                    }
                    None => {
                        return Err(Error::setup(
                            "its sandbox has ended, or its parent process was killed",
                        ));
                    }
                    other => return Err(channel::unexpected(other)),
                },
                Some(_) => {
                    let gone = || Error::setup("its client is gone");
                    self.leader.send_if_alive(&signal_from(self.client).ok_or_else(gone)?.0)?;
                }
                None => {}
            }
        }
    }
}

/// By now a client sends nothing else. Returns the message, and the signal in it.
fn signal_from(client: &Channel) -> Option<(Message, i32)> {
    match client.receive().ok()??.0 {
        message @ (Message::Signal(signal) | Message::GroupSignal(signal)) => {
            Some((message, signal))
        }
        _ => None,
    }
}
