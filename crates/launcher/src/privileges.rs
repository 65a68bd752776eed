//! Changing user, and giving up every privilege.

use std::io;

use caps::{CapSet, Capability};
use plan::Account;
use rustix::io::Errno;
use rustix::process::{Gid, Uid};
use rustix::thread::{self, CapabilitySet};

use crate::error::{Error, Step};

/// Takes the ids of `--user` but keeps our capabilities, so that all we make is that user's.
pub(crate) fn switch_account(account: Account) -> Result<(), Error> {
    if !account.switched {
        return Ok(());
    }
    let (uid, gid) = (Uid::from_raw(account.uid), Gid::from_raw(account.gid));
    let switch = || {
        let held = thread::capabilities(None)?;
        thread::set_keep_capabilities(true)?;
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        thread::set_thread_res_uid(uid, uid, uid)?;
        thread::set_capabilities(None, held)
    };
    switch().step(&format!("become uid {uid} and gid {gid}"))
}

/// A process with capabilities could undo its mounts, so root loses them too.
pub(crate) fn drop_all() -> Result<(), Error> {
    // With this, no exec gives any back, whatever the bounding set says.
    thread::set_no_new_privs(true).step("set no_new_privs")?;
    let drop = || {
        let may_bound = caps::has_cap(None, CapSet::Effective, Capability::CAP_SETPCAP);
        if may_bound.map_err(io::Error::other)? {
            empty_bounding_set()?;
        }
        // The effective and ambient sets go with these.
        [CapSet::Inheritable, CapSet::Permitted]
            .into_iter()
            .try_for_each(|set| caps::clear(None, set).map_err(io::Error::other))
    };
    drop().step("drop capabilities")
}

/// By number until the kernel knows no more, so that one newer than any list of names goes too.
fn empty_bounding_set() -> io::Result<()> {
    for capability in (0..u64::BITS).map(|number| CapabilitySet::from_bits_retain(1 << number)) {
        match thread::remove_capability_from_bounding_set(capability) {
            Err(Errno::INVAL) => break,
            result => result?,
        }
    }
    Ok(())
}
