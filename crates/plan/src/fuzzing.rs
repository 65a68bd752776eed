//! The private parsers, for the targets in `fuzz/`. No other build has this module.

use std::path::{Path, PathBuf};

use crate::formats::{self, git_config, git_index, passwd, ssh_config};

/// The section, key and value of each entry in a git config file.
pub fn git_config(text: &[u8]) -> Vec<(String, String, PathBuf)> {
    let entries = git_config::parse(text).into_iter();
    entries.map(|entry| (entry.section.to_string(), entry.key, entry.value)).collect()
}

/// The path and object id of each entry in a git index, as far as it makes sense.
pub fn git_index(bytes: &[u8], id_size: usize) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut found = Vec::new();
    let rest = git_index::entries(bytes, id_size, |path, id| found.push((path.into(), id.into())));
    let shared = rest.and_then(|rest| git_index::shared_index(rest, id_size));
    assert!(shared.is_none_or(|id| id.len() == id_size));
    found
}

/// The words of a `#!` line.
pub fn shebang(head: &[u8]) -> Vec<&[u8]> {
    formats::shebang::words(head).collect()
}

/// The patterns that an ssh config file includes.
pub fn ssh_includes(text: &[u8]) -> Vec<&Path> {
    ssh_config::includes(text).collect()
}

/// The line for `id` in `/etc/passwd` or `/etc/group`.
pub fn account_line(database: &str, id: u32) -> Option<&str> {
    passwd::line_of(database, id)
}
