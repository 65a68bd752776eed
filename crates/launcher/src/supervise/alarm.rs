//! Tells the parent when to bring the shadows and the login up to date. It sleeps until dnotify
//! signals a change, and falls back on a timer where no signal would come.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::fstatfs;
use rustix::io::Errno;

use crate::dnotify;

/// It is ignored by default, so one that is left pending does no harm.
pub(super) const SIGNAL: libc::c_int = libc::SIGURG;

/// A command that ends before this pays for no watch.
const FIRST_DELAY: Duration = Duration::from_millis(50);
/// From a change to the round that it causes, so that a burst of changes costs one round.
const DELAY: Duration = Duration::from_millis(250);
/// Each takes a descriptor.
const MAX_FOLDERS: usize = 256;
/// NFS, 9p, FUSE, CIFS, SMB2 and Ceph, by statfs(2). Another machine's changes send no signal.
const REMOTE: [u32; 6] = [0x6969, 0x0102_1997, 0x6573_5546, 0xff53_4d42, 0xfe53_4d42, 0x00c3_6400];

pub(super) struct Alarm {
    due: Option<Instant>,
    folders: Vec<OwnedFd>,
}

impl Alarm {
    pub(super) fn new() -> Self {
        Self { due: Some(Instant::now() + FIRST_DELAY), folders: Vec::new() }
    }

    /// `None` while it waits for a signal.
    pub(super) fn time_left(&self) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }

    pub(super) fn ring_soon(&mut self) {
        self.due.get_or_insert_with(|| Instant::now() + DELAY);
    }

    /// Sets it for the next change to one of these files or folders, which need not exist.
    pub(super) fn watch(&mut self, paths: &[PathBuf]) {
        self.due = None;
        self.folders.clear();
        if self.arm(paths).is_err() {
            self.folders.clear();
            self.ring_soon();
        }
    }

    fn arm(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        let mut left: BTreeSet<&Path> =
            paths.iter().flat_map(|path| path.ancestors().take(2)).collect();
        while let Some(path) = left.pop_last() {
            let folder = match dnotify::open_folder(path) {
                // A file, a link, or nothing yet: the folder above hears of it.
                Err(Errno::NOTDIR | Errno::LOOP | Errno::NOENT) => {
                    left.extend(path.parent());
                    continue;
                }
                folder => folder?,
            };
            let is_remote = REMOTE.contains(&(fstatfs(&folder)?.f_type as u32));
            if is_remote || self.folders.len() == MAX_FOLDERS {
                return Err(io::ErrorKind::Unsupported.into());
            }
            dnotify::arm(&folder, dnotify::ANY_CHANGE, SIGNAL)?;
            self.folders.push(folder);
        }
        Ok(())
    }
}
