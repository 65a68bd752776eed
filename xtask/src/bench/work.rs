//! What stockade costs once the command runs, and in a large project.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::pipe::peak_kib;
use super::timing::{confined, medians_in_turn};
use crate::rig::Home;

const MEMORY_BAR_KIB: u64 = 8_000_000 / 1024;
const BUILD_BAR: f64 = 1.05;
const SCAN_BAR: Duration = Duration::from_millis(100);
const GLOB_BAR: Duration = Duration::from_secs(1);

const BUILD: &[&str] = &["sh", "-c", "for file in c/*.c; do cc -c $file -o $file.o; done"];

pub(super) fn measure(home: &Home) -> Result<()> {
    waiting().and(build(home)).and(large_project(home))
}

fn waiting() -> Result<()> {
    let mut child = confined(&[], &["cat"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    child.stdin.as_mut().context("no stdin")?.write_all(b".")?;
    child.stdout.as_mut().context("no stdout")?.read_exact(&mut [0])?;
    sleep(Duration::from_millis(200));
    let switches = || -> Result<Vec<String>> {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        Ok(status.lines().filter(|line| line.contains("ctxt_switches")).map(String::from).collect())
    };
    let before = switches()?;
    sleep(Duration::from_secs(1));
    let (woke, peak) = (before != switches()?, peak_kib(&child)?);
    child.wait()?;
    println!(
        "waiting parent: peak {peak} KiB (bar {MEMORY_BAR_KIB}), woke in an idle second: {woke}"
    );
    ensure!(peak < MEMORY_BAR_KIB && !woke, "the waiting parent is above its bar");
    Ok(())
}

/// Each small file opens about a hundred headers, so this is mostly file access and exec.
fn build(home: &Home) -> Result<()> {
    let includes = ["stdio", "stdlib", "string", "signal", "unistd", "pthread", "netdb"];
    let includes = includes.map(|name| format!("#include <{name}.h>\n")).concat();
    for index in 0..50 {
        home.write(
            &format!("project/c/{index}.c"),
            &format!("{includes}int f(void) {{ return {index}; }}\n"),
        )?;
    }
    let mut plain = Command::new(BUILD[0]);
    plain.args(&BUILD[1..]);
    let times = medians_in_turn(&mut [plain, confined(&[], BUILD)], 11)?;
    let ratio = times[1].div_duration_f64(times[0]);
    println!(
        "C build: {:.2?} outside, {:.2?} inside, ratio {ratio:.3} (bar {BUILD_BAR})",
        times[0], times[1]
    );
    ensure!(ratio <= BUILD_BAR, "the build is above its bar");
    Ok(())
}

fn large_project(home: &Home) -> Result<()> {
    for index in 0..100_000 {
        let ending = if index % 10_000 == 0 { "pem" } else { "js" };
        home.write(&format!("project/big/{}/{}/{index}.{ending}", index / 5000, index / 100), "")?;
    }
    // Folders that have just changed are read again at exit.
    sleep(Duration::from_secs(3));
    // A search that stopped early would be fast for the wrong reason.
    let whole = confined(&["--require", "workspace-secrets,workspace-hooks"], &["true"]);
    let mut commands = [whole, confined(&["--hide", "**/*.pem"], &["true"])];
    let times = medians_in_turn(&mut commands, 15)?;
    println!(
        "100,000 files: {:.1?} (bar {SCAN_BAR:?}), with a glob {:.0?} (bar {GLOB_BAR:?})",
        times[0], times[1]
    );
    ensure!(times[0] < SCAN_BAR && times[1] < GLOB_BAR, "a large project is above its bar");
    Ok(())
}
