//! The flags that `run` and `start` share, other than the policy's.

use std::os::fd::RawFd;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use policy::Flags;
use supervisor::Options;
use supervisor::control::Name;
use supervisor::events::Reporter;

#[derive(Args, Default)]
pub(crate) struct SandboxFlags {
    /// The name by which `exec` and `stop` find the sandbox
    #[arg(long)]
    name: Option<Name>,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Write events to this descriptor, as JSON lines
    #[arg(long, value_name = "N")]
    status_fd: Option<RawFd>,
    /// Append the events to this file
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
}
