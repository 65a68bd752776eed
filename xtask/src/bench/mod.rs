//! `cargo xtask bench`: measures the static release build, and fails where it misses a bar.

mod checkpoint;
mod corpus;
mod gateway;
mod masker;
mod named;
mod pipe;
mod realistic;
mod start;
mod timing;
mod work;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::rig::{Home, Rig};
use crate::{build, orchestrators};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Part {
    /// Start-up time, against bubblewrap
    Start,
    /// The same for an agent's profile, five toolchains and a project of 5,000 files
    Realistic,
    /// The same as `start`, for the dynamic build
    Dynamic,
    /// `exec` against bubblewrap, and an idle sandbox
    Named,
    /// The masker's speed and memory, and `--mask` against a plain pipe
    Mask,
    /// The waiting parent, a build inside, and a project of 100,000 files
    Work,
    /// A first and a later checkpoint of 100,000 files, against `cp -a` and `find`
    Checkpoint,
    /// The gateway's throughput and start-up
    Gateway,
    /// A trivial command through Hermes, with its adapter and without
    Hermes,
}

pub(crate) fn run(parts: &[Part]) -> Result<()> {
    let parts = if parts.is_empty() { Part::value_variants() } else { parts };
    let rig = Rig::new(build::static_binary("release")?).installed_on_disk("static")?;
    let mut passed = true;
    for part in parts {
        let rig = match part {
            Part::Hermes => &orchestrators::rig_with_hermes()?,
            Part::Dynamic => &Rig::build("release")?.installed_on_disk("dynamic")?,
            _ => &rig,
        };
        let name = part.to_possible_value().context("a part has a name")?;
        passed &= rig.passes(&["measure", name.get_name()])?;
    }
    if parts.contains(&Part::Start) && rustix::process::geteuid().is_root() {
        passed &= rig.for_root().passes(&["measure", "start"])?;
    }
    ensure!(passed, "the benchmark failed");
    Ok(())
}

pub(crate) fn measure(home: &Home, part: Part) -> Result<()> {
    match part {
        Part::Start => start::measure(true),
        Part::Dynamic => start::measure(false),
        Part::Realistic => realistic::measure(home),
        Part::Named => named::measure(),
        Part::Work => work::measure(home),
        Part::Checkpoint => checkpoint::measure(),
        Part::Gateway => gateway::measure(home),
        Part::Hermes => orchestrators::time_hermes(home),
        // Both run, so that one miss does not hide the next.
        Part::Mask => masker::measure().and(pipe::measure(home)),
    }
}
