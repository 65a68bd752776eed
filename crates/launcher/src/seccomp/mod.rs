//! The seccomp filter: `rules.rs` is the policy, `program.rs` compiles it, and `shorten.rs`
//! makes it quicker to install.

mod program;
mod rules;
mod shorten;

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

/// With `holds_affinity`, the command cannot choose other processors.
pub(crate) fn apply(layers: Layers, holds_affinity: bool) -> Result<(), Error> {
    if !layers.seccomp {
        return Ok(());
    }
    let mut refusals = rules::refusals(layers);
    refusals.extend(holds_affinity.then(rules::new_affinity));
    let program = program::compile(&refusals);
    let program = program.map_err(io::Error::other).step("compile the seccomp filter")?;
    let installed =
        seccompiler::apply_filter(&shorten::shorten(&program)).map_err(|error| match error {
            seccompiler::Error::Prctl(cause) | seccompiler::Error::Seccomp(cause) => cause,
            other => io::Error::other(other),
        });
    installed.step("install the seccomp filter")
}
