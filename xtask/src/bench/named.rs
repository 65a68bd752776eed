//! A named sandbox: the time of one `exec`, and what an idle one costs.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::start::{COMMAND, ROUNDS, baseline};
use super::timing::medians_in_turn;
use crate::{rig, sandbox};

const EXEC_BAR: f64 = 0.35;
const MEMORY_BAR_KIB: u64 = 8_000_000 / 1024;

pub(super) fn measure() -> Result<()> {
    rig::run(&mut sandbox::start("it", &["--require", "processes,workspace-hooks"]))?;
    let times = medians_in_turn(
        &mut [baseline(), sandbox::exec("it", &[COMMAND]), Command::new(COMMAND)],
        ROUNDS,
    )?;
    let ratio = times[1].div_duration_f64(times[0]);
    println!(
        "exec: {:.2?}, bubblewrap {:.2?}, the bare command {:.2?}; ratio {ratio:.2} (bar {EXEC_BAR})",
        times[1], times[0], times[2]
    );

    sleep(Duration::from_secs(1));
    let processes = sandbox::processes("it")?;
    let switches = || -> Result<u64> {
        let threads =
            processes.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task"))).flatten();
        let of =
            |thread: fs::DirEntry| sandbox::sum(&thread.path().join("status"), "ctxt_switches:");
        threads.map(|thread| of(thread?)).sum()
    };
    let before = switches()?;
    sleep(Duration::from_secs(2));
    let wakeups = switches()? - before;
    // They all map one program. Only the supervisor's pages of it count, and it has the most.
    let status = |pid: &u32, key| sandbox::sum(format!("/proc/{pid}/status").as_ref(), key);
    let own: u64 = processes.iter().map(|pid| status(pid, "RssAnon:")).sum::<Result<_>>()?;
    let memory = own + status(&processes[0], "RssFile:")?;
    println!(
        "idle sandbox: {} processes, {memory} KiB (bar {MEMORY_BAR_KIB}), {own} KiB of that its own; {wakeups} wake-ups in 2 s",
        processes.len()
    );
    rig::run(&mut sandbox::stop("it"))?;
    ensure!(
        ratio <= EXEC_BAR && memory < MEMORY_BAR_KIB && wakeups == 0,
        "a named sandbox is above its bar"
    );
    Ok(())
}
