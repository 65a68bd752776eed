//! Reads the variables of `--env-fd`.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use policy::Flags;

use crate::refusal::Kind;

const MAX_SIZE: u64 = 4 << 20;

/// `flags`, with what `fd` holds. Reads to the end, and closes it.
pub fn add(fd: Option<RawFd>, mut flags: Flags) -> Result<Flags> {
    let Some(fd) = fd else { return Ok(flags) };
    let mut read = || {
        let file = launcher::take_inherited_input(fd)
            .context("pass a descriptor above 2 that is open for reading")?;
        let mut bytes = Vec::new();
        file.take(MAX_SIZE + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_SIZE, "it holds more than 4 MiB; pass less");
        add_entries(&bytes, &env::vars_os().collect(), &mut flags)
    };
    read().with_context(|| Kind::Usage.because(format!("cannot use --env-fd {fd}")))?;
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
