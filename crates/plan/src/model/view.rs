//! The one list of grants, from which both the mounts and the Landlock rules are made.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::grant::{Access, Grant, Reason};

/// The filesystem as the command sees it. The longest granted path decides.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct View {
    root: Grant,
    /// Keyed by bytes, which puts a folder before all that is in it.
    grants: BTreeMap<OsString, Grant>,
    pins: BTreeSet<OsString>,
}

impl View {
    pub(crate) fn new() -> Self {
        Self::with_root(Grant::new("/", Access::Empty, Reason::System))
    }

    pub(crate) fn with_root(root: Grant) -> Self {
        Self { root, grants: BTreeMap::new(), pins: BTreeSet::new() }
    }

    /// The same root, with nothing in it.
    #[doc(hidden)]
    pub fn only_root(&self) -> Self {
        Self::with_root(self.root.clone())
    }

    /// Every grant, the root first, and each folder before what is in it.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        [&self.root].into_iter().chain(self.grants.values())
    }

    pub(crate) fn into_grants(self) -> impl Iterator<Item = Grant> {
        [self.root].into_iter().chain(self.grants.into_values())
    }

    /// The grant that decides about `path`.
    pub fn covering(&self, path: &Path) -> &Grant {
        let mut bytes = path.as_os_str().as_bytes();
        while !bytes.is_empty() {
            if let Some(grant) = self.grants.get(OsStr::from_bytes(bytes)) {
                return grant;
            }
            bytes = without_last_name(bytes);
        }
        &self.root
    }

    /// The grant that `path` is placed in.
    pub fn parent_of(&self, path: &Path) -> &Grant {
        self.covering(Path::new(OsStr::from_bytes(without_last_name(path.as_os_str().as_bytes()))))
    }

    /// Paths that stay as writable as they are, but cannot be renamed or removed. Otherwise the
    /// command could move a guarded file to where the next launch does not look.
    pub fn pins(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.pins.iter().map(Path::new)
    }

    /// The same, by the path of the writable grant that each lies in.
    pub fn pins_by_grant(&self) -> BTreeMap<&Path, Vec<&Path>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for pin in self.pins() {
            groups.entry(self.parent_of(pin).path.as_path()).or_default().push(pin);
        }
        groups
    }

    /// Whether the host's `path` is visible.
    pub(crate) fn shows(&self, path: &Path) -> bool {
        self.covering(path).access.is_host()
    }

    /// The grant at exactly `path`.
    pub(crate) fn get(&self, path: &Path) -> Option<&Grant> {
        Some(self.covering(path)).filter(|grant| grant.path.as_os_str() == path.as_os_str())
    }

    /// The grants strictly below `folder`.
    pub(crate) fn below(&self, folder: &Path) -> impl Iterator<Item = &Grant> {
        let prefix = folder.join("").into_os_string();
        let after = self.grants.range(prefix.clone()..);
        after
            .take_while(move |(path, _)| {
                path.as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
            })
            .map(|(_, grant)| grant)
    }

    /// Whether a made-up `file` can stand at that path: in an empty folder, or in one of the sandbox's own
    /// that nothing else needs.
    pub(crate) fn has_room_for(&self, file: &Path) -> bool {
        let is_unused = |own: &Path| self.get(own).is_none() && self.below(own).next().is_none();
        match self.covering(file).access {
            Access::Home | Access::Scratch => file.parent().is_some_and(is_unused),
            ref other => *other == Access::Empty,
        }
    }

    /// Whether the command can write `folder`, or anything below it, on the host.
    pub(crate) fn can_write_in(&self, folder: &Path) -> bool {
        let mut grants = [self.covering(folder)].into_iter().chain(self.below(folder));
        grants.any(|grant| grant.access == Access::Write)
    }

    pub(crate) fn set(&mut self, path: impl Into<PathBuf>, access: Access, reason: Reason) {
        self.insert(Grant::new(path, access, reason));
    }

    pub(crate) fn insert(&mut self, grant: Grant) {
        if grant.path.parent().is_none() {
            self.root = grant;
        } else {
            self.grants.insert(grant.path.clone().into(), grant);
        }
    }

    pub(crate) fn remove(&mut self, path: &Path) {
        self.grants.remove(path.as_os_str());
    }

    pub(crate) fn remove_below(&mut self, folder: &Path) {
        let paths: Vec<PathBuf> = self.below(folder).map(|grant| grant.path.clone()).collect();
        paths.iter().for_each(|path| self.remove(path));
    }

    pub(crate) fn with_pins(self, pins: BTreeSet<OsString>) -> Self {
        Self { pins, ..self }
    }
}

/// The paths of a view are absolute and plain, so this is all that `Path::parent` would do.
fn without_last_name(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::view;

    #[test]
    fn the_longest_whole_path_decides() {
        let view = view(&[("/a", Access::Write), ("/a/b", Access::Read), ("/a.b", Access::Hidden)]);
        let decider = |path: &str| view.covering(Path::new(path)).path.to_str().unwrap();
        assert_eq!(["/a/b/c", "/a/bc", "/a", "/ab"].map(decider), ["/a/b", "/a", "/a", "/"]);
        assert_eq!(view.parent_of(Path::new("/a/b")).path, Path::new("/a"));
        assert_eq!(view.below(Path::new("/a")).count(), 1);
    }
}
