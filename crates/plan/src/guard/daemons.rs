//! Takes the host's daemons back from a wide grant such as `--read /`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::guarded::Guarded;
use crate::error::Error;
use crate::host::{Snapshot, resolve};
use crate::model::{Access, Reason, View};

/// Whoever reaches one of these controls the host. `~` is the caller's home.
const DAEMONS: &[&str] = &[
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/docker",
    "/run/containerd",
    "/run/podman",
    "/run/crio",
    "/run/buildkit",
    "/run/k3s",
    "/run/libvirt",
    "/run/dbus",
    "/run/systemd/private",
    "/run/snapd.socket",
    "/var/lib/incus/unix.socket",
    "/var/lib/lxd/unix.socket",
    "/var/snap/lxd/common/lxd/unix.socket",
    "/nix/var/nix/daemon-socket",
    "~/.docker/desktop",
    "~/.docker/run",
    "~/.colima",
    "~/.lima",
    "~/.rd/docker.sock",
    "~/.local/share/containers/podman/machine",
];

/// Variables that say where else such a socket is.
const DAEMON_VARIABLES: &[&str] = &["DOCKER_HOST", "CONTAINER_HOST", "CONTAINERD_ADDRESS"];

pub(crate) fn guard(host: &Snapshot<'_>, view: &View) -> Result<Guarded, Error> {
    let named =
        DAEMON_VARIABLES.iter().filter_map(|name| host.caller.variable(name)).map(|address| {
            let bytes = address.as_bytes();
            PathBuf::from(OsStr::from_bytes(bytes.strip_prefix(b"unix://").unwrap_or(bytes)))
        });
    let listed = if may_show_the_usual(host, view) { DAEMONS } else { &[] };
    let listed = listed.iter().filter_map(|path| host.request.absolute(Path::new(path)).ok());
    let runtime =
        host.caller.path_variable("XDG_RUNTIME_DIR").filter(|path| !host.holds_home(path));
    let mut out = Guarded::default();
    for path in listed.chain(named.filter(|path| path.is_absolute())).chain(runtime) {
        resolve::find(&path)?.inspect(|found| out.cover(found, Access::Hidden, Reason::Daemon));
    }
    Ok(out)
}

/// Most launches show only the system and a project in the home, and need not look.
fn may_show_the_usual(host: &Snapshot<'_>, view: &View) -> bool {
    let is_project = |path: &Path| {
        let rest = host.within_home(path).map(|rest| rest.as_os_str().as_bytes());
        rest.is_some_and(|rest| !rest.is_empty() && !rest.starts_with(b"."))
    };
    let holds_one = |folder: &Path| {
        let within_home = host.within_home(folder).map(|rest| Path::new("~").join(rest));
        let folder = within_home.as_deref().unwrap_or(folder);
        DAEMONS.iter().any(|path| Path::new(path).starts_with(folder))
    };
    view.grants().filter(|grant| grant.access.is_host()).any(|grant| match grant.reason {
        Reason::System => false,
        Reason::Workspace => !is_project(&grant.path),
        reason => reason.is_explicit() || holds_one(&grant.path),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_socket_that_a_variable_names_is_hidden_wherever_it_is() {
        let mut machine = Machine::new();
        machine.write("engine", "");
        machine.set("DOCKER_HOST", format!("unix://{}", machine.path("engine").display()));
        let guarded = machine.stage(guard).unwrap();
        assert_eq!(machine.restrictions(&guarded.restrictions), ["hidden engine"]);
    }

    #[test]
    fn the_usual_places_are_looked_at_whichever_rule_may_show_one() {
        let machine = Machine::new();
        let looks = |path: &str, reason| {
            machine.stage(|host, view| {
                let mut view = view.clone();
                view.set(machine.path(path), Access::Read, reason);
                may_show_the_usual(host, &view)
            })
        };
        assert!(looks("~/data", Reason::Flag) && looks("~/.docker", Reason::Program));
        assert!(!looks("~/.cargo/bin", Reason::Program));
    }
}
