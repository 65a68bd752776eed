//! The seccomp filter: `rules.rs` is the policy, and `program.rs` compiles it.

mod program;
mod rules;

use plan::Layers;

use crate::error::{Error, Step, checked};

pub(crate) fn probe() -> Result<(), String> {
    let action = libc::SECCOMP_RET_ERRNO;
    // SAFETY: the kernel reads one `u32`, which outlives the call.
    let result = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action)
    };
    checked(result).map(drop).map_err(|_| "this host has no seccomp filters".into())
}

pub(crate) fn apply(layers: Layers) -> Result<(), Error> {
    if !layers.seccomp {
        return Ok(());
    }
    let mut code = program::compile(&rules::rules(layers))
        .ok_or_else(|| Error::setup("the seccomp filter is too long"))?;
    let filter = libc::sock_fprog { len: code.len() as u16, filter: code.as_mut_ptr() };
    // SAFETY: `filter` points at `len` instructions, and both outlive the call.
    let result = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const filter)
    };
    checked(result).map(drop).step("install the seccomp filter")
}
