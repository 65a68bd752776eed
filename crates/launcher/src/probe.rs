//! Finds out which layers this host offers, by using them.

use std::fs;

use plan::Host;
use rustix::process::{getegid, geteuid};

use crate::error::Error;
use crate::signals::Blocked;
use crate::supervise::{Channel, Message};
use crate::{descriptors, landlock, namespaces, process, root, seccomp};

/// The host, supposing that namespaces work. To try them costs as much as a launch, so a launch
/// goes ahead on this, and calls [`probe`] only if it fails.
pub fn presume() -> Host {
    Host {
        namespaces: Ok(()),
        fresh_proc: Ok(()),
        landlock: landlock::probe(),
        seccomp: seccomp::probe(),
    }
}

/// The host, with every layer tried.
pub fn probe() -> Host {
    let (namespaces, fresh_proc) = match rehearse() {
        Ok(true) => (Ok(()), Ok(())),
        Ok(false) => (Ok(()), Err("this host refuses a fresh /proc".into())),
        Err(error) => {
            let why = Err(format!("this host refuses user namespaces ({})", culprit(&error)));
            (why.clone(), why)
        }
    };
    Host { namespaces, fresh_proc, ..presume() }
}

/// Returns whether a fresh `/proc` works. A process cannot leave a namespace that AppArmor has
/// crippled, so a child tries.
fn rehearse() -> Result<bool, Error> {
    let _signals = Blocked::all()?;
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let (ours, theirs) = Channel::pair()?;
    let child = process::fork(namespaces::BASIC | libc::CLONE_NEWPID, || {
        let tried = descriptors::close_all_but([std::os::fd::AsRawFd::as_raw_fd(&theirs)])
            .and_then(|()| namespaces::map_own_id(uid, gid))
            .and_then(|()| root::rehearse());
        theirs
            .send(&tried.map_or_else(Message::Failed, |proc| Message::Exited(proc.is_err().into())))
            .ok();
    })?;
    drop(theirs);
    let answer = ours.receive();
    process::wait(child).ok();
    match answer? {
        Some((Message::Exited(code), _)) => Ok(code == 0),
        Some((Message::Failed(error), _)) => Err(error),
        _ => Err(Error::setup("the attempt was killed")),
    }
}

/// The likeliest reason. `stockade doctor` has the fix for each.
fn culprit(error: &Error) -> String {
    let setting = |name: &str| fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let filtered =
        fs::read_to_string("/proc/self/status").is_ok_and(|text| text.contains("Seccomp:\t2"));
    let created = !error.message.contains("create a process");
    if setting("user/max_user_namespaces").trim() == "0" {
        "user.max_user_namespaces is 0"
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "kernel.unprivileged_userns_clone is 0"
    } else if !created && filtered && std::env::var_os("STOCKADE").is_some() {
        "an outer stockade"
    } else if !created && filtered {
        "a container's seccomp profile"
    } else if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        "AppArmor"
    } else if error.message.contains("os error 38") {
        "an old kernel"
    } else {
        &error.message
    }
    .into()
}
