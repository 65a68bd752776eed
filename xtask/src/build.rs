//! A stockade that needs no libraries, for guests and images that have none.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::rig;

pub(crate) const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Builds a static stockade with a Cargo profile, and returns a stripped copy of it.
pub(crate) fn static_binary(profile: &str) -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args(["rustc", "--package", "stockade", "--bin", "stockade", "--profile", profile, "--"]);
    // Only the last step gets the flag, so the dependencies are shared with other builds.
    rig::run(cargo.arg("-Ctarget-feature=+crt-static"))?;

    // The next ordinary build takes that name back.
    let folder = rig::target_dir()?.join(if profile == "dev" { "debug" } else { profile });
    let copy = folder.join("stockade-static");
    rig::run(Command::new("strip").arg("-o").arg(&copy).arg(folder.join("stockade")))?;
    let headers = output(Command::new("readelf").arg("--program-headers").arg(&copy))?;
    ensure!(!headers.contains("INTERP"), "the build is not static; is libc.a installed?");
    Ok(copy)
}

/// The Cargo that started this program.
pub(crate) fn cargo() -> Command {
    outside_this_package(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Cargo, or a program that calls it.
pub(crate) fn outside_this_package(program: impl AsRef<OsStr>) -> Command {
    let mut cargo = Command::new(program);
    // `cargo run` has set these. ring's build script watches them, and would be built again.
    let is_ours =
        |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours)) {
        cargo.env_remove(name);
    }
    cargo
}

/// Runs a command that must succeed, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let program = command.get_program().display();
    let output = output.with_context(|| format!("cannot start {program}; is it installed?"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
