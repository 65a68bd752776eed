//! `stockade run`.

use std::ffi::OsString;
use std::mem;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process;

use anyhow::Result;
use clap::Args;
use launcher::{Fault, Filter};
use plan::Plan;
use policy::{Environment, Flags};

use crate::session::Session;
use crate::status::Status;
use crate::{masking, network, output, sources, unseen};

#[derive(Args, Default)]
pub(crate) struct Arguments {
    /// Leave no parent: the command takes over this process. Gives up `processes`
    #[arg(long)]
    exec: bool,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,
    /// Write JSON lines to this descriptor: refused, started, changed, blocked, exited
    #[arg(long, value_name = "N")]
    status_fd: Option<RawFd>,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

impl Arguments {
    /// `stockade run -- COMMAND`, which is most launches, and has no flag to build a parser for.
    pub(crate) fn without_flags(words: impl Iterator<Item = OsString>) -> Option<Self> {
        let mut words = words.skip(1);
        let is_plain = words.next()? == "run" && words.next()? == "--";
        let command: Vec<OsString> = words.filter(|_| is_plain).collect();
        (!command.is_empty()).then(|| Self { command, ..Self::default() })
    }
}

pub(crate) fn run(arguments: &Arguments, status: &mut Status) -> Result<()> {
    if let Some(fd) = arguments.status_fd {
        *status = Status::open(fd)?;
    }
    let session = Session::new(&arguments.flags, &arguments.command)?;
    let authority = network::authority(&session.selection)?;
    let certificate = authority.as_ref().map(gateway::Authority::pem);
    let mut request = session.request();
    request.authority = certificate.as_deref();
    request.chdir = arguments.chdir.as_deref();
    request.exec = arguments.exec;

    // There is no way back out of a namespace, so for --exec the host is tried first.
    let host = if arguments.exec { launcher::probe() } else { launcher::presume() };
    let mut plan = Plan::new(&request, &host)?;
    let stored = sources::fetch(&request)?;
    let environment = |plan: &Plan| Environment::new(&session.selection, &stored, &plan.variables);
    let first = environment(&plan)?;
    let gateway = network::prepare(&plan, &first, authority)?;
    plan.notices.iter().for_each(|line| output::say(line));
    if arguments.exec {
        // By the time that the exec fails, the host's files are out of our view too.
        let advice = unseen::advice(&plan, &first);
        let Err(error) =
            launcher::exec(&plan, &first, || status.started(process::id(), &plan.missing()));
        return Err(error.advise(|| advice).into());
    }

    let filters = session.policy.mask.then(|| masking::filters(&session.selection, &stored));
    let filters = filters.as_ref().map(|filters| filters as &dyn Fn() -> Filter);
    let running = match launcher::spawn(&plan, &session.selection, &first, filters) {
        // If the host is weaker than we presumed, plan for what it is.
        Err(error) if error.fault() == Fault::Setup && plan.layers.namespaces => {
            let actual = launcher::probe();
            if actual == host {
                return Err(error.into());
            }
            let said = mem::replace(&mut plan, Plan::new(&request, &actual)?).notices;
            plan.notices
                .iter()
                .filter(|line| !said.contains(line))
                .for_each(|line| output::say(line));
            launcher::spawn(&plan, &session.selection, &environment(&plan)?, filters)
        }
        result => result,
    };
    let mut running = running.map_err(|error| error.advise(|| unseen::advice(&plan, &first)))?;
    let gateway = gateway.and_then(|gateway| network::start(gateway, &plan, &mut running));
    status.started(running.pid(), &plan.missing());
    let outcome = running.wait(|| crate::report::hooks(&plan, status));
    gateway.into_iter().for_each(|gateway| network::report(&gateway.finish(), status));
    status.exited(outcome);
    launcher::exit_like(outcome)
}
