//! `stockade exec`, `stockade stop` and `stockade allow`.

use std::fs::File;
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use launcher::Usage;
use launcher::named::Connection;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::names::{self, Name, Record};
use super::protocol::{self, Exec, Note, Request};
use crate::events::{Event, Reporter};
use crate::grants::{Grant, Pending};
use crate::refusal::Kind;
use crate::report;

/// How long `stop` waits for the supervisor's own exit, once the sandbox is gone.
const EXIT_TIMEOUT: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

/// Runs a command in the sandbox `name`, and returns how stockade should end. After an error, the
/// command has not run. `status` is the file that `reporter` writes to.
pub fn exec(
    name: &Name,
    exec: Exec,
    status: Option<File>,
    reporter: &Reporter,
) -> Result<ExitStatus> {
    launcher::adopt_terminal();
    let words = exec.command.len();
    let (began, request) = (Instant::now(), Request::Exec { exec, has_status: status.is_some() });
    let (server, _) = ask(name, &request, status.as_ref(), reporter)?;
    let status = protocol::take_answer(reporter, |on_note| server.attend(words, on_note))?;
    Ok(status.unwrap_or_else(|| {
        let status = report::killed("its sandbox's supervisor has died", reporter);
        reporter.emit(&Event::exited(status, began.elapsed(), Usage::default()));
        reporter.finish();
        status
    }))
}

/// Ends the sandbox `name`, says what its report says, and returns when it is gone.
pub fn stop(name: &Name, reporter: &Reporter) -> Result<ExitStatus> {
    let (server, record) = ask(name, &Request::Stop, None, reporter)?;
    let supervisor = Pid::from_raw(record.pid().cast_signed())
        .and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    // That of a `run` stops with its command.
    supervisor.iter().for_each(|supervisor| _ = pidfd_send_signal(supervisor, Signal::CONT));
    let status = protocol::wait_for_answer(&server, reporter)?;
    supervisor
        .iter()
        .for_each(|own| _ = poll(&mut [PollFd::new(own, PollFlags::IN)], Some(&EXIT_TIMEOUT)));
    Ok(status.unwrap_or_default())
}

/// What waits for an answer in the sandbox `name`.
pub fn pending(name: &Name) -> Result<Vec<Pending>> {
    let (server, _) = ask(name, &Request::Pending, None, &Reporter::default())?;
    let mut all = Vec::new();
    protocol::take_answer(&Reporter::default(), |on_note| {
        server.wait(|note| match note {
            Note::Pending(pending) => all.push(pending),
            other => on_note(other),
        })
    })?;
    Ok(all)
}

/// Adds `grant` to the sandbox `name`, if it is still what `resolved` says.
pub fn allow(
    name: &Name,
    grant: Grant,
    resolved: Grant,
    save: bool,
    reporter: &Reporter,
) -> Result<()> {
    let (server, _) = ask(name, &Request::Allow { grant, resolved, save }, None, reporter)?;
    protocol::wait_for_answer(&server, reporter)?.map(drop).context("the sandbox has ended")
}

/// Tells whoever has asked for `grant` that the answer is no.
pub fn decline(name: &Name, grant: Grant, reporter: &Reporter) -> Result<()> {
    let (server, _) = ask(name, &Request::Decline(grant), None, reporter)?;
    protocol::wait_for_answer(&server, reporter).map(drop)
}

fn ask(
    name: &Name,
    request: &Request,
    status: Option<&File>,
    reporter: &Reporter,
) -> Result<(Connection, Record)> {
    let text = &name.0;
    let failure = match Record::of(name).map(|record| (record.address.connect(&record.id), record))
    {
        Some((Ok((socket, key)), record)) => {
            let server = Connection::from(socket);
            reporter.adopt_id(&record.id);
            return protocol::ask(&server, key, request, status).map(|()| (server, record));
        }
        Some((Err(cause), _)) => anyhow!(
            "cannot reach the sandbox `{text}`: {cause}; run this outside any sandbox, and in the container and as the user and group that started it"
        ),
        None => anyhow!("the sandbox `{text}` is still being built; try again once it has started"),
    };
    let unknown = format!(
        "no sandbox is named `{text}`; `stockade ps` lists those that run, and `stockade start --name {text}` starts one"
    );
    Err(if names::is_in_use(name)? { failure } else { Kind::UnknownName.because(unknown).into() })
}
