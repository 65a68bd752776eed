//! `stockade run`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::Result;
use clap::Args;
use launcher::Fault;
use plan::{Host, Plan};
use policy::{Environment, Flags};

use crate::output;
use crate::session::Session;
use crate::status::Status;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Leave no parent: the command takes over this process. Gives up `processes`
    #[arg(long)]
    exec: bool,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Write JSON lines to this descriptor: refused, started, exited
    #[arg(long, value_name = "N")]
    status_fd: Option<RawFd>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn run(arguments: &Arguments, status: &mut Status) -> Result<ExitCode> {
    if let Some(fd) = arguments.status_fd {
        *status = Status::open(fd)?;
    }
    let session = Session::new(&arguments.flags, &arguments.command)?;
    let mut request = session.request();
    request.chdir = arguments.chdir.as_deref();
    request.exec = arguments.exec;

    let mut said = BTreeSet::new();
    let mut prepare = |host: &Host| -> Result<(Plan, Environment)> {
        let plan = Plan::new(&request, host)?;
        let environment = Environment::new(&session.selection, &plan.variables)?;
        plan.notices
            .iter()
            .filter(|line| said.insert((*line).clone()))
            .for_each(|line| output::say(line));
        Ok((plan, environment))
    };

    if arguments.exec {
        // There is no way back out of a namespace, so the host is tried first.
        let (plan, environment) = prepare(&launcher::probe())?;
        match launcher::exec(&plan, &environment, || {
            status.started(process::id(), &plan.missing())
        })? {}
    }

    let mut host = launcher::presume();
    let mut probed = false;
    let (plan, running) = loop {
        let (plan, environment) = prepare(&host)?;
        match launcher::spawn(&plan, &environment) {
            Ok(running) => break (plan, running),
            // If the host is weaker than we presumed, plan for what it is.
            Err(error) if error.fault() == Fault::Setup && plan.layers.namespaces && !probed => {
                let actual = launcher::probe();
                if actual == host {
                    return Err(error.into());
                }
                (host, probed) = (actual, true);
            }
            Err(error) => return Err(error.into()),
        }
    };
    status.started(running.pid(), &plan.missing());
    let outcome = running.wait();
    status.exited(outcome);
    launcher::exit_like(outcome)
}
