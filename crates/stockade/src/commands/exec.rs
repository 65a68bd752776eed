//! `stockade exec`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use policy::{Flags, Period};
use supervisor::control::{self, Exec, Name};
use supervisor::events::Reporter;
use supervisor::{env_fd, secrets_fd};

#[derive(Args)]
pub(crate) struct Arguments {
    /// The sandbox's name
    name: Name,
    /// Start in this folder [default: the current one if it is in view, else the sandbox's]
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Pass a variable (or a glob of ordinary ones), or set one
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// Set the variables that this descriptor holds, written as by `env -0`
    #[arg(long, value_name = "N")]
    env_fd: Option<RawFd>,
    /// Deliver a secret
    #[arg(long, value_name = "NAME")]
    secret: Vec<OsString>,
    /// Read a JSON object of secrets from this descriptor, as if they were exported
    #[arg(long, value_name = "N")]
    secrets_fd: Option<RawFd>,
    /// End the command after this time, such as 90s or 2h; the exit status is then 124
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
    /// Write this command's events to this descriptor, as JSON lines
    #[arg(long, value_name = "N")]
    status_fd: Option<RawFd>,
    /// Keep notices off stderr; a refusal is still said
    #[arg(short, long)]
    quiet: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Arguments {
    /// `stockade exec NAME -- COMMAND`, which has no flag to build a parser for.
    pub(crate) fn without_flags(words: &[OsString]) -> Option<Self> {
        let [verb, name, dashes, command @ ..] = words else { return None };
        (verb == "exec" && dashes == "--" && !command.is_empty()).then_some(Self {
            name: name.to_str()?.parse().ok()?,
            chdir: None,
            env: Vec::new(),
            env_fd: None,
            secret: Vec::new(),
            secrets_fd: None,
            timeout: None,
            status_fd: None,
            quiet: false,
            command: command.into(),
        })
    }
}

pub(crate) fn run(arguments: Arguments, reporter: &mut Reporter) -> Result<()> {
    reporter.set_quiet(arguments.quiet);
    let status = reporter.take_status_fd(arguments.status_fd)?;
    let offered = arguments.secrets_fd.map(secrets_fd::read).transpose()?.unwrap_or_default();
    let values = offered
        .iter()
        .map(|(name, value)| (name.clone(), OsStr::from_bytes(value.expose()).into()));
    let mut flags = Flags::default();
    flags.env = arguments.env;
    let Flags { env, repeated_env, .. } = env_fd::add(arguments.env_fd, flags)?;
    let names_any = [&env, &repeated_env, &arguments.secret].iter().any(|list| !list.is_empty());
    let exec = Exec {
        command: arguments.command,
        cwd: env::current_dir().ok().map(Into::into),
        chdir: arguments.chdir.map(Into::into),
        env,
        repeated_env,
        secrets: arguments.secret,
        variables: if names_any { values.chain(env::vars_os()).collect() } else { Vec::new() },
        offered: offered.keys().cloned().collect(),
        timeout: arguments.timeout.map(Period::duration),
    };
    launcher::exit_like(control::exec(&arguments.name, exec, status, reporter)?)
}
