//! `cargo xtask python`: the operating-system modules of CPython's own tests, outside and under
//! Landlock alone.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::debian;
use crate::rig::{self, HOME, Home, Rig};

const MODULES: [&str; 8] =
    ["os", "posix", "shutil", "tempfile", "pty", "socket", "subprocess", "multiprocessing_fork"];

/// Of the tests that pass outside, this share must pass inside.
const BAR: f64 = 0.995;

/// Where the rig's user finds the `test` package, below the home directory.
const SUITE: &str = "suite";

pub(crate) fn run() -> Result<()> {
    let suite =
        debian::unpack("python-suite", &["libpython3.11-testsuite"])?.join("usr/lib/python3.11");
    // Debian keeps the runner with the standard library.
    rig::run(Command::new("cp").args(["-r", "/usr/lib/python3.11/test"]).arg(&suite))?;
    let rig = Rig::build("dev")?.lend(suite, SUITE).with_own_shared_folders();
    ensure!(rig.passes(&["compare-python"])?, "too few of Python's tests pass inside");
    Ok(())
}

pub(crate) fn compare(_: &Home) -> Result<()> {
    let suite = format!("{HOME}/{SUITE}");
    let outside = passing(&[], &suite)?;
    for module in MODULES {
        let prefix = format!("test.test_{module}.");
        let count = outside.iter().filter(|name| name.starts_with(&prefix)).count();
        println!("  {module}: {count} pass outside");
        ensure!(count > 0, "test_{module} did not run");
    }
    let confined = [
        "stockade",
        "run",
        "-q",
        "--without",
        "namespaces",
        "--share",
        "tmp,shm,pts",
        "--read",
        &suite,
        "--",
    ];
    let inside = passing(&confined, &suite)?;
    outside.difference(&inside).for_each(|name| println!("  not inside: {name}"));
    let both = outside.intersection(&inside).count();
    let share = both as f64 / outside.len() as f64;
    println!(
        "{both} of the {} tests that pass outside pass inside: {:.2}% (bar {}%)",
        outside.len(),
        100.0 * share,
        100.0 * BAR
    );
    ensure!(share >= BAR, "that is too few");
    Ok(())
}

fn passing(launcher: &[&str], suite: &str) -> Result<BTreeSet<String>> {
    const REPORT: &str = "report.xml";
    let mut command = Command::new("env");
    command.args(launcher).args([
        "env",
        &format!("PYTHONPATH={suite}"),
        "/usr/bin/python3",
        "-m",
        "test",
    ]);
    // VSOCK would reach the hypervisor. On a kernel without UDP-Lite, its tests crash the module.
    command.args([
        "-j4",
        "--timeout=900",
        "--ignore=*VSOCK*",
        "--ignore=*UDPLITE*",
        "--junit-xml",
        REPORT,
    ]);
    command.args(MODULES.map(|module| format!("test_{module}"))).stdout(Stdio::null()).status()?;
    let report = fs::read_to_string(REPORT)?;
    fs::remove_file(REPORT)?;
    let has_passed =
        |case: &&str| !["<skipped", "<error", "<failure"].iter().any(|tag| case.contains(tag));
    let cases = report.split("<testcase name=\"").skip(1).filter(has_passed);
    Ok(cases.filter_map(|case| case.split('"').next()).map(String::from).collect())
}
