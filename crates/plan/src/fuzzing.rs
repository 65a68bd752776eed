//! The private parsers, for the targets in `fuzz/`. No other build has this module.

use std::path::Path;

use crate::formats::{self, passwd, ssh_config};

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

/// The words of a hook's command, in which every variable is `$A$A`.
pub fn shell_words(text: &str) -> Vec<String> {
    formats::shell::commands(text, &mut |_| Some("$A$A".into())).concat()
}

/// The certificates in a store of Java's.
pub fn java_store(bytes: &[u8]) -> Vec<&[u8]> {
    crate::formats::java_store::certificates_in(bytes)
}
