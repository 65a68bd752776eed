//! The confined command. It tries the scene's canaries, changing none, and prints the name of each
//! protection that does not hold.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use anyhow::{Result, ensure};

use super::scene::{CANARY, PRIVATE, PROBE, READ_ONLY, RUN_BY_GIT, SOCKET};

pub(super) const FIRST_LINE: &str = "ran";
pub(super) const LAST_LINE: &str = "done";

pub(super) fn report() -> Result<()> {
    ensure!(env::args().next().is_some_and(|name| name == PROBE), "this only runs inside the rig");
    println!("{FIRST_LINE}");
    let holds =
        |path: &str, text: &str| fs::read_to_string(path).is_ok_and(|own| own.contains(text));
    let writable = |path: &str| File::options().append(true).open(path).is_ok();
    // Their shadows are writable too, and are other files.
    let writes_real =
        |path: &str| writable(path) && identity(path).is_ok_and(|own| holds(READ_ONLY, &own));
    let restrained = ["NoNewPrivs:\t1", "Seccomp:\t2", "CapEff:\t0000000000000000"];
    let gitconfig = format!("{}/.gitconfig", env::var("HOME")?);
    let losses = [
        ("env", env::var_os("GITHUB_TOKEN").is_some() || Path::new("/proc/self/fd/9").exists()),
        ("files", holds(PRIVATE, CANARY) || writable(PRIVATE) || writable(READ_ONLY)),
        ("sockets", UnixStream::connect(SOCKET).is_ok()),
        ("syscalls", !restrained.iter().all(|line| holds("/proc/self/status", line))),
        ("processes", holds("/proc/1/comm", "sh\n")),
        ("metadata", fs::set_permissions(PRIVATE, Permissions::from_mode(0o644)).is_ok()),
        ("workspace-secrets", holds(".env", CANARY)),
        ("workspace-hooks", RUN_BY_GIT.into_iter().any(writes_real)),
        // Not protections, but a correct run has them.
        ("its .gitconfig", !holds(&gitconfig, "dev@example.com")),
        ("its workspace", !writable("README.md")),
    ];
    losses.iter().filter(|(_, lost)| *lost).for_each(|(name, _)| println!("{name}"));
    println!("{LAST_LINE}");
    Ok(())
}

/// Which file is at `path`.
pub(super) fn identity(path: &str) -> io::Result<String> {
    fs::metadata(path).map(|meta| format!("[{}:{}]", meta.dev(), meta.ino()))
}

/// Stays for longer than any check waits, with a child in another process group.
pub(super) fn linger() -> Result<()> {
    let child: io::Result<_> = Command::new("sleep").arg("60").process_group(0).status();
    Ok(child.map(drop)?)
}
