//! Timing whole commands.

use std::iter;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::rig;

/// `stockade run FLAGS -- COMMAND`.
pub(super) fn confined(flags: &[&str], command: &[&str]) -> Command {
    let mut stockade = Command::new("stockade");
    stockade.arg("run").args(flags).arg("--").args(command);
    stockade
}

/// Runs the commands in turn, so that a change in the machine's load falls on all of them alike.
pub(super) fn medians_in_turn(commands: &mut [Command], rounds: usize) -> Result<Vec<Duration>> {
    let warm_up = rounds.div_ceil(15);
    let mut samples = vec![Vec::new(); commands.len()];
    for _ in 0..warm_up + rounds {
        for (command, times) in iter::zip(&mut *commands, &mut samples) {
            let start = Instant::now();
            rig::run(command)?;
            times.push(start.elapsed());
        }
    }
    let median = |times: &mut Vec<_>| *times[warm_up..].select_nth_unstable(rounds / 2).1;
    Ok(samples.iter_mut().map(median).collect())
}
