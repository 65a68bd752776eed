//! The one list of grants, from which both the mounts and the Landlock rules are made.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{Access, Grant, Reason};

/// The filesystem as the command sees it. The longest granted path decides.
#[derive(Clone, Debug)]
pub struct View {
    root: Grant,
    /// Keyed by bytes, which puts a folder before all that is in it.
    grants: BTreeMap<OsString, Grant>,
    pins: BTreeSet<PathBuf>,
}

impl View {
    pub(crate) fn new() -> Self {
        let root = Grant { path: "/".into(), access: Access::Empty, reason: Reason::System };
        Self { root, grants: BTreeMap::new(), pins: BTreeSet::new() }
    }

    /// Every grant, the root first, and each folder before what is in it.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        [&self.root].into_iter().chain(self.grants.values())
    }

    /// The grant that decides about `path`.
    pub fn at(&self, path: &Path) -> &Grant {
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
    pub fn around(&self, path: &Path) -> &Grant {
        self.at(Path::new(OsStr::from_bytes(without_last_name(path.as_os_str().as_bytes()))))
    }

    /// Paths that stay as writable as they are, but cannot be renamed or removed. Otherwise the
    /// command could move a guarded file to where the next launch does not look.
    pub fn pins(&self) -> impl DoubleEndedIterator<Item = &Path> {
        self.pins.iter().map(PathBuf::as_path)
    }

    /// Whether the host's `path` is visible.
    pub(crate) fn shows(&self, path: &Path) -> bool {
        self.at(path).access.is_host()
    }

    /// The grant at exactly `path`.
    pub(crate) fn get(&self, path: &Path) -> Option<&Grant> {
        Some(self.at(path)).filter(|grant| grant.path.as_os_str() == path.as_os_str())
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

    pub(crate) fn set(&mut self, path: impl Into<PathBuf>, access: Access, reason: Reason) {
        let grant = Grant { path: path.into(), access, reason };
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

    /// Pins `path` and the folders that lead to it, as far as they are in a writable grant.
    pub(crate) fn pin(&mut self, path: &Path) {
        for step in path.ancestors() {
            if self.around(step).access == Access::Write && self.get(step).is_none() {
                self.pins.insert(step.into());
            }
        }
    }

    /// Drops each grant that says nothing new, or that the one around it leaves no place for.
    pub(crate) fn tidy(&mut self) {
        let needless = |grant: &&Grant| {
            let around = &self.around(&grant.path).access;
            match grant.access {
                _ if matches!(around, Access::Link(_) | Access::Hidden) => true,
                Access::Read | Access::Write => {
                    *around == grant.access && grant.reason != Reason::Workspace
                }
                Access::Link(_) => around.is_host() || *around == Access::Processes,
                Access::Empty => *around == Access::Empty,
                _ => false,
            }
        };
        let paths: Vec<PathBuf> =
            self.grants.values().filter(needless).map(|grant| grant.path.clone()).collect();
        paths.iter().for_each(|path| self.remove(path));
    }
}

/// The paths of a view are absolute and plain, so this is all that `Path::parent` would do.
fn without_last_name(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|byte| *byte == b'/').unwrap_or(0)]
}
