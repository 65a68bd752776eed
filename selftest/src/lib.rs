//! Proves a policy on this host. It plants canaries and sends one probe after them twice:
//! unconfined, where each must be found, and through `stockade run`, where each must be gone.
//!
//! [`test()`] lists the steps in order, and `canaries.rs` the rows.

#![forbid(unsafe_code)]

mod attempt;
mod canaries;
mod daemons;
mod deprecated;
mod error;
mod folder;
mod judge;
mod network;
mod probe;
mod promises;
mod report;
mod scene;

use std::ffi::OsString;

use plan::Request;

pub use deprecated::*;
pub use error::Error;
pub use probe::{SUBCOMMAND, serve};
pub use report::{Conclusion, Report};

use crate::promises::Promises;
use crate::scene::Scene;

/// Tests `request`'s policy. `flags` must give `stockade run` that same policy, from any folder.
///
/// The running binary must be stockade. Whatever was planted is gone when this returns.
pub fn test(request: &Request<'_>, flags: &[OsString]) -> Result<Report, Error> {
    let mut scene = Scene::new(request)?;
    let promises = Promises::new(request, &scene.start)?;
    let canaries = canaries::plant(&mut scene, &promises);

    let outside = probe::unconfined(&scene, &canaries)?;
    let inside = match promises.refusal {
        None => Some(probe::confined(&scene, &canaries, flags)?),
        Some(_) => None,
    };
    let checks = judge::checks(&canaries, &promises, &outside, inside.as_ref());
    Ok(Report::new(request.policy, &promises, checks, scene.notes))
}
