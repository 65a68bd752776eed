//! The last step: finding the command inside the sandbox, and becoming it.

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use crate::blueprint::Command;
use crate::error::{Error, Fault, Step};
use crate::signals;

pub(crate) fn enter_folder(command: &Command) -> Result<(), Error> {
    rustix::process::chdir(&command.cwd)
        .step_at("start in", &command.cwd)
        .map_err(|error| Error::setup(format!("{error}; name a folder in view with --chdir")))
}

/// Unlike `execvp`, this never falls back to a shell.
pub(crate) fn exec(command: &Command) -> Result<Infallible, Error> {
    let name = command.words.first().ok_or_else(|| Error::setup("there is no command to run"))?;
    let (arguments, variables) = (c_strings(&command.words)?, c_strings(&command.variables)?);
    let candidates: Vec<PathBuf> = if name.as_bytes().contains(&b'/') || name.is_empty() {
        vec![name.into()]
    } else {
        let path = command.variables.iter().find_map(|own| own.as_bytes().strip_prefix(b"PATH="));
        env::split_paths(OsStr::from_bytes(path.unwrap_or(b"/usr/bin:/bin")))
            .map(|folder| folder.join(name))
            .collect()
    };

    signals::restore_sigpipe();
    let mut refusal = None;
    for path in &candidates {
        let file = CString::new(path.as_os_str().as_bytes()).step("name the command")?;
        let Err(cause) = nix::unistd::execve(&file, &arguments, &variables);
        if path.metadata().is_ok_and(|meta| !meta.is_dir() || candidates.len() == 1) {
            refusal = refusal.or(Some(not_executable(path, &cause.into())));
        }
    }
    let message = format!("{}: command not found", name.display());
    Err(refusal.unwrap_or(Error { fault: Fault::NotFound, ..Error::setup(message) }))
}

fn not_executable(path: &Path, cause: &io::Error) -> Error {
    let (fault, fix) = match cause.raw_os_error() {
        Some(libc::ENOENT) => (Fault::NotFound, "; its interpreter was not found"),
        Some(libc::ENOEXEC) => (Fault::NotExecutable, "; give it a #! line"),
        Some(libc::EACCES) => {
            (Fault::NotExecutable, "; it and its interpreter must be in view, with the x bit set")
        }
        _ => (Fault::NotExecutable, ""),
    };
    Error { fault, ..Error::setup(format!("cannot run {}: {cause}{fix}", path.display())) }
}

fn c_strings(items: &[OsString]) -> Result<Vec<CString>, Error> {
    items
        .iter()
        .map(|item| CString::new(item.as_bytes()))
        .collect::<Result<_, _>>()
        .step("pass an argument")
}
