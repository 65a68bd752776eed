//! `stockade schema`.

use anyhow::Result;
use clap::{Args, ValueEnum};
use policy::Config;
use supervisor::events;

use crate::output;

#[derive(Args)]
pub(crate) struct Arguments {
    /// What to describe
    subject: Subject,
}

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    /// A config file, for an editor or a linter
    Config,
    /// One line of --status-fd or --log
    Events,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let schema = match arguments.subject {
        Subject::Config => Config::schema(),
        Subject::Events => events::schema(),
    };
    output::print(format!("{schema:#}\n"))
}
