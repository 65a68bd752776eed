//! A stockade that needs no libraries, for guests and images that have none.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::rig;

/// Builds a static stockade with a Cargo profile, and returns a stripped copy of it.
pub(crate) fn static_binary(profile: &str) -> Result<PathBuf> {
    let host = output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let host = host.trim();

    // Naming the target keeps the flag away from procedural macros, which cannot be static.
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--package", "stockade", "--profile", profile, "--target", host]);
    rig::run(cargo.env("RUSTFLAGS", "-C target-feature=+crt-static"))?;

    let folder = if profile == "dev" { "debug" } else { profile };
    let built = rig::target_dir()?.join(host).join(folder).join("stockade");
    let stripped = built.with_file_name("stockade-stripped");
    rig::run(Command::new("strip").arg("-o").arg(&stripped).arg(built))?;
    Ok(stripped)
}

/// Runs a command that must succeed, and returns what it printed.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let program = command.get_program().display();
    let output = output.with_context(|| format!("cannot start {program}; is it installed?"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
