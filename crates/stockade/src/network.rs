//! Joins the gateway to a launch, and reports what it refused.

use std::collections::BTreeSet;

use anyhow::Result;
use gateway::{Authority, Gateway, Refusal, Sockets};
use launcher::Running;
use plan::Plan;
use policy::{Environment, Selection};

use crate::output::say;
use crate::status::Status;

/// The broker's authority, if a secret needs one.
pub(crate) fn authority(selection: &Selection) -> Result<Option<Authority>> {
    let needed = selection.network().needs_gateway() && selection.brokered().next().is_some();
    Ok(needed.then(Authority::new).transpose()?)
}

/// The gateway, if the plan has one.
pub(crate) fn prepare(
    plan: &Plan,
    environment: &Environment,
    authority: Option<Authority>,
) -> Result<Option<Gateway>> {
    let create =
        || Gateway::new(&plan.net, environment.brokered().to_vec(), authority, &plan.trusted_roots);
    Ok(plan.net.needs_gateway().then(create).transpose()?)
}

/// The command is running by now. If this fails, it has no network.
pub(crate) fn start(
    gateway: Gateway,
    plan: &Plan,
    running: &mut Running,
) -> Option<gateway::Running> {
    let dock = running.take_dock()?;
    if cfg!(any(static_libc, target_feature = "crt-static")) {
        launcher::resolve_without_modules();
    }
    let started = dock.listeners(&plan.net).and_then(|(dns, listeners)| {
        gateway.start(Sockets {
            dns,
            listeners,
            open: Box::new(move |address| dock.socket_for(address)),
        })
    });
    started
        .inspect_err(|cause| {
            say(&format!("cannot start the gateway, so the network is closed: {cause}"))
        })
        .ok()
}

pub(crate) fn report(refusals: &[Refusal], status: &Status) {
    if refusals.is_empty() {
        return;
    }
    let flags: BTreeSet<String> = refusals.iter().filter_map(flag).collect();
    if !flags.is_empty() {
        say(&format!("refused some hosts; to allow them: {}", Vec::from_iter(flags).join(" ")));
    }
    let reasons = refusals.iter().filter_map(|refusal| Some((&refusal.host, refusal.reason?)));
    for (host, reason) in reasons.collect::<BTreeSet<_>>() {
        say(&format!("refused {host}: {reason}"));
    }
    status.blocked(refusals);
}

/// The flag that would allow it, if one would.
pub(crate) fn flag(refusal: &Refusal) -> Option<String> {
    let port = refusal.port.filter(|port| ![80, 443].contains(port)).map(|port| format!(":{port}"));
    refusal
        .reason
        .is_none()
        .then(|| format!("--allow-host {}{}", refusal.host, port.unwrap_or_default()))
}
