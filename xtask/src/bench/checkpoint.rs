//! What a checkpoint costs, on a real disk: the home of the rig is in memory.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::timing::{confined, medians_in_turn};
use crate::rig;

const FIRST_BAR: f64 = 2.0;
const LATER_BAR: f64 = 3.0;
const GROWTH_BAR: f64 = 10.0;
const MEMORY_BAR_KIB: u64 = 100_000_000 / 1024;

/// The times of whole launches, so each holds the checkpoint and the record of the end.
struct Times {
    first: Duration,
    copy: Duration,
    later: Duration,
    find: Duration,
    peak_kib: u64,
}

pub(super) fn measure() -> Result<()> {
    let scratch = tempfile::tempdir_in("/var/tmp")?;
    let disk = scratch.path();
    let (small, large) = (times(disk, 10_000)?, times(disk, 100_000)?);
    let ratio = |a: Duration, b: Duration| a.div_duration_f64(b);
    let (first, later) = (ratio(large.first, large.copy), ratio(large.later, large.find));
    let growth = [ratio(large.first, small.first), ratio(large.later, small.later)];
    println!(
        "first checkpoint of 100,000 files: {:.2?}, `cp -a` {:.2?}, ratio {first:.2} (bar {FIRST_BAR})",
        large.first, large.copy
    );
    println!(
        "a later one: {:.0?}, `find` {:.0?}, ratio {later:.2} (bar {LATER_BAR})",
        large.later, large.find
    );
    println!("its peak: {} KiB (bar {MEMORY_BAR_KIB})", large.peak_kib);
    println!(
        "against 10,000 files: first {:.1}, later {:.1} times as long (bar {GROWTH_BAR}); `cp -a` {:.1}",
        growth[0],
        growth[1],
        ratio(large.copy, small.copy)
    );
    let is_within = first <= FIRST_BAR && later <= LATER_BAR && large.peak_kib < MEMORY_BAR_KIB;
    ensure!(
        is_within && growth.iter().all(|own| *own <= GROWTH_BAR),
        "checkpoints are above a bar"
    );
    Ok(())
}

fn times(disk: &Path, files: usize) -> Result<Times> {
    let top = disk.join(files.to_string());
    let project = top.join("project");
    for index in 0..files {
        let folder = project.join(format!("{}/{}", index / 1000, index / 20));
        fs::create_dir_all(&folder)?;
        // From 20 bytes to 8 KB, and no two alike.
        fs::write(
            folder.join(format!("{index}.js")),
            format!("export const a{index:06};\n").repeat(1 + index % 400),
        )?;
    }
    sleep(Duration::from_secs(3));
    let launch = |mut command: Command, round: usize| {
        command.current_dir(&project).env("XDG_STATE_HOME", top.join(format!("state-{round}")));
        command
    };
    let checkpoint = |round| launch(confined(&["--checkpoint"], &["true"]), round);
    let (mut firsts, mut copies) = (Vec::new(), Vec::new());
    for round in 0..3 {
        let mut copy = Command::new("cp");
        copy.arg("-a").arg(&project).arg(top.join(format!("copy-{round}")));
        for (mut command, samples) in [(checkpoint(round), &mut firsts), (copy, &mut copies)] {
            // Neither pays for writing out what the other left.
            rustix::fs::syncfs(fs::File::open(&top)?)?;
            let start = Instant::now();
            rig::run(&mut command)?;
            samples.push(start.elapsed());
        }
    }
    rustix::fs::syncfs(fs::File::open(&top)?)?;
    let mut find = Command::new("find");
    find.arg(&project).args(["-size", "+1G"]);
    let later = medians_in_turn(&mut [checkpoint(0), find], 11)?;

    let (mut timed, report) = (launch(Command::new("time"), 0), top.join("peak"));
    rig::run(timed.args(["-f", "%M", "-o"]).arg(&report).args([
        "stockade",
        "run",
        "--checkpoint",
        "--",
        "true",
    ]))?;
    let peak_kib = fs::read_to_string(report)?.trim().parse()?;
    let median = |mut all: Vec<Duration>| *all.select_nth_unstable(1).1;
    Ok(Times {
        first: median(firsts),
        copy: median(copies),
        later: later[0],
        find: later[1],
        peak_kib,
    })
}
