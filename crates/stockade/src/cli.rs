//! The subcommands, and the help that goes with them.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use plan::Caller;

use crate::commands::{
    allow, ask, checkpoints, clean, completions, container, diff, doctor, env, exec, explain,
    profiles, ps, run, schema, selftest, start, stop, trust, undo, why,
};
use crate::mistakes;
use supervisor::events::Reporter;

const EXAMPLES: &str = "\
Examples:
  stockade claude                             an agent, in this repository
  stockade run --net none -- cargo test       with no network
  stockade run --secret GH_TOKEN -- gh pr list
  stockade run --read ~/notes --hide '**/*.pem' -- claude
  stockade explain -- claude                  what it would see, without running it

Exit status: the command's own; 124 after --timeout, 125 if stockade refused or
failed, 126 if the command is not executable, 127 if it is not found.";

const NAMED_EXAMPLE: &str = "\
Example:
  stockade start --name work --net none --memory 4G
  stockade exec work -- make test
  stockade stop work";

/// Runs a command with its project and tools, and none of your tokens, keys or daemon sockets.
#[derive(Parser)]
#[command(name = "stockade", version, after_help = EXAMPLES, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

// Only the subcommand that is used has its flags built.
#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run a command in the sandbox
    #[command(after_help = EXAMPLES)]
    Run(run::Arguments),
    /// Start a sandbox with no command, and print its name
    #[command(after_help = NAMED_EXAMPLE)]
    Start(start::Arguments),
    /// Run a command in a sandbox that `start` has made
    #[command(after_help = NAMED_EXAMPLE)]
    Exec(exec::Arguments),
    /// List the sandboxes that have a name
    Ps(ps::Arguments),
    /// End a sandbox, and all that runs in it
    Stop(stop::Arguments),
    /// Inside a sandbox: ask the user for a path, a host or a port, and wait for the answer
    #[command(
        after_help = "Example:\n  stockade ask --read ../library --reason 'to see its API'\n\nExit status: 0 if it is granted, 1 if it is not."
    )]
    Ask(ask::Arguments),
    /// Give a running sandbox a path, a host or a port, or answer what it has asked for
    #[command(
        after_help = "Examples:\n  stockade allow\n  stockade allow --write ../library --save"
    )]
    Allow(allow::Arguments),
    /// Review this project's .stockade.toml, and let it apply
    Trust(trust::Arguments),
    /// Show what the last launch here changed, ignored files and branches included
    #[command(after_help = "Examples:\n  stockade diff\n  stockade diff --stat")]
    Diff(diff::Arguments),
    /// Take back what the last launch here changed, or some of it
    #[command(after_help = "Examples:\n  stockade undo\n  stockade undo -- src/main.rs")]
    Undo(undo::Arguments),
    /// List the copies of this project that `diff` and `undo` can go back to
    Checkpoints(checkpoints::Arguments),
    #[command(name = launcher::named::STAGE_COMMAND, hide = true)]
    Stage,
    /// Show what a launch would do: names and paths, never values
    #[command(
        after_help = "Examples:\n  stockade explain -- claude\n  stockade explain --json --net none"
    )]
    Explain(explain::Arguments),
    /// Say whether a path, variable, host or request is allowed, and what would change that
    #[command(after_help = "Examples:\n  stockade why ~/.npmrc\n  stockade why GH_TOKEN -- claude")]
    Why(why::Arguments),
    /// Print the command's environment, values included
    #[command(after_help = "Example:\n  stockade env --profile claude --format json")]
    Env(env::Arguments),
    /// Run Docker or Podman with the same care for variables and secrets
    #[command(
        after_help = "Example:\n  stockade container --secret GH_TOKEN --mask -- docker run --rm my-image"
    )]
    Container(container::Arguments),
    /// Prove on this host that the sandbox holds
    Selftest(selftest::Arguments),
    #[command(name = ::selftest::SUBCOMMAND, hide = true)]
    Probe(selftest::Probe),
    /// Show what this host offers, and how to get the rest
    Doctor(doctor::Arguments),
    /// List the profiles: named sets of settings, such as one for each agent
    Profiles(profiles::Arguments),
    /// List or remove what stockade has stored: sandboxes' homes, and copies of projects' files
    Clean(clean::Arguments),
    /// Print the JSON Schema of config files or of events
    Schema(schema::Arguments),
    /// Print a shell's completion script
    Completions(completions::Arguments),
}

impl Command {
    pub(crate) fn from_arguments() -> Result<Self, clap::Error> {
        let words: Vec<_> = std::env::args_os().skip(1).collect();
        let plain = run::Arguments::without_flags(&words).map(Self::Run);
        let plain = plain.or_else(|| exec::Arguments::without_flags(&words).map(Self::Exec));
        match plain.map_or_else(|| Cli::try_parse().map(|cli| cli.command), Ok) {
            Err(mistake) if mistake.kind() == ErrorKind::InvalidSubcommand => {
                Self::of_agent(&words, mistake)
            }
            parsed => parsed.map_err(|mistake| mistakes::place_flag(mistake, &words)),
        }
    }

    /// `stockade claude`. If no profile names the first word, `mistake` suggests one that does.
    fn of_agent(words: &[OsString], mistake: clap::Error) -> Result<Self, clap::Error> {
        let agent = Ok(Self::Run(run::Arguments::of_command(words)));
        // The launch says what is wrong with the config.
        let Ok((config, _)) = supervisor::load_config([], &Caller::current()) else { return agent };
        let (agents, word) =
            (config.commands(), words.first().map(Path::new).and_then(Path::file_name));
        let word = word.unwrap_or_default().to_string_lossy();
        if agents.contains(&*word) {
            return agent;
        }
        Err(mistakes::suggest_command(mistake, &word, &agents))
    }

    /// Returns the exit status.
    pub(crate) fn run(self, reporter: &mut Reporter) -> Result<u8> {
        let done = match self {
            Self::Run(arguments) => run::run(&arguments, reporter),
            Self::Start(arguments) => start::run(&arguments, reporter),
            Self::Exec(arguments) => exec::run(arguments, reporter),
            Self::Ps(arguments) => ps::run(&arguments),
            Self::Stop(arguments) => stop::run(&arguments, reporter),
            Self::Ask(arguments) => return ask::run(arguments),
            Self::Allow(arguments) => allow::run(&arguments, reporter),
            Self::Trust(arguments) => trust::run(&arguments),
            Self::Diff(arguments) => diff::run(&arguments),
            Self::Undo(arguments) => undo::run(&arguments),
            Self::Checkpoints(arguments) => checkpoints::run(&arguments),
            Self::Stage => Ok(launcher::named::stage()?),
            Self::Schema(arguments) => schema::run(&arguments),
            Self::Doctor(arguments) => doctor::run(&arguments),
            Self::Env(arguments) => env::run(&arguments),
            Self::Container(arguments) => container::run(&arguments, reporter),
            Self::Explain(arguments) => explain::run(&arguments),
            Self::Selftest(arguments) => return selftest::run(&arguments),
            Self::Why(arguments) => why::run(&arguments),
            Self::Profiles(arguments) => profiles::run(&arguments),
            Self::Clean(arguments) => return clean::run(&arguments),
            Self::Completions(arguments) => completions::run(&arguments),
            Self::Probe(_) => selftest::probe(),
        };
        done.map(|()| 0)
    }
}
