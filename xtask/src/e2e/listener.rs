//! A stand-in for Docker's socket, to mount in a container. No real engine is behind it.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::thread;

use anyhow::Result;
use tempfile::TempDir;

/// What the listener says to whoever reaches it.
pub(super) const GREETING: &str = "canary-socket";

pub(super) struct Listener(TempDir);

impl Listener {
    /// Serves until this process ends.
    pub(super) fn start() -> Result<Self> {
        let folder = TempDir::new()?;
        let path = folder.path().join("socket");
        let listener = UnixListener::bind(&path)?;
        // Only stockade, and not the file's mode, may stand in a container user's way.
        fs::set_permissions(&path, Permissions::from_mode(0o666))?;
        thread::spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                _ = writeln!(stream, "{GREETING}");
            }
        });
        Ok(Self(folder))
    }

    /// The flag of `docker run` that shows it at `/run/docker.sock`.
    pub(super) fn mount(&self) -> String {
        format!("--mount=type=bind,src={}/socket,dst=/run/docker.sock", self.0.path().display())
    }
}
