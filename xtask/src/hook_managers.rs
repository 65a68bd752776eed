//! `cargo xtask hooks`: real husky and pre-commit work inside. `kernels` runs the same trial.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::rig::{self, HOME, Home, Rig};

/// At fixed versions, so that a failure is ours.
const HUSKY: &str = "husky@9.1.7";
const PRE_COMMIT: &str = "pre-commit==4.3.0";

pub(crate) const TRIAL: &str = include_str!("hook_managers/trial.sh");

/// Where the rig's user finds them, below the home directory.
const TOOLS: &str = "hook-managers";

pub(crate) fn run() -> Result<()> {
    let rig = Rig::build("dev")?.lend(install()?, TOOLS);
    ensure!(rig.passes(&["manage-hooks"])?, "{HUSKY} or {PRE_COMMIT} does not work inside");
    Ok(())
}

pub(crate) fn trial(_: &Home) -> Result<()> {
    rig::run(Command::new("sh").args(["-c", TRIAL, "sh", &format!("{HOME}/{TOOLS}")]))
}

/// Returns a folder with `node_modules` and `python`.
pub(crate) fn install() -> Result<PathBuf> {
    let cache = rig::target_dir()?.join(TOOLS).join(format!("{HUSKY}-{PRE_COMMIT}"));
    let (tools, venv, stamp) = (cache.join("tools"), cache.join("venv"), cache.join("installed"));
    if !stamp.exists() {
        let npm = ["install", "--no-fund", "--no-audit", "--no-save", HUSKY, "--prefix"];
        rig::run(Command::new("npm").args(npm).arg(&tools))?;
        rig::run(Command::new("/usr/bin/python3").args(["-m", "venv"]).arg(&venv))?;
        let pip = ["install", "--quiet", "--upgrade", PRE_COMMIT, "--target"];
        rig::run(Command::new(venv.join("bin/pip")).args(pip).arg(tools.join("python")))?;
        rig::run(Command::new("chmod").args(["-R", "a+rX"]).arg(&tools))?;
        std::fs::write(stamp, "")?;
    }
    Ok(tools)
}
