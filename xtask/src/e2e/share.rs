//! `--share` in a container with Docker's default profile, which refuses namespaces.

use std::process::Command;

use anyhow::{Result, ensure};

use super::capture;
use super::image::Image;

/// Each prints its name if it works.
const JOBS: &str = r#"
    echo x >/tmp/file && echo =tmp
    python3 -c 'import os; os.openpty()' && echo =pty
    python3 -c 'import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]' && echo =pool
    tmux new-session -d 'echo =tmux >from-tmux; tmux wait-for -S done' \; wait-for done && cat from-tmux
    cat /home/agent/key
"#;
const ALL: &str = "=tmp\n=pty\n=pool\n=tmux\n";

/// The first Landlock ABI under which a sandbox can have Unix sockets of its own, as tmux needs.
const ABI_SOCKET_FILES: u64 = 9;

pub(super) fn check(image: &Image) -> Result<String> {
    let run = |launcher: &str| {
        let script = format!(r#"echo =key >/home/agent/key; {launcher} sh -c "$1" 2>/dev/null; :"#);
        capture(docker(image).args(["-c", &script, "sh", JOBS])).map(|said| said.stdout)
    };
    let doctor =
        capture(docker(image).args(["-c", "stockade doctor; stockade doctor --json >&2"]))?;
    ensure!(
        doctor.stdout.contains("--share tmp,shm,pts"),
        "doctor does not suggest it: {}",
        doctor.stdout
    );
    let abi = doctor.stderr.parse::<serde_json::Value>()?["landlock_abi"].as_u64();
    let share = match abi >= Some(ABI_SOCKET_FILES) {
        true => "--share tmp,shm,pts",
        false => "--share tmp,shm,pts --waive sockets",
    };
    for (launcher, expected) in [
        ("", &*format!("{ALL}=key\n")),
        ("stockade run --", ""),
        (&format!("stockade run {share} --"), ALL),
        (&format!("stockade exec $(stockade start -q {share}) --"), ALL),
    ] {
        let said = run(launcher)?;
        ensure!(said == expected, "under `{launcher}`: {said:?}, not {expected:?}");
    }
    capture(docker(image).args(["-c", "stockade selftest --share tmp,shm,pts"]))?;
    Ok(format!("/tmp, terminals, process pools and tmux work with {share}, and not without"))
}

/// Up to the arguments of `sh`.
fn docker(image: &Image) -> Command {
    let mut docker = image.engine.docker();
    docker.args([
        "run",
        "--rm",
        "--pull=never",
        "--network=none",
        "--env=LANG=C.UTF-8",
        "--env=SHELL=/bin/sh",
    ]);
    docker.args(["--entrypoint=sh", &image.tag]);
    docker
}
