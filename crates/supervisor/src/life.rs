//! One sandbox, from its plan to its exit status.

use std::os::fd::AsFd;
use std::path::Path;
use std::process::{self, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;
use std::{mem, thread};

use anyhow::{Result, ensure};
use gateway::Authority;
use launcher::named::{self, Side};
use launcher::{Begun, Fault, Purpose, Running, Usage};
use plan::Plan;
use policy::{Environment, Limit, Protection, Redactor};

use crate::checkpoints::{self, LaunchCheckpoint};
use crate::control::{self, Claim, Lifetime, Name, Server};
use crate::events::{Event, Reporter};
use crate::grants::{self, Granter, Requests};
use crate::inner::InnerServer;
use crate::launch::Launch;
use crate::network::{self, Network};
use crate::owner::Owner;
use crate::refusal::{Kind, Refusal};
use crate::session::Session;
use crate::workspace_report::WorkspaceReport;
use crate::{report, sources};

/// What `run` and `start` take besides a policy.
#[derive(Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether the command takes over this process.
    pub exec: bool,
    /// Where it starts, if not in the current directory.
    pub chdir: Option<&'a Path>,
    /// The name that the caller chose.
    pub name: Option<&'a Name>,
    /// The file that the reporter appends to.
    pub log: Option<&'a Path>,
    /// Whether the program is linked statically, which only its own crate can tell.
    pub is_static: bool,
}

/// Runs the session's command, and returns how stockade should end. After an error, the command
/// has not run.
pub fn run(
    session: &Session<'_>,
    options: &Options<'_>,
    owner: Option<Owner>,
    reporter: &Reporter,
) -> Result<ExitStatus> {
    launcher::adopt_terminal();
    let is_named = options.name.is_some() || session.policy.named && !options.exec;
    let purpose = if is_named { Purpose::MoreCommands } else { Purpose::OneCommand };
    let authority = network::authority(session)?;
    let certificate = authority.as_ref().map(Authority::pem);
    let (mut launch, begun, claim) =
        prepare(session, options, purpose, authority.zip(certificate.as_deref()), reporter)?;
    if options.exec {
        let Err(error) = launch.exec(reporter);
        return Err(error);
    }
    claim.iter().try_for_each(|claim| claim.publish(&launch.plan))?;
    let running = launch.start(begun, reporter)?;
    launch.announce(running.pid(), reporter);
    owner.into_iter().for_each(|owner| owner.end_command_with_it(running.pid(), reporter));
    let control = claim.map(|claim| (claim, Lifetime::default()));
    Ok(supervise(launch, running, control, session, options, reporter))
}

/// Leaves a sandbox with no command running, and returns its name once it is ready.
pub fn start(
    session: &Session<'_>,
    options: &Options<'_>,
    lifetime: Lifetime,
    reporter: &Reporter,
) -> Result<String> {
    let problem = "cannot use --keep-fd with `start`: there is no command to keep it for; drop it";
    ensure!(session.policy.keep_fds.is_empty(), Kind::Usage.because(problem));
    let authority = network::authority(session)?;
    let certificate = authority.as_ref().map(Authority::pem);
    let (mut launch, _, claim) = prepare(
        session,
        options,
        Purpose::LaterCommands,
        authority.zip(certificate.as_deref()),
        reporter,
    )?;
    let (caller, detached) = match named::detach()? {
        Side::Detached(caller, detached) => (caller, detached),
        Side::Caller(supervisor) => {
            // The name is the supervisor's from now on.
            mem::forget(claim);
            control::wait_for_answer(&supervisor, reporter)?
                .ok_or(Kind::Setup.because("the sandbox was killed while it was being built"))?;
            return Ok(launch.name.unwrap_or_default());
        }
    };

    let for_caller = reporter.for_client(None, None);
    let started = detached.map_err(Into::into).and_then(|()| {
        claim.iter().try_for_each(|claim| claim.publish(&launch.plan))?;
        launch.start(None, &for_caller)
    });
    match started {
        Ok(running) => {
            launch.announce(process::id(), reporter);
            // A caller that has died would never learn the name.
            if control::answer(caller, for_caller, Ok(ExitStatus::default())) {
                supervise(
                    launch,
                    running,
                    claim.map(|claim| (claim, lifetime)),
                    session,
                    options,
                    reporter,
                );
            } else {
                drop((running, claim));
            }
        }
        Err(error) => {
            drop((launch, claim));
            control::answer(caller, for_caller, Err(Refusal::of(&error)));
        }
    }
    process::exit(0)
}

