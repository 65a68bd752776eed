//! `stockade start`.

use anyhow::Result;
use clap::Args;
use policy::{Flags, Period};
use supervisor::control::Lifetime;
use supervisor::events::Reporter;

use crate::output;
use crate::sandbox_flags::SandboxFlags;

#[derive(Args)]
pub(crate) struct Arguments {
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
    let session = arguments.sandbox.session(&arguments.flags, &[])?;
    let lifetime =
        Lifetime { owner: arguments.sandbox.owner()?, idle: arguments.idle.map(Period::duration) };
    output::print(supervisor::start(&session, &options, lifetime, reporter)? + "\n")
}
