//! `stockade completions`.

use anyhow::Result;
use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::output;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The shell to write the script for
    shell: Shell,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    // The generator would offer hidden subcommands, and panics if it cannot write.
    let cli = Cli::command();
    let shown = cli.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut cli = Command::new("stockade").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut cli, "stockade", &mut script);
    output::print(script)
}