/// Plans, claims the name, and fetches the secrets. The sandbox may have been begun meanwhile.
fn prepare<'a>(
    session: &'a Session<'_>,
    options: &Options<'a>,
    purpose: Purpose,
    authority: Option<(Authority, &'a str)>,
    reporter: &Reporter,
) -> Result<(Launch<'a>, Option<Begun>, Option<Claim>)> {
    let (mut request, (authority, certificate)) = (session.request(), authority.unzip());
    (request.authority, request.chdir, request.log) = (certificate, options.chdir, options.log);
    request.is_named = purpose != Purpose::OneCommand;
    (request.exec, request.expects_commands) = (options.exec, purpose == Purpose::LaterCommands);

    // A launch that has presumed wrongly starts over. But there is no way back out of --exec's namespaces,
    // and a checkpoint is of the files that one plan lets the command change.
    let has_checkpoint = checkpoints::is_wanted(&request)?;
    let may_presume = !options.exec && !has_checkpoint;
    let kernel = if may_presume { launcher::presume_kernel()? } else { launcher::probe_kernel()? };
    // Masked streams need the secrets, and so the whole plan.
    let can_begin = !options.exec && !request.policy.mask && !request.expects_commands;
    let mut begun = None;
    let plan = Plan::with_foundation(&request, &kernel, may_presume, |foundation| {
        let begun = &mut begun;
        // If either step fails, so does the later start, which says why.
        if can_begin && foundation.layers.namespaces && foundation.limits.cgroup.is_none() {
            *begun = Begun::new(foundation, purpose, Redactor::new(request.selection)).ok();
        }
        |view| *begun = begun.take().and_then(|own| own.lay(view).ok())
    })?;
    let claim = match purpose {
        Purpose::OneCommand => None,
        // Nobody asked for this name, so the launch can do without.
        Purpose::MoreCommands if options.name.is_none() => {
            Claim::new(&plan, None, reporter.id()).ok()
        }
        _ => Some(Claim::new(&plan, options.name, reporter.id())?),
    };
    let stored = sources::fetch(session)?;
    let environment = Environment::new(request.selection, &stored, &plan.variables)?;
    let gateway = network::prepare(&plan, &environment, authority)?;
    let mut notices = plan.notices.clone();
    let take = || LaunchCheckpoint::take(&plan, &request, reporter.is_quiet(), &mut notices);
    let checkpoint = has_checkpoint.then(take).transpose()?.flatten();
    notices.iter().for_each(|line| reporter.say(line));
    let name = claim.as_ref().map(|claim| claim.name().into());
    Ok((
        Launch {
            request,
            plan,
            stored,
            environment,
            gateway,
            checkpoint,
            notices,
            name,
            kernel,
            purpose,
            deadline: None,
            known_secrets: Arc::default(),
        },
        begun,
        claim,
    ))
}

