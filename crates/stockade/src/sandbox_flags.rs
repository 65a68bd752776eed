//! The flags that `run` and `start` share, other than the policy's.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};
use policy::Flags;
use supervisor::control::Name;
use supervisor::events::Reporter;
use supervisor::{Options, Owner, Session, env_fd};

#[derive(Args, Default)]
pub(crate) struct SandboxFlags {
    /// The name by which `exec` and `stop` find the sandbox
    #[arg(long)]
    name: Option<Name>,
    /// End the sandbox when this process exits
    #[arg(long, value_name = "PID", value_parser = value_parser!(i32).range(1..))]
    owner: Option<i32>,
    /// Set the variables that this descriptor holds, written as by `env -0`
    #[arg(long, value_name = "N")]
    env_fd: Option<RawFd>,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Write what happens (start, refusals, exit) to this file descriptor, as JSON lines
    #[arg(long, value_name = "N")]
    status_fd: Option<RawFd>,
    /// Append the same lines to this file
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Keep notices off stderr; a refusal is still said
    #[arg(short, long)]
    quiet: bool,
}

impl SandboxFlags {
    /// Sets `reporter` up, and returns the rest.
    pub(crate) fn apply(&self, flags: &Flags, reporter: &mut Reporter) -> Result<Options<'_>> {
        reporter.set_quiet(self.quiet);
        reporter.take_status_fd(self.status_fd)?;
        self.log.iter().try_for_each(|log| reporter.open_log(log, flags.workspace.as_deref()))?;
        let mut options = Options::default();
        (options.name, options.chdir, options.log) =
            (self.name.as_ref(), self.chdir.as_deref(), self.log.as_deref());
        options.is_static = cfg!(target_feature = "crt-static");
        Ok(options)
    }

    pub(crate) fn owner(&self) -> Result<Option<Owner>> {
        self.owner.map(Owner::open).transpose()
    }

    pub(crate) fn session<'a>(
        &self,
        flags: &Flags,
        command: &'a [OsString],
    ) -> Result<Session<'a>> {
        Session::new(&env_fd::add(self.env_fd, flags.clone())?, command)
    }
}
