//! ssh's config files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use globset::Glob;

/// Settings that lead to sockets of the host's.
const SOCKET_SETTINGS: &[&str] = &["controlpath", "controlmaster", "identityagent"];

pub(crate) fn without_sockets(text: &[u8]) -> Vec<u8> {
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    let kept = lines.filter(|line| !SOCKET_SETTINGS.iter().any(|word| is_keyword(line, word)));
    kept.flatten().copied().collect()
}

/// The patterns on `Include` lines.
pub(crate) fn includes(text: &[u8]) -> impl Iterator<Item = &Path> {
    let lines = text.split(|byte| *byte == b'\n').filter(|line| is_keyword(line, "include"));
    lines.flat_map(|line| words(line).skip(1)).map(|word| Path::new(OsStr::from_bytes(word)))
}

/// The usual patterns have one `*`, and need no compiled glob.
pub(crate) fn is_match(pattern: &OsStr, name: &OsStr) -> bool {
    let pattern = pattern.to_string_lossy();
    match pattern
        .split_once('*')
        .filter(|(_, end)| !end.contains('*') && !pattern.contains(['?', '[']))
    {
        Some((start, end)) => name
            .as_bytes()
            .strip_prefix(start.as_bytes())
            .is_some_and(|rest| rest.ends_with(end.as_bytes())),
        None if !pattern.contains(['*', '?', '[']) => name == &*pattern,
        None => Glob::new(&pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name)),
    }
}

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| b" \t\r\n=\"".contains(byte))
        .filter(|word| !word.is_empty() && !word.contains(&0))
}

fn is_keyword(line: &[u8], keyword: &str) -> bool {
    words(line).next().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
}
