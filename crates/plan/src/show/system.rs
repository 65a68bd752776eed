//! The parts of the view that every launch has.

use std::path::Path;

use policy::NetMode;

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason, SHADOWS_INSIDE, View};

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

/// The folders in which daemons keep the target of `/etc/resolv.conf`.
#[rustfmt::skip]
const RESOLVERS: &[&str] = &[
    "/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf", "/run/netconfig", "/run/connman",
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

/// uid 0 changes the kernel through these by owning them, with no capability.
#[rustfmt::skip]
const KERNEL_SETTINGS: &[&str] = &[
    "sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "driver", "asound", "mtrr",
    "dynamic_debug", "latency_stats",
];

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let linked = LINKED.iter().filter(|path| Path::new(path).is_symlink());
    for path in FOLDERS.iter().chain(linked) {
        // The caller's home may lie in one of these; the private home will cover it.
        let Some(found) = resolve::find(Path::new(path))? else { continue };
        if !out.shows(&found.real) && found.real.parent().is_some() {
            out.set(&found.real, Access::Read, Reason::System);
        }
        out.add_links(&found);
    }
    if host.policy.net.mode == NetMode::Host {
        add_resolver_folder(&mut out)?;
    }
    out.set("/dev", Access::Empty, Reason::System);
    out.set("/dev/pts", Access::Terminals, Reason::System);
    for device in DEVICES {
        if disk::exists(Path::new(device))? {
            out.set(device, Access::Device, Reason::System);
        }
    }
    for (at, text) in LINKS {
        out.set(at, Access::Link(text.into()), Reason::System);
    }
    let proc = match (host.layers.pid_namespace, host.account.uid) {
        (true, _) => Access::Processes,
        (false, 0) => Access::Read,
        // Debuggers write to /proc/PID/mem. The kernel keeps that to the sandbox's own.
        (false, _) => Access::Write,
    };
    out.set("/proc", proc, Reason::System);
    if host.account.uid == 0 && host.layers.pid_namespace {
        for path in KERNEL_SETTINGS.iter().map(|name| Path::new("/proc").join(name)) {
            if disk::exists(&path)? {
                out.set(path, Access::Read, Reason::RootOnly);
            }
        }
    }
    out.set("/run", Access::Empty, Reason::Daemon);
    // Inside another stockade, git's config is a link into this folder.
    if !host.layers.namespaces
        && host.caller.variable("STOCKADE").is_some()
        && disk::exists(SHADOWS_INSIDE.as_ref())?
    {
        out.set(SHADOWS_INSIDE, Access::Write, Reason::Repository);
    }
    out.set("/run/user", Access::Empty, Reason::Daemon);
    for path in ["/tmp", "/var/tmp", "/dev/shm"] {
        out.set(path, Access::Scratch, Reason::Temporary);
    }
    out.set(host.runtime_folder(), Access::Scratch, Reason::Temporary);
    Ok(out.finish())
}

/// A grant of the file alone would keep the old one when the host puts another in its place.
fn add_resolver_folder(out: &mut Overlay<'_>) -> Result<(), Error> {
    let link = Some(Path::new("/etc/resolv.conf")).filter(|own| own.is_symlink());
    let Some(file) = link.map(resolve::find).transpose()?.flatten() else { return Ok(()) };
    let folder =
        file.real.parent().filter(|own| RESOLVERS.iter().any(|name| *own == Path::new(name)));
    let (namespaces, is_root) = (out.host.layers.namespaces, out.host.account.uid == 0);
    // Without namespaces nothing in it can be hidden. Its sockets are closed all the same.
    let Some(folder) = folder.filter(|_| namespaces || !is_root) else { return Ok(()) };
    out.set(folder, Access::Read, Reason::System);
    for (name, _) in disk::list(folder)?.unwrap_or_default().into_iter().filter(|_| namespaces) {
        let other = resolve::find_in(folder, name.as_ref())?
            .filter(|own| own.links.is_empty() && own.real != file.real);
        other.inspect(|own| out.set(&own.real, Access::Hidden, Reason::Daemon));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::model::{Access, View};
    use crate::testing::Machine;

    #[test]
    fn nothing_of_the_hosts_is_writable_and_the_runtime_folder_is_private() {
        let machine = Machine::new();
        let shown = machine.stage(|host, _| super::grants(host, &View::new())).unwrap();
        assert!(shown.grants.iter().all(|grant| grant.access != Access::Write));
        let grants = machine.grants(&shown);
        for line in ["read /usr", "empty /run", "private /run/user/4321", "private /proc"] {
            assert!(grants.contains(&line.into()), "no {line} in {grants:?}");
        }
    }
}
