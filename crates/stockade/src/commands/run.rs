//! `stockade run`.

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use policy::Flags;
use supervisor::events::Reporter;

use crate::sandbox_flags::SandboxFlags;

#[derive(Args, Default)]
pub(crate) struct Arguments {
    /// Let the command take over this process. It then sees the host's other processes, and nothing
    /// watches or checks the workspace
    #[arg(long, conflicts_with_all = ["name", "owner"])]
    exec: bool,
    #[command(flatten)]
    sandbox: SandboxFlags,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

impl Arguments {
    /// `stockade run -- COMMAND`, which is most launches, and has no flag to build a parser for.
    pub(crate) fn without_flags(words: &[OsString]) -> Option<Self> {
        let [verb, dashes, command @ ..] = words else { return None };
        let is_plain = verb == "run" && dashes == "--" && !command.is_empty();
        is_plain.then(|| Self::of_command(command))
    }

    pub(crate) fn of_command(command: &[OsString]) -> Self {
        Self { command: command.into(), ..Self::default() }
    }
}

pub(crate) fn run(arguments: &Arguments, reporter: &mut Reporter) -> Result<()> {
    let mut options = arguments.sandbox.apply(&arguments.flags, reporter)?;
    options.exec = arguments.exec;
    let session = arguments.sandbox.session(&arguments.flags, &arguments.command)?;
    // After the descriptors that the flags name, so that its own is not taken for one of them.
    let owner = arguments.sandbox.owner()?;
    launcher::exit_like(supervisor::run(&session, &options, owner, reporter)?)
}
