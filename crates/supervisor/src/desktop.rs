//! Runs one of the user's own programs, outside the sandbox: a browser, a notifier or tmux.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::thread;

use anyhow::Result;
use plan::{Outside, Request};

/// The program is looked up each time, since a late grant may have let the sandbox write it.
pub(crate) fn command(request: &Request<'_>, program: impl AsRef<OsStr>) -> Result<Command> {
    let outside = Outside::new(request)?;
    let mut command = Command::new(outside.program(program.as_ref())?);
    command.current_dir("/").env("PWD", "/").envs(outside.search_paths()?);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    launcher::set_free(&mut command);
    Ok(command)
}

/// Starts it, and does not wait.
pub(crate) fn start(command: &mut Command) -> Result<()> {
    let mut child = command.spawn()?;
    thread::Builder::new().spawn(move || child.wait())?;
    Ok(())
}
