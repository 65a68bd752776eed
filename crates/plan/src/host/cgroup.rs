//! Finds a cgroup in which stockade may make one of its own. Being able to is not enough: root can
//! write them all.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, process};

use policy::Limit;

use super::{Outside, disk};
use crate::error::Error;
use crate::model::{Cgroup, CgroupParent, Request};

/// One that holds some of the limits that are asked for.
pub(crate) fn find(request: &Request<'_>) -> Result<Option<Cgroup>, Error> {
    let wanted = request.policy.limits.in_words().map(|(limit, _)| limit);
    let wanted: Vec<Limit> = wanted.filter(|limit| Cgroup::controller(*limit).is_some()).collect();
    if wanted.is_empty() || !request.cgroup {
        return Ok(None);
    }
    let Some(own) = Cgroup::folder_in(&read("/proc/self".as_ref(), "cgroup")?) else {
        return Ok(None);
    };
    for (parent, offering) in candidates(request, &own)? {
        let offered = read(&offering, "cgroup.controllers")?;
        let is_offered = |limit: &Limit| {
            offered.split_whitespace().any(|own| Cgroup::controller(*limit) == Some(own))
        };
        let holds: BTreeSet<Limit> = wanted.iter().copied().filter(is_offered).collect();
        if !holds.is_empty() {
            return Ok(Some(Cgroup { parent, holds }));
        }
    }
    Ok(None)
}

/// Best first, each with the cgroup whose controllers it has.
fn candidates(request: &Request<'_>, own: &Path) -> Result<Vec<(CgroupParent, PathBuf)>, Error> {
    let (mut found, uid) = (Vec::new(), request.caller.uid);
    // A cgroup can have limited children only while it has no process itself.
    if is_delegated(own, uid)? && read(own, "cgroup.procs")?.trim() == process::id().to_string() {
        found.push((CgroupParent::Own(own.into()), own.into()));
    }
    // Anywhere else, the sandbox would leave the caller's own limits behind.
    if is_limited(own)? {
        return Ok(found);
    }
    if let Some(above) = own.parent().filter(|above| above.starts_with(Cgroup::ROOT))
        && above.extension().is_none_or(|kind| kind != "slice")
        && is_delegated(above, uid)?
        && read(above, "cgroup.procs")?.is_empty()
    {
        found.push((CgroupParent::Above(above.into()), above.into()));
    }
    let (bus, manager) = match uid {
        0 => ("/run/dbus/system_bus_socket".into(), String::new()),
        _ => (
            format!("/run/user/{uid}/bus"),
            format!("user.slice/user-{uid}.slice/user@{uid}.service"),
        ),
    };
    let manager = Path::new(Cgroup::ROOT).join(manager);
    let mut left_behind = own.ancestors().take_while(|folder| !manager.starts_with(folder));
    if disk::exists("/run/systemd/system".as_ref())?
        && disk::exists(bus.as_ref())?
        && !left_behind.try_fold(false, |any, folder| is_limited(folder).map(|own| any || own))?
        && let Ok(busctl) = Outside::new(request)?.program("busctl".as_ref())
    {
        found.push((CgroupParent::Systemd { busctl, bus: bus.into() }, manager));
    }
    Ok(found)
}

/// A user is given one by owning it. For root, systemd marks it.
fn is_delegated(folder: &Path, uid: u32) -> Result<bool, Error> {
    let is_marked = |name| rustix::fs::getxattr(folder, name, &mut [0; 1]) == Ok(1);
    let is_given = match uid {
        0 => ["user.delegate", "trusted.delegate"].into_iter().any(is_marked),
        _ => disk::entry(folder)?.is_some_and(|meta| meta.uid() == uid),
    };
    Ok(is_given && disk::is_writable(folder)?)
}

fn is_limited(folder: &Path) -> Result<bool, Error> {
    let is_number = |name| read(folder, name).map(|text| text.starts_with(char::is_numeric));
    Ok(is_number("memory.max")? || is_number("memory.high")? || is_number("cpu.max")?)
}

/// Nothing, for a file that is absent.
fn read(folder: &Path, name: &str) -> Result<String, Error> {
    let path = folder.join(name);
    Ok(disk::optional(&path, fs::read_to_string(&path))?.unwrap_or_default())
}
