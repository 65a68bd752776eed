//! Named sandboxes: many at once, many commands in one, and SIGKILL for any of their processes.

use std::fs;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};

use super::Options;
use super::kill::fraction;
use super::scene::{CANARY, STATE, Scene};
use crate::build::output;
use crate::{rig, sandbox};

const AT_ONCE: usize = 50;
const MODES: [&[&str]; 3] = [&[], &["--mask", "--log", "/dev/null"], &["--without", "namespaces"]];

/// glibc keeps the stacks of up to 20 threads that have ended, with about 20 KiB in each.
const GROWTH_BAR_KIB: u64 = 512;

pub(super) fn run(scene: &Scene, options: &Options) -> Result<()> {
    let (sandboxes, execs, kills) = if options.short { (20, 500, 30) } else { (200, 10_000, 600) };
    many_sandboxes(scene, sandboxes)?;
    for mode in MODES {
        scene.check(&format!("{execs} execs, {mode:?}"), many_commands(scene, mode, execs));
    }
    for number in 0..kills {
        let case = format!("kill {number}");
        scene.check(&case, kill_one(MODES[number % MODES.len()], options.seed, number));
        scene.check(&case, is_all_gone(scene));
    }
    println!("  {kills} kills of a client, a supervisor or a process inside");
    Ok(())
}

/// Calls `work` with each number below `count`, from many threads.
fn in_parallel(scene: &Scene, count: usize, work: impl Fn(usize) -> Result<()> + Sync) {
    thread::scope(|scope| {
        for first in 0..AT_ONCE {
            let (numbers, work) = ((first..count).step_by(AT_ONCE), &work);
            scope.spawn(move || {
                numbers.for_each(|own| scene.check(&format!("number {own}"), work(own)))
            });
        }
    });
}

fn many_sandboxes(scene: &Scene, count: usize) -> Result<()> {
    let name = |number| format!("s{number}");
    in_parallel(scene, count, |number| {
        rig::run(&mut sandbox::start(&name(number), &[]))?;
        rig::run(&mut sandbox::exec(
            &name(number),
            &["sh", "-c", &format!("echo {number} >/tmp/own")],
        ))
    });
    ensure!(sandbox::running()?.len() == count, "not all {count} are running");
    in_parallel(scene, count, |number| {
        let said = output(&mut sandbox::exec(&name(number), &["cat", "/tmp/own", ".env"]))?;
        ensure!(
            said.starts_with(&format!("{number}\nPORT=")) && !said.contains(CANARY),
            "it has {said:?}"
        );
        rig::run(&mut sandbox::stop(&name(number)))
    });
    println!("  {count} sandboxes at once");
    is_all_gone(scene)
}

fn many_commands(scene: &Scene, mode: &[&str], count: usize) -> Result<()> {
    rig::run(&mut sandbox::start("it", mode))?;
    let run = |count| {
        in_parallel(scene, count, |number| {
            let said = output(&mut sandbox::exec("it", &["echo", &number.to_string()]))?;
            ensure!(said == format!("{number}\n"), "it printed {said:?}");
            Ok(())
        });
        // The last client has its answer a moment before its thread ends.
        thread::sleep(Duration::from_millis(500));
        Use::of("it")
    };
    let (before, after) = (run((count / 10).max(10 * AT_ONCE))?, run(count)?);
    println!("  {count} execs, {AT_ONCE} at a time, {mode:?}: from {before:?} to {after:?}");
    rig::run(&mut sandbox::stop("it"))?;
    let is_same = Use { kib: before.kib, ..after } == before;
    ensure!(is_same && after.kib <= before.kib + GROWTH_BAR_KIB, "it has grown");
    is_all_gone(scene)
}

/// What a sandbox's own processes hold.
#[derive(Debug, Default, PartialEq)]
struct Use {
    kib: u64,
    threads: u64,
    /// The supervisor's. The others' cannot be listed.
    descriptors: usize,
    /// The room in all their tables of descriptors but the supervisor's, which grows with a leak.
    slots: u64,
}

impl Use {
    fn of(name: &str) -> Result<Self> {
        let all = sandbox::processes(name)?;
        let sum = |pids: &[u32], key| -> Result<u64> {
            pids.iter().map(|pid| sandbox::sum(format!("/proc/{pid}/status").as_ref(), key)).sum()
        };
        Ok(Self {
            kib: sum(&all, "RssAnon:")?,
            threads: sum(&all, "Threads:")?,
            descriptors: fs::read_dir(format!("/proc/{}/fd", all[0]))?.count(),
            slots: sum(&all[1..], "FDSize:")?,
        })
    }
}

/// Kills one process at a random moment. A sandbox that survives must still work.
fn kill_one(mode: &[&str], seed: u64, number: usize) -> Result<()> {
    let silent = |mut command: Command| command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let chance = |salt| fraction(seed, 3 * number + salt);
    let began = Instant::now();
    let mut start = silent(sandbox::start("it", mode))?;
    if chance(0) < 0.2 {
        thread::sleep(Duration::from_millis(20).mul_f64(chance(1)));
        start.kill()?;
    }
    if start.wait()?.success() {
        let mut client = silent(sandbox::exec("it", &["sh", "-c", "sleep 600 & sleep 600"]))?;
        thread::sleep(began.elapsed().mul_f64(chance(1)));
        let all = [sandbox::processes("it")?, vec![client.id(); 2]].concat();
        let victim = all[(chance(2) * all.len() as f64) as usize % all.len()];
        Pid::from_raw(victim.cast_signed()).map(|pid| kill_process(pid, Signal::KILL));
        // Without its supervisor or its init, it must end by itself.
        let survives = !all[..2].contains(&victim);
        if survives {
            client.kill()?;
        }
        client.wait()?;
        if !survives {
            return Ok(());
        }
        ensure!(
            output(&mut sandbox::exec("it", &["echo", "alive"]))? == "alive\n",
            "it no longer works"
        );
    }
    // A `start` that was killed may have got as far as leaving its sandbox.
    for _ in 0..1000 {
        let said = sandbox::stop("it").output()?;
        if !String::from_utf8_lossy(&said.stderr).contains("still being built") {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(5));
    }
    bail!("it is never built")
}

fn is_all_gone(scene: &Scene) -> Result<()> {
    scene.is_undisturbed()?;
    ensure!(sandbox::running()?.is_empty(), "a name is left");
    let left = fs::read_dir(format!("{STATE}/stockade/sandboxes/v1"))?
        .flatten()
        .filter(|own| own.file_name() != ".socket");
    ensure!(left.count() == 0, "a record is left");
    Ok(())
}
