//! Hides the files in `/etc` that only root may read: without capabilities, uid 0 still reads
//! every file that it owns.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::thread;

use rustix::fs::{AtFlags, statat};
use rustix::io::Errno;

use super::guarded::Guarded;
use super::parallel;
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason};

/// Runs `stages` meanwhile, since the search takes longer than all of them, and then joins in. They call their argument
/// once threads may start.
pub(crate) fn guard_during<T>(
    host: &Snapshot<'_>,
    stages: impl FnOnce(&mut dyn FnMut()) -> Result<T, Error>,
) -> Result<(T, Guarded), Error> {
    if host.account.uid != 0 {
        return Ok((stages(&mut || {})?, Guarded::default()));
    }
    let pending = Mutex::new(vec!["/etc".into()]);
    let search = || find_private(&pending);
    thread::scope(|scope| {
        let mut helper = None;
        let made = stages(&mut || helper = parallel::start_beside(scope, search))?;
        let mut private = search()?;
        private.extend(helper.map(parallel::join).transpose()?.unwrap_or_default());
        Ok((made, hide(private)?))
    })
}

/// Takes folders from `pending` and adds those in them, until it finds none. Any thread may join in.
fn find_private(pending: &Mutex<Vec<PathBuf>>) -> Result<BTreeSet<PathBuf>, Error> {
    let pending = || pending.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut private, next) = (BTreeSet::new(), || pending().pop());
    while let Some(folder) = next() {
        let listed = disk::each_entry(&folder, |entry| {
            // Most entries are links, which have no mode of their own.
            if entry.kind.is_symlink() {
                return Ok(true);
            }
            let public = if entry.kind.is_dir() { 0o005 } else { 0o004 };
            match statat(entry.folder, entry.name, AtFlags::SYMLINK_NOFOLLOW) {
                // Gone, or closed even to root, as another user's FUSE mount is.
                Err(Errno::NOENT | Errno::ACCESS) => {}
                stat if stat?.st_mode & public != public => {
                    _ = private.insert(folder.join(entry.name))
                }
                _ if entry.kind.is_dir() => pending().push(folder.join(entry.name)),
                _ => {}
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
        let guarded =
            super::hide(super::find_private(&vec![machine.workspace()].into()).unwrap()).unwrap();
        assert_eq!(machine.restrictions(&guarded.restrictions), ["hidden open/key", "hidden shut"]);
    }
}
