//! `stockade stop`.

use anyhow::Result;
use clap::Args;
use supervisor::control::{self, Name};
use supervisor::events::Reporter;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The sandbox's name
    name: Name,
    /// Keep its last notices off stderr
    #[arg(short, long)]
    quiet: bool,
}

pub(crate) fn run(arguments: &Arguments, reporter: &mut Reporter) -> Result<()> {
    reporter.set_quiet(arguments.quiet);
    launcher::exit_like(control::stop(&arguments.name, reporter)?)
}
