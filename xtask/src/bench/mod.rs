//! `cargo xtask bench`: measures the release build, and fails where it misses a bar.

mod corpus;
mod masker;
mod pipe;
mod start;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::rig::{Home, Rig};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Part {
    /// Start-up time, against bubblewrap
    Start,
    /// The masker's speed and memory, and `--mask` against a plain pipe
    Mask,
}

pub(crate) fn run(parts: &[Part]) -> Result<()> {
    let parts = if parts.is_empty() { Part::value_variants() } else { parts };
    let rig = Rig::build("release")?;
    let mut passed = true;
    for part in parts.iter().filter_map(Part::to_possible_value) {
        passed &= rig.passes(&["measure", part.get_name()])?;
    }
    ensure!(passed, "the benchmark failed");
    Ok(())
}

pub(crate) fn measure(home: &Home, part: Part) -> Result<()> {
    match part {
        Part::Start => start::measure(),
        // Both run, so that one miss does not hide the next.
        Part::Mask => masker::measure().and(pipe::measure(home)),
    }
}
