//! Hides the files in `/etc` that only root may read: without capabilities, uid 0 still reads
//! every file that it owns.
//!
//! To search `/etc` takes as long as all other planning. So a launch may presume that those files are
//! the ones of last time, and search while its sandbox is being built. If it then finds another, it
//! starts over before the command has run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{io, iter, thread};

use rustix::fs::FileType;
use rustix::io::Errno;

use super::guarded::Guarded;
use super::listings::{self, Listings};
use super::parallel;
use crate::error::Error;
use crate::host::untrusted::remembered_in;
use crate::host::{Found, Snapshot, disk, resolve};
use crate::model::{Access, Cache, ETC_LISTINGS, ETC_PRIVATE, Presumed, Reason};

pub(crate) const ETC: &str = "/etc";

/// The guard of last time, and what [`confirm`] has yet to check. `None` if there is nothing to go by.
pub(crate) fn presume(host: &Snapshot<'_>) -> Option<(Guarded, Presumed)> {
    let state = state_folder(host).filter(|_| host.account.uid == 0)?;
    let last = last_found(state)?;
    let is_within = |path: &Path| path.parent().is_some_and(|folder| folder.starts_with(ETC));
    let mut still_private = find_all(remembered_in(&last).filter(|own| is_within(own))).ok()?;
    still_private
        .retain(|own| is_within(&own.real) && own.links.is_empty() && is_private(own.meta.mode()));
    let hidden = still_private.iter().map(|own| own.real.clone()).collect();
    Some((hide(&still_private), Presumed { state: state.into(), hidden }))
}

/// `None` if the search finds other files than those presumed.
pub(crate) fn confirm(presumed: &Presumed) -> Result<Option<Vec<Cache>>, Error> {
    let ((), private, caches) = search_during(Some(&presumed.state), |_| Ok(()))?;
    Ok((private == presumed.hidden).then_some(caches))
}

/// For a launch that presumes nothing. Runs `stages` meanwhile, which call their argument once threads may
/// start.
pub(crate) fn guard_during<T>(
    host: &Snapshot<'_>,
    stages: impl FnOnce(&mut dyn FnMut()) -> Result<T, Error>,
) -> Result<(T, Guarded), Error> {
    if host.account.uid != 0 {
        return Ok((stages(&mut || {})?, Guarded::default()));
    }
    let (made, private, caches) = search_during(state_folder(host), stages)?;
    Ok((made, Guarded { caches, ..hide(&find_all(private.iter().map(PathBuf::as_path))?) }))
}

/// Where the caches are kept. Without namespaces, the command might reach them.
fn state_folder<'h>(host: &'h Snapshot<'_>) -> Option<&'h Path> {
    host.usable_state().filter(|_| host.layers.namespaces)
}

fn last_found(state: &Path) -> Option<Vec<u8>> {
    disk::read_settings(&state.join(ETC_PRIVATE)).ok()?
}

/// Returns what `stages` made, what only root may read, and the caches that are out of date.
fn search_during<T>(
    state: Option<&Path>,
    stages: impl FnOnce(&mut dyn FnMut()) -> Result<T, Error>,
) -> Result<(T, BTreeSet<PathBuf>, Vec<Cache>), Error> {
    let etc = Path::new(ETC);
    let listings = state.and_then(|own| Listings::read(&own.join(ETC_LISTINGS), etc, ""));
    let pending = Mutex::new(vec![etc.into()]);
    let work = |folders| find_private(&pending, listings.as_ref(), folders);
    let (made, private) = thread::scope(|scope| {
        let (start, mut helper) = (|| parallel::start_beside(scope, || work(usize::MAX)), None);
        let made = stages(&mut || helper = start())?;
        // A thread that finds no folder pending stops, and at first there is only one.
        let mut private = work(1)?;
        helper = helper.or_else(start);
        private.extend(work(usize::MAX)?);
        private.extend(helper.map(parallel::join).transpose()?.unwrap_or_default());
        Ok::<_, Error>((made, private))
    })?;
    let list =
        Vec::from_iter(private.iter().flat_map(|own| [own.as_os_str().as_bytes(), b"\0"])).concat();
    let list = state
        .filter(|own| last_found(own).as_ref() != Some(&list))
        .map(|own| (own.join(ETC_PRIVATE), list));
    Ok((made, private, list.into_iter().chain(listings.and_then(Listings::into_file)).collect()))
}

/// Takes up to that many `folders` from `pending`, and adds those in them. Any thread may join in.
/// A `chmod` changes no folder, so `listings` only give the names.
fn find_private(
    pending: &Mutex<Vec<PathBuf>>,
    listings: Option<&Listings>,
    folders: usize,
) -> Result<BTreeSet<PathBuf>, Error> {
    let pending = || pending.lock().unwrap_or_else(PoisonError::into_inner);
    let mut private = BTreeSet::new();
    let mut if_public = |path: &Path| match listings::state(path) {
        // Gone, or closed even to root, as another user's FUSE mount is.
        Err(Errno::NOENT | Errno::ACCESS | Errno::NAMETOOLONG) => Ok(None),
        Ok(meta) if is_private(meta.stx_mode.into()) => {
            private.insert(path.to_owned());
            Ok(None)
        }
        meta => meta.map(Some).map_err(io::Error::from),
    };
    // One buffer for all: there are hundreds.
    let mut path = OsString::new();
    for folder in iter::from_fn(|| pending().pop()).take(folders) {
        let meta = disk::optional(&folder, if_public(&folder))?.flatten();
        // The top is searched whatever its mode.
        if meta.is_none() && folder != Path::new(ETC) {
            continue;
        }
        let listings = listings.zip(meta.as_ref());
        let listed = listings::each_entry(&folder, listings, usize::MAX, |name, kind, _| {
            path.clear();
            path.extend([folder.as_os_str(), "/".as_ref(), name]);
            match kind {
                // Most entries are links, which have no mode of their own.
                FileType::Symlink => return Ok(false),
                FileType::Directory => pending().push(path.clone().into()),
                _ => drop(if_public(path.as_ref())?),
            }
            Ok(true)
        });
        disk::optional(&folder, listed)?;
    }
    // Were that hidden, no program would work.
    private.remove(Path::new(ETC));
    Ok(private)
}

pub(crate) fn is_private(mode: u32) -> bool {
    let public = if FileType::from_raw_mode(mode).is_dir() { 0o005 } else { 0o004 };
    mode & public != public
}

fn find_all<'p>(paths: impl Iterator<Item = &'p Path>) -> Result<Vec<Found>, Error> {
    paths.map(resolve::find).filter_map(Result::transpose).collect()
}

fn hide(found: &[Found]) -> Guarded {
    let mut out = Guarded::default();
    found.iter().for_each(|own| out.cover(own, Access::Hidden, Reason::RootOnly));
    out
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn what_others_cannot_read_is_hidden_at_its_top() {
        let machine = Machine::new();
        for (path, mode) in [("open/a", 0o644), ("open/key", 0o640), ("shut/a", 0o600)] {
            machine.write(path, "");
            machine.chmod(path, mode);
        }
        machine.chmod("open", 0o755);
        machine.chmod("shut", 0o751);
        let private =
            super::find_private(&vec![machine.workspace()].into(), None, usize::MAX).unwrap();
        let guarded = super::hide(&super::find_all(private.iter().map(AsRef::as_ref)).unwrap());
        assert_eq!(machine.restrictions(&guarded.restrictions), ["hidden open/key", "hidden shut"]);
    }
}
