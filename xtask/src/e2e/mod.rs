//! `cargo xtask e2e`: the files in `deploy/` are sound, and stockade keeps its promises in real
//! Docker containers that are made from them.

mod container;
mod engine;
mod image;
mod lint;
mod listener;
mod secrets;
mod share;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use self::container::CONTAINERS;
use self::engine::Engine;
use self::image::Image;
use self::listener::Listener;
use crate::build;

pub(crate) fn run() -> Result<()> {
    let stockade = build::static_binary("dev")?;
    let mut tally = Tally::default();
    lint::check_all(&stockade, &mut tally);

    let engine = Engine::named_or_private()?;
    let image = Image::build(&engine, &stockade)?;
    let listener = Listener::start()?;
    for container in CONTAINERS {
        let name = |check| format!("{}: {check}", container.name);
        tally.record(&name("self-test"), container.selftest(&image));
        tally.record(&name("command"), container.confines(&image, &listener));
    }
    tally.record("default seccomp: --share", share::check(&image));
    secrets::check_all(&stockade, &image, &mut tally)?;

    println!("{} passed, {} failed", tally.passed, tally.failed);
    ensure!(tally.failed == 0, "an end-to-end check failed");
    Ok(())
}

/// Counts checks, so that one failure does not hide the next.
#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    /// `outcome` holds what a check that passed has to say.
    fn record(&mut self, name: &str, outcome: Result<String>) {
        match outcome {
            Ok(remark) => {
                self.passed += 1;
                println!("ok      {name}: {remark}");
            }
            Err(error) => {
                self.failed += 1;
                println!("FAILED  {name}: {error:#}");
            }
        }
    }
}

/// The path of a file in `deploy/`.
fn deployed(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("deploy").join(file)
}

/// What a command wrote.
struct Said {
    stdout: String,
    stderr: String,
}

/// Runs a command that must succeed, and shows its output only if it does not.
fn capture(command: &mut Command) -> Result<Said> {
    let output = command.stdin(Stdio::null()).output();
    let program = command.get_program().display();
    let output = output.with_context(|| format!("cannot start {program}; is it installed?"))?;
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    ensure!(output.status.success(), "{program} failed ({}):\n{stdout}{stderr}", output.status);
    Ok(Said { stdout, stderr })
}
