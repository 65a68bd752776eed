//! The seccomp filter: `rules.rs` is the policy, and `program.rs` compiles it.

mod program;
mod rules;

use std::io;

use plan::{Layers, Obstacle};

use crate::error::{Error, Step, checked};

pub(crate) fn probe() -> Result<Result<(), Obstacle>, Error> {
    let action = libc::SECCOMP_RET_ERRNO;
    // SAFETY: the kernel reads one `u32`, which outlives the call.
    let result = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action)
    };
    match checked(result).step("ask for seccomp") {
        Ok(_) => Ok(Ok(())),
        Err(error) => error.lasting().map(|_| Err(Obstacle::NoSeccomp)),
    }
}

/// Needs no_new_privs. With `holds_affinity`, the command cannot choose other processors.
pub(crate) fn apply(layers: Layers, holds_affinity: bool) -> Result<(), Error> {
    if !layers.seccomp {
        return Ok(());
    }
    let mut refusals = rules::refusals(layers);
    refusals.extend(holds_affinity.then(rules::new_affinity));
    let program = program::compile(&refusals).and_then(|own| Ok((own.len().try_into()?, own)));
    let (len, mut code) = program.map_err(io::Error::other).step("compile the seccomp filter")?;
    let program = libc::sock_fprog { len, filter: code.as_mut_ptr() };
    // SAFETY: the kernel reads `len` instructions from `code`, which outlives the call.
    let result = unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program)
    };
    checked(result).map(drop).step("install the seccomp filter")
}
