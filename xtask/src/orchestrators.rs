//! `cargo xtask orchestrators`: the Python package's tests, against the real orchestrators.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use crate::build::CHECKOUT;
use crate::rig::{self, HOME, Home, Rig};
use crate::wheel::{self, PACKAGE};

/// Where the rig's user finds Python and the suites, below the home directory.
const LENT: &str = "orchestrators";

/// Each has its own environment, pinned in `deploy/python/requirements`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Suite {
    Openhands,
    Hermes,
    /// The Claude Agent SDK, and MCP's client
    Claude,
    /// `run`, `Sandbox` and asyncio, with no orchestrator installed
    Package,
    #[value(hide = true)]
    Openworker,
}

#[derive(Args)]
pub(crate) struct Options {
    /// What to test [default: all that is on PyPI]
    suites: Vec<Suite>,
    /// Test OpenWorker, from this copy of its repository
    #[arg(long, value_name = "PATH")]
    openworker: Option<PathBuf>,
}

impl Suite {
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut suites = options.suites.clone();
    if options.openworker.is_some() {
        suites.push(Suite::Openworker);
    } else if suites.is_empty() {
        suites.extend(Suite::value_variants().iter().filter(|own| **own != Suite::Openworker));
    }
    let rig = install("dev", &suites, options.openworker.as_deref())?;
    let as_root = rustix::process::geteuid().is_root().then(|| rig.clone().for_root());

    // Most of a test is waiting, so the adapter's tests run beside all the others.
    let (mut confined, mut others) = (Vec::new(), Vec::new());
    for suite in suites {
        confined.push((&rig, suite, "confined"));
        match (suite, &as_root) {
            (Suite::Package, Some(rig)) => others.push((rig, suite, "as root")),
            (Suite::Package, None) => println!("package, as root: SKIPPED; run this as root"),
            _ => others.push((&rig, suite, "unconfined")),
        }
    }
    let all_pass = |runs: Vec<(&Rig, Suite, &str)>| {
        runs.into_iter().try_fold(true, |so_far, (rig, suite, mode)| {
            let output = rig.command(&["pytest", &suite.name(), mode])?.output()?;
            let said = [output.stdout, output.stderr].concat();
            println!("{}, {mode}:\n{}", suite.name(), String::from_utf8_lossy(&said));
            anyhow::Ok(so_far && output.status.success())
        })
    };
    let (first, second) = thread::scope(|scope| {
        let first = scope.spawn(|| all_pass(confined));
        let second = all_pass(others);
        (first.join().ok(), second)
    });
    ensure!(first.context("a thread panicked")?? & second?, "the Python tests failed");
    Ok(())
}

pub(crate) fn pytest(_: &Home, suite: Suite, mode: &str) -> Result<()> {
    let files = match suite {
        Suite::Package => vec!["run".into(), "sandbox".into()],
        _ => vec![suite.name()],
    };
    let tests = format!("{HOME}/{LENT}/checkout/deploy/python/tests");
    let mut pytest = python(suite);
    pytest.args(["-P", "-m", "pytest", "--quiet"]);
    pytest.args(files.iter().map(|file| format!("{tests}/test_{file}.py")));
    rig::run(pytest.args((mode == "unconfined").then_some("--unconfined")))
}

/// For `cargo xtask bench`.
pub(crate) fn rig_with_hermes() -> Result<Rig> {
    install("release", &[Suite::Hermes], None)
}

pub(crate) fn time_hermes(_: &Home) -> Result<()> {
    let script = format!("{HOME}/{LENT}/checkout/deploy/python/benchmarks/hermes.py");
    // Hermes would look for its command scanner on the network.
    rig::run(python(Suite::Hermes).args(["-P", &script]).env("TIRITH_ENABLED", "false"))
}

fn python(suite: Suite) -> Command {
    Command::new(format!("{HOME}/{LENT}/{}/bin/python", suite.name()))
}

/// A rig that has an environment for each suite, with this checkout's wheel in it.
fn install(profile: &str, suites: &[Suite], openworker: Option<&Path>) -> Result<Rig> {
    let lent = rig::target_dir()?.join(LENT);
    let interpreter = lent.join("python/bin/python3.12");
    if !interpreter.exists() {
        let create = ["create", "--quiet", "--yes", "--channel", "conda-forge", "python=3.12"];
        rig::run(Command::new("micromamba").args(create).arg("--prefix").arg(lent.join("python")))?;
    }
    let scratch = tempfile::tempdir()?;
    let wheel = wheel::build(profile, None, scratch.path())?;

    for suite in suites {
        let venv = lent.join(suite.name());
        let pip = || -> Result<Command> {
            let mut uv = Command::new(wheel::tool("uv")?);
            uv.args(["pip", "install", "--quiet", "--no-deps", "--compile-bytecode", "--python"]);
            uv.arg(&interpreter).arg("--prefix").arg(&venv);
            Ok(uv)
        };
        let pinned = format!("{PACKAGE}/requirements/{}.txt", suite.name());
        rig::run(pip()?.args(["--reinstall-package", "stockade", "-r", &pinned]).arg(&wheel))?;
        if *suite == Suite::Openworker {
            rig::run(pip()?.arg("--reinstall").arg(openworker.context("give --openworker PATH")?))?;
        }
        // Written by hand, because the rig has the environment at another path.
        fs::write(venv.join("pyvenv.cfg"), format!("home = {HOME}/{LENT}/python/bin\n"))?;
        if !venv.join("bin/python").is_symlink() {
            symlink("../../python/bin/python3.12", venv.join("bin/python"))?;
        }
    }

    let copy = lent.join("checkout");
    rig::run(Command::new("rm").arg("-rf").arg(&copy))?;
    fs::create_dir(&copy)?;
    rig::run(Command::new("cp").args(["-R", "deploy", "docs"]).arg(&copy).current_dir(CHECKOUT))?;
    rig::run(Command::new("chmod").args(["-R", "a+rX"]).arg(&lent))?;
    let first = suites.first().context("no suite")?.name();
    Ok(Rig::new(lent.join(first).join("bin/stockade")).lend(lent, LENT))
}
