//! Reads the JSON object of `--secrets-fd`.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::fd::RawFd;

use anyhow::{Context, Result, anyhow, ensure};
use policy::{Secret, Stored};

use crate::refusal::Kind;
use crate::sources::MAX_SIZE;

const MAX_INHERITED: u64 = 4 << 20;

/// Reads to the end, and closes it.
pub fn read(fd: RawFd) -> Result<Stored> {
    read_inherited(fd)
        .and_then(|text| parse(text.expose()))
        .with_context(|| Kind::Usage.because(format!("cannot use --secrets-fd {fd}")))
}

/// All that the caller has written to `fd`.
pub(crate) fn read_inherited(fd: RawFd) -> Result<Secret> {
    let file = launcher::take_inherited_input(fd)
        .context("pass a descriptor above 2 that is open for reading")?;
    let mut bytes = Vec::new();
    file.take(MAX_INHERITED + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_INHERITED, "it holds more than 4 MiB; pass less");
    Ok(bytes.into())
}

/// No message quotes the text: even a key may be a value that was put in the wrong place.
fn parse(text: &[u8]) -> Result<Stored> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let object: BTreeMap<String, String> = serde_json::from_slice(text).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        anyhow!(r#"line {line}, column {column}: expected UTF-8 JSON with strings for values, such as {{"NAME": "value"}}"#)
    })?;
    let entries = object.into_iter().map(|(name, value)| {
        let is_name = !name.is_empty() && !name.contains(['=', '\0']);
        ensure!(is_name, "a key is empty, or holds `=` or a NUL byte; use variables' names");
        ensure!(value.len() <= MAX_SIZE, "a value is too large; the limit is 100 KiB");
        Ok((name.into(), value.into_bytes().into()))
    });
    entries.collect()
}
