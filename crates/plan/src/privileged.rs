//! The parts of the system that no launch gets: daemons' sockets, and what only root may use.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, statat};
use rustix::io::Errno;

use crate::draft::Draft;
use crate::host::absolute_variable;
use crate::{Access, Error, Reason, disk};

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

/// uid 0 changes the kernel through these by owning them, with no capability.
const KERNEL_SETTINGS: &[&str] = &[
    "sys",
    "sysrq-trigger",
    "irq",
    "bus",
    "fs",
    "acpi",
    "scsi",
    "driver",
    "asound",
    "mtrr",
    "dynamic_debug",
    "latency_stats",
];

impl Draft<'_> {
    /// Takes back what a wide grant such as `--read /` would otherwise show.
    pub(crate) fn guard_system(&mut self) -> Result<(), Error> {
        let named = DAEMON_VARIABLES.iter().filter_map(env::var_os).map(|address| {
            let bytes = address.as_bytes();
            PathBuf::from(OsStr::from_bytes(bytes.strip_prefix(b"unix://").unwrap_or(bytes)))
        });
        let listed = DAEMONS.iter().filter_map(|path| self.request.absolute(Path::new(path)).ok());
        let policy = self.policy;
        let may_show_them =
            !policy.read.is_empty() || !policy.write.is_empty() || self.workspace_is_wide();
        let mut daemons: Vec<PathBuf> = listed.filter(|_| may_show_them).collect();
        daemons.extend(named.filter(|path| path.is_absolute()));
        daemons.extend(absolute_variable("XDG_RUNTIME_DIR").filter(|path| !self.holds_home(path)));
        for path in daemons {
            if let Some(found) = disk::find(&path)? {
                self.guard(&found, Access::Hidden, Reason::Daemon);
            }
        }
        if self.account.uid == 0 {
            self.hide_root_only(Path::new("/etc"))?;
            for path in KERNEL_SETTINGS.iter().map(|name| Path::new("/proc").join(name)) {
                if self.layers.pid_namespace && disk::exists(&path)? {
                    self.view.set(path, Access::Read, Reason::RootOnly);
                }
            }
        }
        self.fit_into_host_folders()
    }

    /// Whether the workspace could hold one of the usual daemons' sockets.
    fn workspace_is_wide(&self) -> bool {
        let within_home = self.within_home(&self.workspace).map(|rest| rest.as_os_str().as_bytes());
        within_home.is_none_or(|rest| rest.is_empty() || rest.starts_with(b"."))
    }

    /// Without capabilities, uid 0 still reads every file that it owns.
    fn hide_root_only(&mut self, folder: &Path) -> Result<(), Error> {
        let (mut closed, mut within) = (Vec::new(), Vec::new());
        let listed = disk::each_entry(folder, |open, name, kind| {
            // Most entries are links, which have no mode of their own.
            if kind.is_symlink() {
                return Ok(true);
            }
            let public = if kind.is_dir() { 0o005 } else { 0o004 };
            match statat(open, name, AtFlags::SYMLINK_NOFOLLOW) {
                // Gone, or closed even to root, as another user's FUSE mount is.
                Err(Errno::NOENT | Errno::ACCESS) => {}
                stat if stat?.st_mode & public != public => closed.push(name.to_owned()),
                _ => within.extend(kind.is_dir().then(|| folder.join(name))),
            }
            Ok(true)
        });
        disk::optional(folder, listed)?;
        for name in closed {
            disk::find_in(folder, name.as_ref())?
                .inspect(|found| self.guard(found, Access::Hidden, Reason::RootOnly));
        }
        within.iter().try_for_each(|folder| self.hide_root_only(folder))
    }

    /// A private folder inside a host's folder needs a place there, and stockade makes none.
    fn fit_into_host_folders(&mut self) -> Result<(), Error> {
        let private = self.view.grants().skip(1).filter(|grant| {
            matches!(grant.access, Access::Scratch | Access::Empty | Access::Terminals)
        });
        for path in private.map(|grant| grant.path.clone()).collect::<Vec<_>>() {
            if self.view.around(&path).access.is_host()
                && !disk::entry(&path)?.is_some_and(|meta| meta.is_dir())
            {
                self.view.remove(&path);
            }
        }
        Ok(())
    }
}
