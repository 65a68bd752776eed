//! `stockade run`.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use policy::Flags;
use supervisor::{Options, Reporter, Session};

#[derive(Args, Default)]
pub(crate) struct Arguments {
    /// Let the command take over this process. It then sees the host's other processes, and nothing
    /// watches or checks the workspace
    #[arg(long)]
    exec: bool,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Write JSON lines to this descriptor: refused, started, changed, lost, killed, blocked, exited
    #[arg(long, value_name = "N")]
    status_fd: Option<RawFd>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

impl Arguments {
    /// `stockade run -- COMMAND`, which is most launches, and has no flag to build a parser for.
    pub(crate) fn without_flags(words: impl Iterator<Item = OsString>) -> Option<Self> {
        let mut words = words.skip(1);
        let is_plain = words.next()? == "run" && words.next()? == "--";
        let command: Vec<OsString> = words.filter(|_| is_plain).collect();
        (!command.is_empty()).then(|| Self { command, ..Self::default() })
    }
}

pub(crate) fn run(arguments: &Arguments, reporter: &mut Reporter) -> Result<()> {
    if let Some(fd) = arguments.status_fd {
        *reporter = Reporter::open(fd)?;
    }
    let session = Session::new(&arguments.flags, &arguments.command)?;
    let mut options = Options::default();
    (options.exec, options.chdir) = (arguments.exec, arguments.chdir.as_deref());
    options.is_static = cfg!(target_feature = "crt-static");
    launcher::exit_like(supervisor::run(&session, &options, reporter)?)
}
