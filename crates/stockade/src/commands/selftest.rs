//! `stockade selftest`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, CommandFactory, FromArgMatches, ValueEnum};
use launcher::Fault;
use policy::{Flags, Home};
use selftest::Conclusion;

use crate::cli::Cli;
use crate::output;
use supervisor::Session;

#[derive(Args)]
#[command(after_help = "\
Examples:
  stockade selftest
  stockade selftest --profile claude --require processes --format row

Exit status: 0 on a pass, 1 on a failed check, 125 if it could not test.")]
pub(crate) struct Arguments {
    /// How to show the result
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Every check, for people
    Table,
    /// Exactly one line, for a checklist
    Row,
    /// Every check, for programs
    Json,
}

/// The probe ignores its argument, which is there for others to find.
#[derive(Args)]
pub(crate) struct Probe {
    canary: Option<String>,
}

pub(crate) fn probe() -> Result<()> {
    selftest::serve().context("this subcommand is only for `stockade selftest`")
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    ensure!(
        arguments.flags.secrets_fd.is_none(),
        "the self-test plants secrets of its own; drop --secrets-fd"
    );
    let words = flags_for_run(&Session::new(&arguments.flags, &[])?.policy.home)?;
    let flags = Flags::from_arg_matches(&policy_parser().try_get_matches_from(&words)?)?;
    let session = Session::new(&flags, &[])?;

    launcher::defer_interruptions();
    let report = selftest::test(&session.request(), &words);
    if let Some(status) = launcher::interruption() {
        launcher::exit_like(status);
    }
    let report = report?;

    output::print(match arguments.format {
        Format::Table => report.table(wants_colour()),
        Format::Row => report.row(),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    })?;
    Ok(match report.verdict() {
        Conclusion::Pass => 0,
        Conclusion::Fail => 1,
        Conclusion::Inconclusive => Fault::Setup as u8,
    })
}

fn policy_parser() -> Command {
    Flags::augment_args(Command::new("policy").no_binary_name(true))
}

/// The caller's policy flags, spelt so that they mean the same in the scratch workspace. They are
/// read from the parser, so that no new flag can be left out.
fn flags_for_run(home: &Home) -> Result<Vec<OsString>> {
    let matches = Cli::command().try_get_matches()?;
    let (_, given) = matches.subcommand().context("no subcommand is given")?;
    // A stored home would be left behind. Even a locked profile accepts this.
    let stored = matches!(home, Home::Workspace | Home::Profile | Home::Temporary);
    let mut words = Vec::from_iter(stored.then(|| "--home=temporary".into()));

    for flag in policy_parser().get_arguments() {
        let (id, long) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
        if given.value_source(id) != Some(ValueSource::CommandLine) || (stored && id == "home") {
            continue;
        }
        if !flag.get_action().takes_values() {
            words.push(format!("--{long}").into());
            continue;
        }
        for value in given.get_raw(id).into_iter().flatten() {
            let mut word = OsString::from(format!("--{long}="));
            word.push(anchored(given, id, value).with_context(|| format!("cannot use --{long}"))?);
            words.push(word);
        }
    }
    Ok(words)
}

fn anchored(given: &ArgMatches, id: &str, value: &OsStr) -> io::Result<OsString> {
    if given.try_get_many::<PathBuf>(id).is_ok() && !Path::new(value).starts_with("~") {
        return path::absolute(value).map(Into::into);
    }
    Ok(value.into())
}

fn wants_colour() -> bool {
    io::stdout().is_terminal()
        && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
}
