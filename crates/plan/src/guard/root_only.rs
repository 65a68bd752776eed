//! Hides the files in `/etc` that only root may read: without capabilities, uid 0 still reads
//! every file that it owns.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;

use rustix::fs::{FileType, Statx};
use rustix::io::Errno;

use super::guarded::Guarded;
use super::listings::{self, Listings};
use super::parallel;
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason};

/// In the state folder.
const LISTINGS: &str = "etc-listings-v1";

/// Runs `stages` meanwhile, since the search takes longer than all of them, and then joins in. They call their argument
/// once threads may start.
pub(crate) fn guard_during<T>(
    host: &Snapshot<'_>,
    stages: impl FnOnce(&mut dyn FnMut()) -> Result<T, Error>,
) -> Result<(T, Guarded), Error> {
    if host.account.uid != 0 {
        return Ok((stages(&mut || {})?, Guarded::default()));
    }
    let etc = Path::new("/etc");
    let file = host.usable_state().filter(|_| host.layers.namespaces).map(|own| own.join(LISTINGS));
    let listings = file.and_then(|file| Listings::read(&file, etc, ""));
    let top = disk::optional(etc, listings::state(&etc.join(".")).map_err(Into::into))?
        .map(|meta| (etc.into(), meta));
    let pending = Mutex::new(Vec::from_iter(top));
    let search = || find_private(&pending, listings.as_ref());
    let (made, private) = thread::scope(|scope| {
        let mut helper = None;
        let made = stages(&mut || helper = parallel::start_beside(scope, search))?;
        let mut private = search()?;
        private.extend(helper.map(parallel::join).transpose()?.unwrap_or_default());
        Ok::<_, Error>((made, private))
    })?;
    let listings = Vec::from_iter(listings.and_then(Listings::into_file));
    Ok((made, Guarded { listings, ..hide(private)? }))
}

/// Takes folders from `pending` and adds those in them, until it finds none. Any thread may join in.
/// A `chmod` changes no folder, so `listings` only give the names.
fn find_private(
    pending: &Mutex<Vec<(PathBuf, Statx)>>,
    listings: Option<&Listings>,
) -> Result<BTreeSet<PathBuf>, Error> {
    let pending = || pending.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut private, next) = (BTreeSet::new(), || pending().pop());
    while let Some((folder, meta)) = next() {
        let listings = listings.zip(Some(&meta));
        let listed = listings::each_entry(&folder, listings, usize::MAX, |name, kind, _| {
            // Most entries are links, which have no mode of their own.
            if kind.is_symlink() {
                return Ok(false);
            }
            let path = folder.join(name);
            let meta = match listings::state(&path) {
                // Gone, or closed even to root, as another user's FUSE mount is.
                Err(Errno::NOENT | Errno::ACCESS | Errno::NAMETOOLONG) => return Ok(true),
                meta => meta?,
            };
            let is_folder = FileType::from_raw_mode(meta.stx_mode.into()).is_dir();
            let public = if is_folder { 0o005 } else { 0o004 };
            if meta.stx_mode & public != public {
                private.insert(path);
            } else if is_folder {
                pending().push((path, meta));
            }
            Ok(true)
        });
        disk::optional(&folder, listed)?;
    }
    Ok(private)
}

fn hide(paths: BTreeSet<PathBuf>) -> Result<Guarded, Error> {
    let mut out = Guarded::default();
    for (folder, name) in paths.iter().filter_map(|path| path.parent().zip(path.file_name())) {
        resolve::find_in(folder, name.as_ref())?
            .inspect(|found| out.cover(found, Access::Hidden, Reason::RootOnly));
    }
    Ok(out)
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
        let top = (machine.workspace(), super::listings::state(&machine.workspace()).unwrap());
        let guarded = super::hide(super::find_private(&vec![top].into(), None).unwrap()).unwrap();
        assert_eq!(machine.restrictions(&guarded.restrictions), ["hidden open/key", "hidden shut"]);
    }
}
