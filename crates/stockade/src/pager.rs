//! Long output, through the user's pager if it goes to a terminal.

use std::env;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use plan::Outside;
use policy::Flags;
use supervisor::Session;

/// Whether stdout takes colours (no-color.org).
pub(crate) fn has_colours() -> bool {
    io::stdout().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|own| own.is_empty())
        && env::var_os("TERM").is_some_and(|own| own != "dumb")
}

/// Shows what `write` writes. A reader that has seen enough is no failure.
pub(crate) fn show(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut pager =
        io::stdout().is_terminal().then(command).flatten().and_then(|mut own| own.spawn().ok());
    // Ctrl-C is the pager's, and the shell must not get the terminal back before that has ended.
    pager.iter().for_each(|_| launcher::defer_interruptions());
    let mut out: BufWriter<Box<dyn Write>> = match pager.as_mut().and_then(|own| own.stdin.take()) {
        Some(pipe) => BufWriter::new(Box::new(pipe)),
        None => BufWriter::new(Box::new(io::stdout().lock())),
    };
    let written = write(&mut out).and_then(|()| out.flush().context("cannot write to stdout"));
    drop(out);
    if let Some(mut pager) = pager {
        let status = pager.wait()?;
        ensure!(
            status.code() != Some(127),
            "cannot run the pager; correct PAGER, or set it to cat"
        );
    }
    let is_closed = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|own| own.kind() == io::ErrorKind::BrokenPipe)
    };
    written.or_else(|error| if is_closed(&error) { Ok(()) } else { Err(error) })
}

/// `PAGER`, else `less`. It runs outside the sandbox, so it is never found in a folder that a sandbox
/// could write.
fn command() -> Option<Command> {
    let session = Session::new(&Flags::default(), &[]).ok()?;
    let request = session.request();
    let outside = Outside::new(&request).ok()?;
    let mut command = match env::var_os("PAGER") {
        Some(line) if line.is_empty() => return None,
        Some(line) => {
            let mut shell = Command::new(outside.program("sh".as_ref()).ok()?);
            shell.arg("-c").arg(line);
            shell
        }
        None => Command::new(outside.program("less".as_ref()).ok()?),
    };
    // As git does: pass colours on, and end at once if all fits on the screen.
    command.env("LESS", env::var_os("LESS").unwrap_or("FRX".into()));
    command
        .current_dir("/")
        .env("PWD", "/")
        .envs(outside.search_paths().ok()?)
        .stdin(Stdio::piped());
    Some(command)
}