/// Waits until the sandbox has ended, and reports on it.
fn supervise(
    mut launch: Launch<'_>,
    mut running: Running,
    control: Option<(Claim, Lifetime)>,
    session: &Session<'_>,
    options: &Options<'_>,
    reporter: &Reporter,
) -> ExitStatus {
    if options.is_static && launch.gateway.is_some() {
        launcher::resolve_without_modules();
    }
    if launch.gateway.is_some() {
        launch.known_secrets.hide(session.selection.secret_values(&launch.stored));
    }
    let (news, to_notify) = mpsc::channel();
    let requests = Arc::new(Requests::new(news));
    let can_grow = launch.name.is_some() && !session.policy.locked;
    let network = Network::start(
        &mut launch,
        &mut running,
        can_grow.then(|| Arc::clone(&requests)),
        reporter,
    );
    let timed_out = Arc::new(AtomicBool::new(false));
    let (limits, flag, teller) = (session.policy.limits, Arc::clone(&timed_out), reporter.clone());
    running.on_limit(move |limit| {
        flag.fetch_or(limit == Limit::Timeout, Ordering::Relaxed);
        report::limit(limit, &limits, &teller);
    });

    let granter = Granter::new(&launch, running.widener(), network, requests, reporter);
    let inner =
        running.take_inner_socket().map(|own| InnerServer::new(own.into(), &granter, reporter));
    let status = match control.and_then(|control| Some((control, running.take_entrance()?))) {
        Some(((claim, lifetime), entrance)) => thread::scope(|scope| {
            let (request, name) = (&launch.request, claim.name().to_owned());
            let news = to_notify.into_iter().map_while(|own| own).filter(|_| request.policy.notify);
            let notifier =
                move || news.for_each(|pending| grants::notify(request, &name, &pending));
            thread::Builder::new().spawn_scoped(scope, notifier).ok();
            let status = Server::new(session, &granter, entrance, claim, reporter)
                .serve(lifetime, || {
                    finish(&granter, inner.as_ref(), running, &timed_out, reporter)
                });
            granter.requests.close();
            status
        }),
        None => finish(&granter, inner.as_ref(), running, &timed_out, reporter),
    };
    mem::forget(inner);
    mem::forget(granter);
    reporter.finish();
    // The program ends next. Freeing this would fault in the copy-on-write pages shared with init.
    mem::forget(launch);
    status
}

fn finish(
    granter: &Granter<'_>,
    inner: Option<&InnerServer<'_>>,
    running: Running,
    timed_out: &AtomicBool,
    reporter: &Reporter,
) -> ExitStatus {
    let Launch { request, plan, stored, checkpoint, .. } = granter.launch;
    let (began, mut ended, mut is_checked) = (Instant::now(), None, false);
    let afterwards = |kept, usage| {
        ended = Some((began.elapsed(), usage));
        let cwd = request.caller.cwd.as_deref().filter(|_| !request.expects_commands);
        let (within, said, run_outside) =
            (Path::new("/"), &Default::default(), &Default::default());
        let report =
            WorkspaceReport { plan, request, stored, reporter, within, said, run_outside, cwd };
        report.shadows(kept);
        is_checked = report.exit_check();
        for (within, plan) in &granter.paths().writable {
            is_checked &= WorkspaceReport { plan, within, ..report }.exit_check();
        }
        checkpoint.iter().for_each(|own| own.end(run_outside.take(), reporter));
    };
    let status = thread::scope(|scope| {
        let serve = || {
            let serve = move || inner.into_iter().for_each(|own| own.serve(scope));
            thread::Builder::new().spawn_scoped(scope, serve).ok();
        };
        let renewer = granter.network.renewer.as_ref();
        if let Some(renewer) = renewer {
            thread::Builder::new().spawn_scoped(scope, || renewer.serve(request, reporter)).ok();
        }
        let status =
            running.finish_watching(inner.map(|own| own.listener.as_fd()), serve, afterwards);
        inner.inspect(|own| own.close());
        renewer.inspect(|own| own.close());
        status
    });
    let status = match status {
        Ok(_) if timed_out.load(Ordering::Relaxed) => report::timed_out(),
        Ok(status) => status,
        Err(cause) => report::killed(&cause.to_string(), reporter),
    };
    report::hosts(granter.network.finish(), reporter);
    // An agent that cannot log in may still exit with 0.
    if !status.success() || plan.command.first().is_some_and(|own| request.policy.is_for(own)) {
        granter.network.keys.report_unused(reporter);
    }
    let (time, usage): (_, Usage) = ended.unwrap_or_default();
    reporter.emit(&Event::exited(status, time, usage));
    if status.success()
        && !is_checked
        && request.policy.require.contains(&Protection::WorkspaceHooks)
    {
        reporter.say(
            "workspace-hooks is required, so the exit status is 125 although the command succeeded",
        );
        return report::exit_code(Fault::Setup as i32);
    }
    status
}
