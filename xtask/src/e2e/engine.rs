//! The Docker engine: the one that `DOCKER_HOST` names, or else a private one. The machine's
//! default engine is never used unasked.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::capture;
use crate::debian;

const PACKAGES: &[&str] = &["docker.io", "containerd", "runc", "tini"];
const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
const START_LIMIT: Duration = Duration::from_secs(60);

pub(super) enum Engine {
    Named,
    Private(Daemon),
}

impl Engine {
    pub(super) fn named_or_private() -> Result<Self> {
        if env::var_os("DOCKER_HOST").is_some_and(|host| !host.is_empty()) {
            return Ok(Self::Named);
        }
        Daemon::start().map(Self::Private)
    }

    /// The client, aimed at this engine.
    pub(super) fn docker(&self) -> Command {
        match self {
            Self::Named => Command::new("docker"),
            Self::Private(daemon) => daemon.client(),
        }
    }
}

/// An engine in namespaces of its own. It ends, with all that it started, when this is dropped.
pub(super) struct Daemon {
    process: Child,
    tools: PathBuf,
    folder: TempDir,
}

impl Daemon {
    fn start() -> Result<Self> {
        let root = rustix::process::geteuid().is_root();
        ensure!(root, "a private Docker engine needs root; or name an engine with DOCKER_HOST");
        let (tools, folder) = (debian::unpack("docker", PACKAGES)?, TempDir::new()?);
        let log = folder.path().join("log");
        let process = Command::new("setpriv")
            .args(["--pdeathsig=KILL", "unshare", "--mount", "--net", "--pid", "--mount-proc"])
            .args(["--kill-child", "sh", "-euc", include_str!("engine.sh")])
            .env_clear()
            .env("PATH", SYSTEM_PATH)
            .env("tools", &tools)
            .env("folder", folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(&log)?)
            .spawn()
            .context("cannot start setpriv; install util-linux")?;

        let mut daemon = Self { process, tools, folder };
        let deadline = Instant::now() + START_LIMIT;
        while capture(daemon.client().arg("version")).is_err() {
            let starting = daemon.process.try_wait()?.is_none() && Instant::now() < deadline;
            ensure!(starting, "the private engine did not start:\n{}", fs::read_to_string(&log)?);
            thread::sleep(Duration::from_millis(200));
        }
        Ok(daemon)
    }

    fn client(&self) -> Command {
        let folder = self.folder.path();
        let mut client = Command::new(self.tools.join("usr/bin/docker"));
        client.env_clear().env("PATH", SYSTEM_PATH).env("DOCKER_CONFIG", folder);
        client.env("DOCKER_HOST", format!("unix://{}/engine.sock", folder.display()));
        client
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // The daemon dies with `unshare`, and the rest of its PID namespace dies with the daemon.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
