//! Installs agents under one prefix, which the rig's user has at [`PREFIX`].

use std::fmt;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::rig::{self, HOME};

pub(super) const PREFIX: &str = ".npm-global";

/// Once installed, it is first on the rig's `PATH` for every agent.
const NODE: Package = Package::Conda("nodejs=22.22.3");

/// A package at a fixed version, so that a failure is ours.
#[derive(Clone, Copy)]
pub(super) enum Package {
    Npm(&'static str),
    /// One that needs [`NODE`], which is newer than some systems' own.
    NpmWithNode(&'static str),
    Python(&'static str),
    Conda(&'static str),
}

impl Package {
    /// Provides `prefix/bin/program`, unless an earlier run did.
    pub(super) fn install(self, program: &str, prefix: &Path) -> Result<()> {
        if let Self::NpmWithNode(_) = self {
            NODE.install("node", prefix)?;
        }
        let stamp = prefix.join(format!("{program}.installed"));
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == self.to_string()) {
            return Ok(());
        }
        match self {
            Self::Npm(package) | Self::NpmWithNode(package) => {
                let install = ["install", "--global", "--no-fund", "--no-audit", package];
                rig::run(Command::new("npm").args(install).arg("--prefix").arg(prefix))?;
            }
            Self::Python(package) => install_as_pipx_does(package, program, prefix)?,
            Self::Conda(package) => {
                let create = ["create", "--quiet", "--yes", "--channel=conda-forge", package];
                let environment = prefix.join(program);
                rig::run(Command::new("micromamba").args(create).arg("--prefix").arg(environment))?;
                link_into_bin(program, prefix)?;
            }
        }
        // The rig's user must be able to run it, whatever the caller's umask.
        rig::run(Command::new("chmod").args(["-R", "a+rX"]).arg(prefix))?;
        Ok(fs::write(stamp, self.to_string())?)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Npm(package)
        | Self::NpmWithNode(package)
        | Self::Python(package)
        | Self::Conda(package)) = self;
        formatter.write_str(package)
    }
}

/// Gives the package a virtual environment of its own, and links its program into `bin`.
fn install_as_pipx_does(package: &str, program: &str, prefix: &Path) -> Result<()> {
    let venv = prefix.join(program);
    // The system's Python, since the rig cannot see one in the caller's home.
    rig::run(Command::new("/usr/bin/python3").args(["-m", "venv"]).arg(&venv))?;
    rig::run(Command::new(venv.join("bin/pip")).args(["install", "--quiet", package]))?;

    // The script names its interpreter by a path that is another in the rig.
    let script = venv.join("bin").join(program);
    let text = fs::read_to_string(&script)?;
    let (_, body) = text.split_once('\n').context("pip wrote an empty script")?;
    fs::write(&script, format!("#!{HOME}/{PREFIX}/{program}/bin/python3\n{body}"))?;
    link_into_bin(program, prefix)
}

fn link_into_bin(program: &str, prefix: &Path) -> Result<()> {
    let link = prefix.join("bin").join(program);
    if !link.is_symlink() {
        fs::create_dir_all(prefix.join("bin"))?;
        symlink(format!("../{program}/bin/{program}"), link)?;
    }
    Ok(())
}
