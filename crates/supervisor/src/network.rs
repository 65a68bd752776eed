//! Joins the gateway to a launch.

use anyhow::Result;
use gateway::{Authority, Gateway, Refusal, Sockets};
use launcher::Running;
use plan::Plan;
use policy::Environment;

use crate::session::Session;
use crate::text::say;

/// The broker's authority, if a secret needs one.
pub(crate) fn authority(session: &Session<'_>) -> Result<Option<Authority>> {
    let Session { policy, selection, .. } = session;
    let needed = policy.net.needs_gateway() && selection.brokered().next().is_some();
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
    let sockets = running.take_sockets()?;
    let started = sockets.listeners(&plan.net).and_then(|(dns, listeners)| {
        gateway.start(Sockets {
            dns,
            listeners,
            open: Box::new(move |address| sockets.socket_for(address)),
        })
    });
    started
        .inspect_err(|cause| {
            say(&format!("cannot start the gateway, so the network is closed: {cause}"))
        })
        .ok()
}

/// The flag that would allow it, if one would.
pub(crate) fn flag(refusal: &Refusal) -> Option<String> {
    let port = refusal.port.filter(|port| ![80, 443].contains(port)).map(|port| format!(":{port}"));
    refusal
        .reason
        .is_none()
        .then(|| format!("--allow-host {}{}", refusal.host, port.unwrap_or_default()))
}
