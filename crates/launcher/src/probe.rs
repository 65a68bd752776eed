//! Finds out which layers this host offers, by using them. Only a refusal that lasts counts as a
//! missing layer. A failure that may pass, such as EAGAIN, is an error.

use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::{env, fs};

use plan::{Kernel, Obstacle};
use rustix::io::Errno;
use rustix::process::{getegid, geteuid};

use crate::channel::{Channel, Message};
use crate::error::Error;
use crate::process::Usage;
use crate::signals::Blocked;
use crate::{descriptors, landlock, namespaces, process, root, seccomp};

/// With one of these at 0, `clone` fails with the ENOSPC that otherwise means "too many just now".
const LIMITS: &[&str] = &[
    "user.max_user_namespaces",
    "user.max_mnt_namespaces",
    "user.max_pid_namespaces",
    "user.max_ipc_namespaces",
];

/// How far a child got with new namespaces.
enum Rehearsal {
    NotCreated(Error),
    NotUsable(Error),
    WithoutProc,
    Complete,
}

/// The kernel, supposing that namespaces work. To try them costs as much as a launch, so a launch
/// goes ahead on this, and calls [`probe_kernel`] only if it fails.
pub fn presume_kernel() -> Result<Kernel, Error> {
    let mut kernel = Kernel::complete();
    (kernel.landlock, kernel.seccomp) = (landlock::probe()?, seccomp::probe()?);
    Ok(kernel)
}

/// The kernel, with every layer tried.
pub fn probe_kernel() -> Result<Kernel, Error> {
    let mut kernel = presume_kernel()?;
    kernel.namespaces = match rehearse()? {
        Rehearsal::Complete => return Ok(kernel),
        Rehearsal::WithoutProc => Ok(()),
        Rehearsal::NotCreated(error) => Err(obstacle(error, false)?),
        Rehearsal::NotUsable(error) => Err(obstacle(error, true)?),
    };
    kernel.fresh_proc = kernel.namespaces.clone().and(Err(Obstacle::ProcRefused));
    Ok(kernel)
}

/// A process cannot leave a namespace that AppArmor has crippled, so a child tries.
fn rehearse() -> Result<Rehearsal, Error> {
    let _signals = Blocked::all()?;
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let (ours, theirs) = Channel::pair()?;
    let child = process::fork(namespaces::BASIC | libc::CLONE_NEWPID, || {
        let tried = descriptors::close_all_but([theirs.as_raw_fd()])
            .and_then(|()| namespaces::map_own_id(uid, gid))
            .and_then(|()| root::rehearse());
        let exit = |has_proc: bool| Message::Exited((!has_proc).into(), Usage::default());
        theirs.send(&tried.map_or_else(Message::Failed, exit)).ok();
    });
    let child = match child {
        Ok(child) => child,
        Err(error) => return Ok(Rehearsal::NotCreated(error)),
    };
    drop(theirs);
    let answer = ours.receive();
    let signal = process::wait(child).ok().flatten().and_then(|status| status.signal());
    match answer? {
        Some((Message::Exited(0, _), _)) => Ok(Rehearsal::Complete),
        Some((Message::Exited(..), _)) => Ok(Rehearsal::WithoutProc),
        Some((Message::Failed(error), _)) => Ok(Rehearsal::NotUsable(error)),
        // systemd's filters kill where others refuse.
        _ if signal == Some(libc::SIGSYS) => {
            Ok(Rehearsal::NotUsable(Error::of("mount", &Errno::PERM.into())))
        }
        _ => Err(Error::setup(
            "cannot try this host's namespaces: the attempt was killed; try again",
        )),
    }
}

/// The likeliest reason for `error`, if it lasts. `stockade doctor` has the fix for each.
fn obstacle(error: Error, was_created: bool) -> Result<Obstacle, Error> {
    let is = |name: &str, value: &str| {
        let file = format!("/proc/sys/{}", name.replace('.', "/"));
        fs::read_to_string(file).is_ok_and(|text| text.trim() == value)
    };
    if let Some(limit) = LIMITS.iter().find(|name| !was_created && is(name, "0")) {
        return Ok(Obstacle::NamespaceLimit(limit));
    }
    let error = error.lasting()?;
    let is_filtered = !was_created
        && fs::read_to_string("/proc/self/status").is_ok_and(|text| text.contains("Seccomp:\t2"));
    Ok(if is("kernel.unprivileged_userns_clone", "0") {
        Obstacle::UnprivilegedClone
    } else if is_filtered && env::var_os("STOCKADE").is_some() {
        Obstacle::OuterStockade
    } else if is_filtered {
        Obstacle::ContainerProfile
    } else if is("kernel.apparmor_restrict_unprivileged_userns", "1") {
        Obstacle::AppArmor
    } else if error.errno == Some(Errno::NOSYS) {
        Obstacle::OldKernel
    } else {
        Obstacle::NamespacesRefused(error.message)
    })
}
