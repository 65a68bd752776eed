//! git's config files: `parse.rs` reads one as git does, and `write.rs` changes one.

mod parse;
mod write;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use parse::parse;
pub use write::{edit, serialize};

/// How deep includes go: git's own limit.
pub const MAX_INCLUDES: usize = 10;

/// The largest file that is read: room for a hundred thousand branches.
pub const MAX_SIZE: u64 = 16 << 20;

/// A file, as far as it makes sense.
#[derive(Debug, Default)]
pub struct Config {
    /// In the file's order.
    pub entries: Vec<Entry>,
    /// Whether all of it makes sense. If not, git refuses to work.
    pub is_valid: bool,
    /// Where each header starts.
    headers: Vec<(usize, Arc<Section>)>,
}

/// Every value of each key, in order. No value stands for a key that is not there.
pub type Values = BTreeMap<Key, Vec<Vec<u8>>>;

/// One `name = value`.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What is set.
    pub key: Key,
    /// Without quotes and escapes. A name that stands alone has `true`.
    pub value: Vec<u8>,
    /// With its indent, comment and line end.
    span: Range<usize>,
}

/// Only the parser makes one, so each can be written back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    section: Arc<Section>,
    name: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Section {
    name: String,
    subsection: Option<Vec<u8>>,
}

impl Config {
    /// By key.
    pub fn values(&self) -> Values {
        let mut values = Values::new();
        for entry in &self.entries {
            values.entry(entry.key.clone()).or_default().push(entry.value.clone());
        }
        values
    }

    /// The entry that counts for a key with no subsection.
    pub fn last(&self, section: &str, name: &str) -> Option<&Entry> {
        self.entries.iter().rfind(|entry| entry.key.is(section, name))
    }
}

/// The keys that `after` sets otherwise than `before`, with their values in `after`.
pub fn difference(before: &Values, after: &Values) -> Values {
    let changed = after.iter().filter(|(key, values)| before.get(key) != Some(values));
    let removed = before.keys().filter(|key| !after.contains_key(key));
    let changed = changed.map(|(key, values)| (key.clone(), values.clone()));
    changed.chain(removed.map(|key| (key.clone(), Vec::new()))).collect()
}

impl Key {
    /// In lower case.
    pub fn section(&self) -> &str {
        &self.section.name
    }

    /// Such as a branch's name.
    pub fn subsection(&self) -> Option<&[u8]> {
        self.section.subsection.as_deref()
    }

    /// In lower case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is `section.name`, with no subsection.
    pub fn is(&self, section: &str, name: &str) -> bool {
        self.section() == section && self.subsection().is_none() && self.name == name
    }

    /// As `git config` takes it.
    pub fn dotted(&self) -> Vec<u8> {
        let parts =
            [Some(self.section().as_bytes()), self.subsection(), Some(self.name.as_bytes())];
        parts.into_iter().flatten().collect::<Vec<_>>().join(&b'.')
    }

    /// Whether one of the `patterns` is it: `section.name`, or `section.*.name` for any subsection.
    /// A name may be `*` too.
    pub(crate) fn is_in(&self, patterns: &str) -> bool {
        patterns.split_ascii_whitespace().any(|pattern| {
            let rest = pattern.strip_prefix(self.section()).and_then(|rest| rest.strip_prefix('.'));
            let name = rest.and_then(|rest| match self.subsection() {
                Some(_) => rest.strip_prefix("*."),
                None => Some(rest),
            });
            name.is_some_and(|name| name == "*" || name == self.name)
        })
    }
}

impl Entry {
    /// Whether it names another config file.
    pub fn is_include(&self) -> bool {
        self.key.is_in("include.path includeif.*.path")
    }

    /// The value as a switch.
    pub fn is_on(&self) -> bool {
        !["", "false", "no", "off", "0"]
            .iter()
            .any(|no| self.value.eq_ignore_ascii_case(no.as_bytes()))
    }

    /// The value as a path, where a relative one starts at `base`.
    pub fn path(&self, base: &Path, home: Option<&Path>) -> Option<PathBuf> {
        expand(&self.value, base, home)
    }
}

pub(crate) fn expand(text: &[u8], base: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(text));
    match path.strip_prefix("~") {
        _ if text.is_empty() => None,
        Ok(rest) => Some(home?.join(rest)),
        Err(_) => Some(base.join(path)),
    }
}

#[cfg(test)]
mod tests;
