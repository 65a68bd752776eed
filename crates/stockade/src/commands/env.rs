//! `stockade env`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use plan::{Kernel, Plan};
use policy::{Environment, Flags, Limits};

use crate::output;
use supervisor::{Session, sources};

#[derive(Args)]
pub(crate) struct Arguments {
    /// How to print it
    #[arg(long, default_value = "lines")]
    format: Format,
    /// The command, which only chooses the profile
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// NAME=VALUE and a newline
    Lines,
    /// NAME=VALUE and a NUL byte
    Nul,
    /// One object of names and values
    Json,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let mut session = Session::new(&arguments.flags, &arguments.command)?;
    session.policy.limits = Limits::default();
    session.selection.refuse_brokered()?;
    let request = session.request();
    // Nothing is confined here, so neither a weak host nor a missing workspace is a reason to refuse.
    let own = match Plan::for_kernel(&request, &Kernel::complete()) {
        Err(plan::Error::NoWorkspace(_)) => session.callers(&["HOME"]),
        plan => plan?.variables,
    };
    let environment = Environment::new(&session.selection, &sources::fetch(&session)?, &own)?;
    let bytes = match arguments.format {
        Format::Lines => separated(&environment, b'\n')?,
        Format::Nul => separated(&environment, 0)?,
        Format::Json => as_json(&environment)?,
    };
    session.selection.notices().iter().for_each(|line| output::say(line));
    output::print(bytes)
}

fn separated(environment: &Environment, end: u8) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for (name, value) in environment.iter() {
        let entry = [name.as_bytes(), value.expose()].join(&b'=');
        let breaks = end == b'\n' && entry.iter().any(|byte| b"\n\r".contains(byte));
        ensure!(
            !breaks,
            "cannot print {} as a line: it holds a newline; use --format nul or json",
            name.display()
        );
        bytes.extend(entry.into_iter().chain([end]));
    }
    Ok(bytes)
}

fn as_json(environment: &Environment) -> Result<Vec<u8>> {
    let mut object = BTreeMap::new();
    for (name, value) in environment.iter() {
        let text = name.to_str().zip(str::from_utf8(value.expose()).ok());
        let (name, value) = text.with_context(|| {
            format!("cannot print {} as JSON: it is not UTF-8; use --format nul", name.display())
        })?;
        object.insert(name, value);
    }
    Ok((serde_json::to_string(&object)? + "\n").into_bytes())
}
