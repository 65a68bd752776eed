//! Which folders other launches are writing right now.
//!
//! Each launch holds a read lock on one byte of an empty file for each of its writable grants. The
//! locks are the kernel's open file description locks, so they go with the launch however it ends.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use sha1_smol::Sha1;

use super::disk;
use crate::error::Error;

/// That file, in the state folder.
pub const RUNNING: &str = "running/v1";

/// Says, for as long as `file` is open, that this launch can write `grant`.
pub fn announce(file: &File, grant: &Path) -> std::io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_OFD_SETLK(&byte_of(grant, libc::F_RDLCK))).map(drop)?)
}

/// Whether a launch that is running can write `path`.
pub(crate) fn is_written(state: &Path, path: &Path) -> Result<bool, Error> {
    Ok(first_announced(state, path.ancestors())?.is_some())
}

/// Whether a launch that is running has mounts in the private home that is stored at `home`.
pub(crate) fn has_mounts(state: &Path, home: &Path) -> Result<bool, Error> {
    Ok(first_announced(state, [&*mounts_in(home)])?.is_some())
}

/// What such a launch announces.
pub fn mounts_in(home: &Path) -> PathBuf {
    home.join("\0mounts")
}

/// The first of `paths` that a running launch has announced.
pub fn first_announced<'p>(
    state: &Path,
    paths: impl IntoIterator<Item = &'p Path>,
) -> Result<Option<&'p Path>, Error> {
    let name = state.join(RUNNING);
    let answer = File::open(&name).and_then(|file| {
        for folder in paths {
            let mut lock = byte_of(folder, libc::F_WRLCK);
            fcntl(&file, FcntlArg::F_OFD_GETLK(&mut lock))?;
            if i32::from(lock.l_type) != libc::F_UNLCK {
                return Ok(Some(folder));
            }
        }
        Ok(None)
    });
    Ok(disk::optional(&name, answer)?.flatten())
}

fn byte_of(path: &Path, kind: libc::c_int) -> libc::flock {
    let digest = Sha1::from(path.as_os_str().as_bytes()).digest().bytes();
    let l_start = digest[..7].iter().fold(0, |number, byte| number << 8 | libc::off_t::from(*byte));
    libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start, l_len: 1, l_pid: 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn all_below_a_grant_is_written_until_its_launch_lets_go() {
        let machine = Machine::new();
        let written = |path: &str| is_written(&machine.workspace(), path.as_ref()).unwrap();
        assert!(!written("/a/b/c"));
        machine.write(RUNNING, "");
        let file = File::open(machine.path(RUNNING)).unwrap();
        announce(&file, "/a/b".as_ref()).unwrap();
        assert_eq!(["/a/b/c", "/a/b", "/a/bc", "/a"].map(written), [true, true, false, false]);
        drop(file);
        assert!(!written("/a/b/c"));
    }
}
