//! Hides the files in `/etc` that only root may read: without capabilities, uid 0 still reads
//! every file that it owns.

use std::panic::resume_unwind;
use std::path::Path;
use std::thread::{self, ScopedJoinHandle};

use rustix::fs::{AtFlags, statat};
use rustix::io::Errno;

use super::guarded::Guarded;
use crate::error::Error;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason};

/// Runs `stages` meanwhile, since the search takes as long as all of them. They call their argument
/// once threads may start.
pub(crate) fn guard_during<T>(
    host: &Snapshot<'_>,
    stages: impl FnOnce(&mut dyn FnMut()) -> Result<T, Error>,
) -> Result<(T, Guarded), Error> {
    if host.account.uid != 0 {
        return Ok((stages(&mut || {})?, Guarded::default()));
    }
    let search = || hide_private(Path::new("/etc"));
    thread::scope(|scope| {
        let mut helper = None;
        let made =
            stages(&mut || helper = thread::Builder::new().spawn_scoped(scope, search).ok())?;
        let join =
            |own: ScopedJoinHandle<'_, _>| own.join().unwrap_or_else(|why| resume_unwind(why));
        Ok((made, helper.map_or_else(search, join)?))
    })
}

fn hide_private(top: &Path) -> Result<Guarded, Error> {
    let (mut out, mut pending) = (Guarded::default(), vec![top.to_path_buf()]);
    while let Some(folder) = pending.pop() {
        let mut private = Vec::new();
        let listed = disk::each_entry(&folder, |entry| {
            // Most entries are links, which have no mode of their own.
            if entry.kind.is_symlink() {
                return Ok(true);
            }
            let public = if entry.kind.is_dir() { 0o005 } else { 0o004 };
            match statat(entry.folder, entry.name, AtFlags::SYMLINK_NOFOLLOW) {
                // Gone, or closed even to root, as another user's FUSE mount is.
                Err(Errno::NOENT | Errno::ACCESS) => {}
                stat if stat?.st_mode & public != public => private.push(entry.name.to_owned()),
                _ => pending.extend(entry.kind.is_dir().then(|| folder.join(entry.name))),
            }
            Ok(true)
        });
        disk::optional(&folder, listed)?;
        for name in private {
            resolve::find_in(&folder, name.as_ref())?
                .inspect(|found| out.cover(found, Access::Hidden, Reason::RootOnly));
        }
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
        let guarded = super::hide_private(&machine.workspace()).unwrap();
        assert_eq!(machine.restrictions(&guarded.restrictions), ["hidden open/key", "hidden shut"]);
    }
}
