//! One sandbox, from its plan to its exit status.

use std::mem;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, ExitStatus};

use anyhow::Result;
use gateway::Authority;
use launcher::{Begun, Fault, Filter, Running};
use plan::{Kernel, Plan, Request};
use policy::{Environment, Protection, Redactor, Stored};
use rustix::process::Signal;

use crate::reporter::Reporter;
use crate::session::Session;
use crate::text::say;
use crate::workspace_report::WorkspaceReport;
use crate::{exec_hint, masking, network, report, sources};

/// What `run` takes besides a policy.
#[derive(Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether the command takes over this process.
    pub exec: bool,
    /// Where it starts, if not in the current directory.
    pub chdir: Option<&'a Path>,
    /// Whether the program is linked statically, which only its own crate can tell.
    pub is_static: bool,
}

/// Runs the session's command, and returns how stockade should end. After an error, the command
/// has not run.
pub fn run(
    session: &Session<'_>,
    options: &Options<'_>,
    reporter: &Reporter,
) -> Result<ExitStatus> {
    let authority = network::authority(session)?;
    let certificate = authority.as_ref().map(Authority::pem);
    let mut request = session.request();
    (request.authority, request.chdir, request.exec) =
        (certificate.as_deref(), options.chdir, options.exec);

    // There is no way back out of a namespace, so for --exec the kernel is tried first.
    let kernel = if options.exec { launcher::probe_kernel()? } else { launcher::presume_kernel()? };
    // Masked streams need the secrets, and so the whole plan.
    let (can_begin, mut begun) = (!options.exec && !request.policy.mask, None);
    let mut plan = Plan::with_foundation(&request, &kernel, |foundation| {
        // If this fails, so does the start below, which says why.
        if can_begin && foundation.layers.namespaces {
            begun = Begun::new(foundation, Redactor::new(request.selection)).ok();
        }
    })?;
    let stored = sources::fetch(&request)?;
    let environment = Environment::new(request.selection, &stored, &plan.variables)?;
    let gateway = network::prepare(&plan, &environment, authority)?;
    plan.notices.iter().for_each(|line| say(line));
    if options.exec {
        // By the time that the exec fails, the host's files are out of our view too.
        let hint = exec_hint::find(&plan, &environment);
        let Err(error) = launcher::exec(&plan, &environment, || {
            reporter.started(process::id(), &plan.missing())
        });
        return Err(error.advise(|| hint).into());
    }

    let begun = begun.filter(|begun| begun.carries(&plan));
    let mut running = match start(begun, &request, &plan, &stored, &environment) {
        Ok(running) => running,
        Err(error) => {
            plan = plan_again(&request, &kernel, &plan, error)?;
            let environment = Environment::new(request.selection, &stored, &plan.variables)?;
            start(None, &request, &plan, &stored, &environment)?
        }
    };
    if options.is_static && gateway.is_some() {
        launcher::resolve_without_modules();
    }
    let gateway = gateway.and_then(|gateway| network::start(gateway, &plan, &mut running));
    reporter.started(running.pid(), &plan.missing());

    let mut is_checked = false;
    let status = running.finish(|kept| {
        let report = WorkspaceReport { plan: &plan, request: &request, stored: &stored, reporter };
        report.shadows(kept);
        is_checked = report.exit_check();
    });
    let status = status.unwrap_or_else(|cause| {
        report::killed(&cause, reporter);
        ExitStatus::from_raw(Signal::KILL.as_raw())
    });
    gateway.into_iter().for_each(|gateway| report::hosts(&gateway.finish(), reporter));
    reporter.exited(status);
    // The program ends next. To free these would first copy each page that init once shared.
    mem::forget((plan, environment));
    if status.success()
        && !is_checked
        && request.policy.require.contains(&Protection::WorkspaceHooks)
    {
        say(
            "workspace-hooks is required, so the exit status is 125 although the command succeeded",
        );
        return Ok(ExitStatus::from_raw((Fault::Setup as i32) << 8));
    }
    Ok(status)
}

fn start(
    begun: Option<Begun>,
    request: &Request<'_>,
    plan: &Plan,
    stored: &Stored,
    environment: &Environment,
) -> Result<Running, launcher::Error> {
    let filters = request.policy.mask.then(|| masking::filters(request.selection, stored));
    let filters = filters.as_ref().map(|filters| filters as &dyn Fn() -> Filter);
    let started = match begun {
        Some(begun) => begun.start(plan, environment),
        None => launcher::start(plan, environment, filters, Redactor::new(request.selection)),
    };
    started.map_err(|error| error.advise(|| exec_hint::find(plan, environment)))
}

/// After a `failure` to start: the plan for the kernel as it is, if that lacks a layer that was
/// `presumed`. Any other failure stands, so none leads to a weaker sandbox.
fn plan_again(
    request: &Request<'_>,
    presumed: &Kernel,
    first: &Plan,
    failure: launcher::Error,
) -> Result<Plan> {
    let may_be_weaker = failure.fault() == Fault::Setup && first.layers.namespaces;
    let actual = may_be_weaker.then(launcher::probe_kernel).and_then(Result::ok);
    let plan =
        Plan::for_kernel(request, &actual.filter(|actual| actual != presumed).ok_or(failure)?)?;
    plan.notices.iter().filter(|line| !first.notices.contains(line)).for_each(|line| say(line));
    Ok(plan)
}
