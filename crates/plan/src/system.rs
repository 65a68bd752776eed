//! The parts of the view that every launch has.

use std::path::{Path, PathBuf};

use crate::draft::Draft;
use crate::{Access, Error, Reason, disk};

/// Shown read-only where they exist.
const FOLDERS: &[&str] = &[
    "/usr",
    "/etc",
    "/opt",
    "/sys",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
];

/// Often links that lead out of the folders above, into `/run` or `/var`.
const LINKED: &[&str] = &[
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/ssl",
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/certs",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/usr/local",
];

const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

const LINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/var/run", "../run"),
];

impl Draft<'_> {
    pub(crate) fn runtime_folder(&self) -> PathBuf {
        format!("/run/user/{}", self.account.uid).into()
    }

    pub(crate) fn add_system(&mut self) -> Result<(), Error> {
        let linked = LINKED.iter().filter(|path| Path::new(path).is_symlink());
        for path in FOLDERS.iter().chain(linked) {
            // The caller's home may lie in one of these; the private home will cover it.
            let Some(found) = disk::find(Path::new(path))? else { continue };
            if !self.view.shows(&found.real) && found.real.parent().is_some() {
                self.view.set(&found.real, Access::Read, Reason::System);
            }
            self.add_links(&found);
        }
        self.view.set("/dev", Access::Empty, Reason::System);
        self.view.set("/dev/pts", Access::Terminals, Reason::System);
        for device in DEVICES {
            if disk::exists(Path::new(device))? {
                self.view.set(device, Access::Device, Reason::System);
            }
        }
        for (at, text) in LINKS {
            self.view.set(at, Access::Link(text.into()), Reason::System);
        }
        let proc = match (self.layers.pid_namespace, self.account.uid) {
            (true, _) => Access::Processes,
            (false, 0) => Access::Read,
            // Debuggers write to /proc/PID/mem. The kernel keeps that to the sandbox's own.
            (false, _) => Access::Write,
        };
        self.view.set("/proc", proc, Reason::System);
        self.view.set("/run", Access::Empty, Reason::Daemon);
        self.view.set("/run/user", Access::Empty, Reason::Daemon);
        for path in ["/tmp", "/var/tmp", "/dev/shm"] {
            self.view.set(path, Access::Scratch, Reason::Temporary);
        }
        self.view.set(self.runtime_folder(), Access::Scratch, Reason::Temporary);
        Ok(())
    }
}
