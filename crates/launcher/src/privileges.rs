//! Changing user, and giving up every privilege.

use plan::Plan;
use rustix::io::Errno;
use rustix::process::{Gid, Uid};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use crate::error::{Error, Step};

/// Takes the ids of `--user` but keeps our capabilities, so that all we make is that user's.
pub(crate) fn switch_account(plan: &Plan) -> Result<(), Error> {
    if !plan.account.switched {
        return Ok(());
    }
    let (uid, gid) = (Uid::from_raw(plan.account.uid), Gid::from_raw(plan.account.gid));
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
    if thread::capabilities(None)
        .step("read capabilities")?
        .effective
        .contains(CapabilitySet::SETPCAP)
    {
        for bit in 0..u64::BITS {
            match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(
                1 << bit,
            )) {
                Err(Errno::INVAL) if bit > 0 => break, // past the last one that this kernel has
                result => result.step("empty the bounding set")?,
            }
        }
    }
    // The ambient set goes with these.
    let none = CapabilitySet::empty();
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )
    .step("drop capabilities")
}
