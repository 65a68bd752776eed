//! Proves a policy on this host. It plants canaries and sends one probe after them twice:
//! unconfined, where each must be found, and through `stockade run`, where each must be gone.
//!
//! [`test()`] lists the steps in order. The rows are in `canaries.rs`, in `exposure.rs` for what the
//! user really has, and in `stand_ins.rs` for limits and the broker.

#![forbid(unsafe_code)]

mod attempt;
mod canaries;
mod daemons;
mod deprecated;
mod error;
mod exposure;
mod folder;
mod judge;
mod network;
mod probe;
mod promises;
mod report;
mod scene;
mod stand_ins;
mod valuables;

use std::ffi::OsString;

use plan::Request;

pub use deprecated::*;
pub use error::Error;
pub use probe::{SUBCOMMAND, serve};
pub use report::{Conclusion, Report};

use crate::canaries::Canary;
use crate::probe::Probe;
use crate::promises::Promises;
use crate::scene::Scene;

/// Tests `request`'s policy. `flags` must give `stockade run` that same policy, from any folder.
///
/// The running binary must be stockade. Whatever was planted is gone when this returns.
pub fn test(request: &Request<'_>, flags: &[OsString]) -> Result<Report, Error> {
    let mut scene = Scene::new(request)?;
    let promises = Promises::new(request, &scene.start)?;
    let mut canaries = canaries::plant(&mut scene, &promises);
    let mut unconfined = Probe::unconfined(&scene)?;
    let mut outside = unconfined.ask(canaries.iter().filter_map(Canary::control))?;
    let Some(plan) = &promises.plan else {
        let checks = judge::checks(&canaries, &promises, &outside, None);
        return Ok(Report::new(request.policy, &promises, checks, scene.notes));
    };

    // A source could prompt, or spend a token, and a checkpoint would copy the user's project.
    let sources = request.selection.sources().map(|(name, _)| ["--unset".into(), name.into()]);
    let flags = flags.iter().filter(|own| *own != "--checkpoint").cloned();
    let flags: Vec<OsString> = flags.chain(sources.flatten()).collect();

    // A name gives it a control socket, unless an outer sandbox lets no socket be made. A program that
    // is built on these crates without the supervisor has no names, limits or such flags.
    let can_be_named = request.is_supervised && scene.temporary.listener("trial").is_ok();
    let name = can_be_named.then(|| format!("--name={}", scene::NAME).into());
    let named: Vec<OsString> = flags.iter().cloned().chain(name).collect();
    let mut confined = Probe::confined(&scene, &scene.start, &named)?;
    let mut inside = confined.ask(canaries.iter().filter_map(Canary::trial))?;
    if request.is_supervised {
        let late = canaries::control_socket(&scene);
        outside.extend(unconfined.ask(late.control())?);
        inside.extend(confined.ask(late.trial())?);
        canaries.push(late);
    }
    drop(confined);

    if request.is_supervised
        && let Some(trial) = stand_ins::run(&mut scene, plan, &flags)?
    {
        outside.extend(trial.outside);
        inside.extend(trial.inside);
        canaries.extend(trial.canaries);
    }
    let mut checks = judge::checks(&canaries, &promises, &outside, Some(&inside));
    checks.extend(exposure::checks(&mut scene, (&promises.host, plan), &flags, &mut unconfined)?);
    Ok(Report::new(request.policy, &promises, checks, scene.notes))
}
