//! The command line: parses it, runs one subcommand, and turns a failure into its exit status.

#![forbid(unsafe_code)]
#![cfg_attr(target_env = "gnu", no_main)]

mod changes;
mod cli;
mod commands;
mod grant_flags;
mod mistakes;
mod output;
mod pager;
mod prompt;
mod sandbox_flags;
mod stand_ins;

use std::{env, io};

use supervisor::Refusal;
use supervisor::events::Reporter;

use crate::cli::Command;

launcher::entry!(exit_status);

fn exit_status() -> u8 {
    if let Some(status) = stand_ins::run(env::args_os()) {
        return status;
    }
    if let Some(level) =
        env::var("STOCKADE_LOG").ok().and_then(|level| level.parse::<tracing::Level>().ok())
    {
        tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level).init();
    }
    let mut reporter = Reporter::default();
    let outcome = match Command::from_arguments() {
        Ok(command) => command.run(&mut reporter),
        Err(help) if !help.use_stderr() => help.print().map(|()| 0).map_err(Into::into),
        Err(mistake) => {
            reporter = Reporter::from_unparsed(env::args_os());
            Err(mistakes::usage_error(&mistake))
        }
    };
    outcome.unwrap_or_else(|error| {
        let refusal = Refusal::of(&error);
        output::say(&refusal.message);
        reporter.refused(&refusal);
        reporter.finish();
        refusal.code()
    })
}
