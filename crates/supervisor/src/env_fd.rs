//! Reads the variables of `--env-fd`.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use policy::Flags;

use crate::refusal::Kind;
use crate::secrets_fd::read_inherited;

/// `flags`, with what `fd` holds. Reads to the end, and closes it.
pub fn add(fd: Option<RawFd>, mut flags: Flags) -> Result<Flags> {
    let Some(fd) = fd else { return Ok(flags) };
    read_inherited(fd)
        .and_then(|text| add_entries(text.expose(), &env::vars_os().collect(), &mut flags))
        .with_context(|| Kind::Usage.because(format!("cannot use --env-fd {fd}")))?;
    Ok(flags)
}

/// No message quotes the text, which may hold secrets.
fn add_entries(
    text: &[u8],
    callers: &HashMap<OsString, OsString>,
    flags: &mut Flags,
) -> Result<()> {
    const FORM: &str = "write each variable as NAME=VALUE and a NUL byte, as `env -0` does";
    for entry in text.split_inclusive(|byte| *byte == 0) {
        let entry = entry.strip_suffix(b"\0").context(FORM)?;
        let equals = entry.iter().position(|byte| *byte == b'=').context(FORM)?;
        let [name, value] = [&entry[..equals], &entry[equals + 1..]].map(OsStr::from_bytes);
        if callers.get(name).is_some_and(|own| own == value) {
            flags.repeated_env.push(name.into());
        } else {
            flags.env.push(OsStr::from_bytes(entry).into());
        }
    }
    Ok(())
}
