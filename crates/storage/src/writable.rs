//! Tells other launches what a sandbox can write, so that they do not trust it.

use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use plan::internal::{self, REMEMBERED, RUNNING, remembered_in};
use plan::{Access, Plan, Reason};
use rustix::fs::OFlags;

use crate::error::Error;
use crate::folder::Folder;
use crate::marker;

/// Holds a marker for each launch with `--exec`, with its writable grants.
const EXEC: &str = "exec/v1";

/// Whenever the list has grown by this many paths, those that are gone are dropped.
const BETWEEN_SWEEPS: usize = 64;

pub(crate) fn remember(state: &Path, paths: &[PathBuf]) -> Result<(), Error> {
    edit(state, |folder, name, listed| {
        let new = paths.iter().map(PathBuf::as_path).filter(|path| !listed.contains(path));
        if listed.len() % BETWEEN_SWEEPS + paths.len() < BETWEEN_SWEEPS {
            return folder
                .open(name, OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND)?
                .write_all(&encode(new));
        }
        folder
            .replace(name, &encode(listed.iter().copied().filter(|path| !is_gone(path)).chain(new)))
    })
}

/// Tells other launches what this one can write, for as long as the file is open.
pub(crate) fn announce(state: &Path, plan: &Plan) -> Result<File, Error> {
    let path = state.join(RUNNING);
    let make = |_| {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(state))?;
        File::options().read(true).append(true).create(true).open(&path)
    };
    let announce = |file: File| {
        outermost(plan).try_for_each(|grant| internal::announce(&file, grant))?;
        let home = plan.home.store.path().filter(|_| plan.layers.namespaces);
        home.map_or(Ok(()), |home| internal::announce(&file, &internal::mounts_in(&home)))
            .map(|()| file)
    };
    File::open(&path).or_else(make).and_then(announce).map_err(Error::at("lock", &path))
}

/// The same for a launch with `--exec`, which can keep no file open.
pub(crate) fn announce_exec(state: &Path, plan: &Plan) -> Result<(), Error> {
    let entry = state.join(EXEC);
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&entry);
    made.and_then(|()| marker::leave(&entry, &encode(outermost(plan))))
        .map_err(Error::at("write", &entry))
}

/// What the launches with `--exec` that are running can write.
pub fn written_under_exec(state: &Path) -> Result<Vec<PathBuf>, Error> {
    let entry = state.join(EXEC);
    let listed = marker::contents(&entry).map_err(Error::at("read", &entry))?;
    Ok(remembered_in(&listed).map(Into::into).collect())
}

fn outermost(plan: &Plan) -> impl Iterator<Item = &Path> {
    let is_writable = |path: &Path| plan.view.covering(path).access == Access::Write;
    let grants = plan.view.grants().filter(move |grant| {
        grant.access == Access::Write
            && grant.reason != Reason::System
            && !grant.path.parent().is_some_and(is_writable)
    });
    grants.map(|grant| grant.path.as_path())
}

/// Whether it was deleted, as opposed to being on a disk that is not mounted now.
fn is_gone(path: &Path) -> bool {
    let is_removable = ["/media", "/mnt", "/run/media"].iter().any(|top| path.starts_with(top));
    // With nothing mounted on it, a mount point is empty.
    let nearest = path.ancestors().find_map(|folder| folder.read_dir().ok());
    matches!(path.try_exists(), Ok(false))
        && !is_removable
        && nearest.is_some_and(|mut entries| entries.next().is_some())
}

/// Trusts `folder`, and all that is in it, again. Returns how many paths that drops from the list.
pub fn forget(state: &Path, folder: &Path) -> Result<usize, Error> {
    edit(state, |own, name, listed| {
        let (dropped, kept): (Vec<&Path>, _) =
            listed.iter().partition(|path| path.starts_with(folder));
        own.replace(name, &encode(kept.into_iter())).map(|()| dropped.len())
    })
}

fn edit<T>(
    state: &Path,
    change: impl FnOnce(&Folder, &Path, BTreeSet<&Path>) -> io::Result<T>,
) -> Result<T, Error> {
    let file = state.join(REMEMBERED);
    let edit = || {
        let (parent, name) =
            (file.parent().unwrap_or(state), Path::new(file.file_name().unwrap_or_default()));
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        let folder = Folder::own(parent, None)?;
        folder.lock()?;
        change(&folder, name, remembered_in(&folder.read(name)?.unwrap_or_default()).collect())
    };
    edit().map_err(Error::at("update", &file))
}

/// With a NUL in front too, so that a write that was cut short spoils no later one.
fn encode<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<u8> {
    [0].into_iter()
        .chain(paths.flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_until_it_is_gone_or_forgotten() {
        let scratch = tempfile::tempdir().unwrap();
        let (state, kept) = (scratch.path().join("state"), scratch.path().to_path_buf());
        let listed = || {
            remembered_in(&std::fs::read(state.join(REMEMBERED)).unwrap())
                .map(PathBuf::from)
                .collect::<Vec<_>>()
        };
        remember(&state, std::slice::from_ref(&kept)).unwrap();
        (0..200)
            .for_each(|number| remember(&state, &[kept.join(format!("gone-{number}"))]).unwrap());
        assert!(listed().contains(&kept) && listed().len() <= BETWEEN_SWEEPS);
        assert!(forget(&state, &kept).unwrap() > 0 && listed().is_empty());
    }
}
