//! Builds `deploy/python` as a wheel, with maturin.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{build, rig};

pub(crate) const PACKAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/python");

/// A program of `requirements/tools.txt`, which is installed on first use.
pub(crate) fn tool(name: &str) -> Result<PathBuf> {
    let venv = rig::target_dir()?.join("tools/python");
    let wanted = Path::new(PACKAGE).join("requirements/tools.txt");
    let installed = venv.join("tools.txt");
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        rig::run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
        rig::run(Command::new(venv.join("bin/pip")).args(["install", "-qr"]).arg(&wanted))?;
        fs::copy(wanted, installed)?;
    }
    Ok(venv.join("bin").join(name))
}

/// Leaves a wheel with a static binary in `out`, which is empty. One that is to be handed out has
/// `data`, a folder that is installed below the prefix.
pub(crate) fn build(profile: &str, data: Option<&Path>, out: &Path) -> Result<PathBuf> {
    // maturin looks for it under this name.
    let mut staging = tempfile::Builder::new();
    let staging = staging.prefix("stockade.data").rand_bytes(0).tempdir_in(PACKAGE);
    let staging = staging.context("remove deploy/python/stockade.data, which a build has left")?;
    if let Some(data) = data {
        fs::create_dir(staging.path().join("data"))?;
        rig::run(Command::new("cp").arg("-R").arg(data).arg(staging.path().join("data")))?;
    }

    let mut maturin = build::outside_this_package(tool("maturin")?);
    maturin.current_dir(PACKAGE).args(["build", "--quiet", "--profile", profile, "--out"]).arg(out);
    maturin.args(["--auditwheel", "skip", "--compatibility", "manylinux_2_17"]);
    maturin.args(["--", "-Ctarget-feature=+crt-static"]);
    rig::run(&mut maturin)?;

    let made = || anyhow::Ok(fs::read_dir(out)?.next().context("maturin made no wheel")??.path());
    if data.is_some() {
        // A static binary suits either C library, but maturin names only one.
        let musl = format!("--platform-tag=+musllinux_1_1_{ARCH}");
        rig::run(Command::new(tool("wheel")?).args(["tags", "--remove", &musl]).arg(made()?))?;
    }
    made()
}
