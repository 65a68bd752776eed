//! What passes over the control socket: a greeting, one request, and in the end an answer. For an
//! `exec`, the launcher's own messages come in between.

use std::ffi::OsString;
use std::fs::File;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Result, ensure};
use launcher::named::Connection;
use serde::{Deserialize, Serialize};

use super::socket::Key;
use crate::events::Reporter;
use crate::grants::{Grant, Pending};
use crate::refusal::Refusal;
use crate::report;

/// A sandbox may outlive the binary that started it. Raise this with any change to a message.
const VERSION: u32 = 3;

const MAX_GREETING: usize = 64;
/// More than the kernel lets any program's arguments and variables take.
const MAX_REQUEST: usize = 8 << 20;

#[derive(Deserialize, Serialize)]
pub(super) enum Request {
    /// If it `has_status`, the descriptor of `--status-fd` follows.
    Exec {
        exec: Exec,
        has_status: bool,
    },
    Stop,
    /// What waits for an answer.
    Pending,
    /// `resolved` is the grant as the person saw it, with its links followed.
    Allow {
        grant: Grant,
        resolved: Grant,
        save: bool,
    },
    Decline(Grant),
}

/// What `stockade exec` was given.
#[derive(Default, Deserialize, Serialize)]
pub struct Exec {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The client's current directory.
    pub cwd: Option<OsString>,
    /// `--chdir`.
    pub chdir: Option<OsString>,
    /// `--env`.
    pub env: Vec<OsString>,
    /// The client's own variables that `--env-fd` repeats.
    pub repeated_env: Vec<OsString>,
    /// `--secret`.
    pub secrets: Vec<OsString>,
    /// If those three name anything, all of the client's variables. One that is named may hold a copy
    /// of a secret that is not.
    pub variables: Vec<(OsString, OsString)>,
    /// Those among them that came by `--secrets-fd`.
    pub offered: Vec<OsString>,
    /// `--timeout`.
    pub timeout: Option<Duration>,
}

/// What comes before the exit status.
#[derive(Deserialize, Serialize)]
pub(super) enum Note {
    Notice(String),
    Refused(Refusal),
    Pending(Pending),
}

pub(super) fn ask(
    server: &Connection,
    key: Key,
    request: &Request,
    status: Option<&File>,
) -> Result<()> {
    server.send(&(VERSION, key))?;
    server.send(request)?;
    Ok(status.map_or(Ok(()), |file| server.send_file(file))?)
}

/// The other side of `ask`.
pub(super) fn hear(client: &Connection, key: Key) -> Result<(Request, Option<File>)> {
    let (version, shown): (u32, Key) = client.receive(MAX_GREETING)?;
    let difference = u128::from_ne_bytes(shown) ^ u128::from_ne_bytes(key);
    ensure!(difference == 0, "the key to this sandbox is wrong");
    ensure!(
        version == VERSION,
        "another release of stockade started this sandbox; use that one, or end the process that `stockade ps` shows"
    );
    let request = client.receive(MAX_REQUEST)?;
    let has_status = matches!(request, Request::Exec { has_status: true, .. });
    Ok((request, has_status.then(|| client.receive_file()).transpose()?))
}

/// With the notices that `reporter` has kept. Returns whether the client was there to take it.
pub(crate) fn answer(
    client: Connection,
    reporter: Reporter,
    outcome: Result<ExitStatus, Refusal>,
) -> bool {
    reporter.finish();
    let mut notes: Vec<Note> = reporter.take_notices().into_iter().map(Note::Notice).collect();
    // This closes the client's `--status-fd`.
    drop(reporter);
    let status = outcome.unwrap_or_else(|refusal| {
        let status = report::exit_code(refusal.code().into());
        notes.push(Note::Refused(refusal));
        status
    });
    client.answer(&notes, status).is_ok()
}

/// The other side of `answer`. `None` if the supervisor has ended without one.
pub(crate) fn wait_for_answer(
    server: &Connection,
    reporter: &Reporter,
) -> Result<Option<ExitStatus>> {
    take_answer(reporter, |on_note| server.wait(on_note))
}

/// The same, with another way to `wait`.
pub(super) fn take_answer(
    reporter: &Reporter,
    wait: impl FnOnce(&mut dyn FnMut(Note)) -> Result<Option<ExitStatus>, launcher::Error>,
) -> Result<Option<ExitStatus>> {
    let mut refused = None;
    let status = wait(&mut |note| match note {
        Note::Notice(message) => reporter.say(&message),
        Note::Refused(refusal) => refused = Some(refusal),
        Note::Pending(_) => {}
    });
    refused.map_or(Ok(status?), |refusal| Err(refusal.into()))
}

/// Reads a request from `socket`, whose other end is closed, and returns whether there was one.
#[cfg(fuzzing)]
pub fn fuzz(socket: std::os::fd::OwnedFd) -> bool {
    hear(&socket.into(), Key::default()).is_ok()
}
