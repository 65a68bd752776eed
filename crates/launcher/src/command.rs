//! The last step: finding the command inside the sandbox, and becoming it.

use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, OsString, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, io, ptr};

use crate::blueprint::Command;
use crate::error::{Error, Fault, Step};
use crate::signals;

pub(crate) fn enter_folder(command: &Command) -> Result<(), Error> {
    rustix::process::chdir(&command.cwd)
        .step_at("start in", &command.cwd)
        .map_err(|error| Error::setup(format!("{error}; name a folder in view with --chdir")))
}

/// A command, in the form that the kernel takes. A process that borrows its parent's memory must be given
/// this ready-made: what it allocates itself, its exec leaves in the parent for good.
pub(crate) struct Program {
    /// Where it may be.
    paths: CStrings,
    arguments: CStrings,
    variables: CStrings,
}

struct CStrings {
    strings: Vec<CString>,
    /// To each of them, and then a null one.
    pointers: Vec<*const c_char>,
}

impl Program {
    pub(crate) fn of(command: &Command) -> Result<Self, Error> {
        let search = command.variables.iter().find_map(|own| own.as_bytes().strip_prefix(b"PATH="));
        let search = OsStr::from_bytes(search.unwrap_or(b"/usr/bin:/bin"));
        let paths = match command.words.first() {
            Some(name) if !name.is_empty() && !name.as_bytes().contains(&b'/') => {
                env::split_paths(search).map(|folder| folder.join(name).into()).collect()
            }
            name => Vec::from_iter(name.cloned()),
        };
        Ok(Self {
            paths: CStrings::of(&paths)?,
            arguments: CStrings::of(&command.words)?,
            variables: CStrings::of(&command.variables)?,
        })
    }

    /// Unlike `execvp`, this never falls back to a shell.
    pub(crate) fn exec(&self) -> Result<Infallible, Error> {
        let Self { paths, arguments, variables } = self;
        let name = arguments.strings.first();
        let name = name.ok_or_else(|| Error::setup("there is no command to run"))?;
        signals::restore_sigpipe();
        let mut refusal = None;
        for file in &paths.strings {
            // SAFETY: each list points to C strings that outlive the call, and ends in a null pointer.
            unsafe {
                libc::execve(
                    file.as_ptr(),
                    arguments.pointers.as_ptr(),
                    variables.pointers.as_ptr(),
                )
            };
            let (cause, path) = (io::Error::last_os_error(), as_path(file));
            if path.metadata().is_ok_and(|meta| !meta.is_dir() || paths.strings.len() == 1) {
                refusal.get_or_insert((path, cause));
            }
        }
        Err(match refusal {
            Some((path, cause)) => not_executable(path, &cause),
            None => {
                let message = format!("{}: command not found", as_path(name).display());
                Error { fault: Fault::NotFound, ..Error::setup(message) }
            }
        })
    }
}

impl CStrings {
    fn of(items: &[OsString]) -> Result<Self, Error> {
        let strings = items.iter().map(|item| CString::new(item.as_bytes()));
        let strings = strings.collect::<Result<Vec<_>, _>>().step("pass an argument")?;
        let pointers = strings.iter().map(|own| own.as_ptr()).chain([ptr::null()]).collect();
        Ok(Self { strings, pointers })
    }
}

fn as_path(text: &CStr) -> &Path {
    OsStr::from_bytes(text.to_bytes()).as_ref()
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
