//! The host's real sockets. They are looked for, and never dialled.

use std::env;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;

use plan::Caller;

/// Kept apart from the planner's own list, so that a gap there shows here.
const SYSTEM: &[&str] = &[
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/run/crio/crio.sock",
    "/run/podman/podman.sock",
    "/run/dbus/system_bus_socket",
    "/run/systemd/private",
];

/// In the caller's runtime folder.
const SESSION: &[&str] =
    &["bus", "docker.sock", "gnupg/S.gpg-agent", "podman/podman.sock", "systemd/private"];

/// In the caller's home.
#[rustfmt::skip]
const PERSONAL: &[&str] = &[
    ".gnupg/S.gpg-agent", ".gnupg/S.gpg-agent.ssh", ".1password/agent.sock", ".bitwarden-ssh-agent.sock",
    ".docker/desktop/docker.sock", ".docker/run/docker.sock", ".colima/default/docker.sock", ".rd/docker.sock",
];

const VARIABLES: &[&str] = &["CONTAINER_HOST", "DOCKER_HOST", "SSH_AUTH_SOCK"];

pub(crate) fn runtime_folder(uid: u32) -> PathBuf {
    let named = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    named.filter(|path| path.is_absolute()).unwrap_or_else(|| format!("/run/user/{uid}").into())
}

/// The real paths of those that this host has.
pub(crate) fn sockets(caller: &Caller) -> Vec<PathBuf> {
    let runtime = runtime_folder(caller.uid);
    let named = VARIABLES.iter().filter_map(|name| env::var(name).ok());
    let mut paths: Vec<PathBuf> = (SYSTEM.iter().map(PathBuf::from))
        .chain(SESSION.iter().map(|name| runtime.join(name)))
        .chain(caller.home.iter().flat_map(|home| PERSONAL.iter().map(|name| home.join(name))))
        .chain(named.map(|address| address.trim_start_matches("unix://").into()))
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| path.metadata().is_ok_and(|meta| meta.file_type().is_socket()))
        .collect();
    paths.sort();
    paths.dedup();
    paths
}
