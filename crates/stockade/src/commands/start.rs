//! `stockade start`.

use anyhow::Result;
use clap::{Args, value_parser};
use policy::{Flags, Period};
use supervisor::Session;
use supervisor::control::Lifetime;
use supervisor::events::Reporter;

use crate::output;
use crate::sandbox_flags::SandboxFlags;

#[derive(Args)]
pub(crate) struct Arguments {
    /// End the sandbox when this process exits
    #[arg(long, value_name = "PID", value_parser = value_parser!(i32).range(1..))]
    owner: Option<i32>,
    /// End the sandbox once no `exec` has run for this long
    #[arg(long, value_name = "DURATION")]
    idle: Option<Period>,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn run(arguments: &Arguments, reporter: &mut Reporter) -> Result<()> {
    let options = arguments.sandbox.apply(&arguments.flags, reporter)?;
    let lifetime = Lifetime::new(arguments.owner, arguments.idle)?;
    let session = Session::new(&arguments.flags, &[])?;
    output::print(supervisor::start(&session, &options, lifetime, reporter)? + "\n")
}
