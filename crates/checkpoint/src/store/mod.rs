//! Where checkpoints are kept: `checkpoints/v1` in the state folder, which no sandbox can reach.
//!
//! ```text
//! objects/HH/HASH     a file's bytes, or a folder's `Tree`, under its BLAKE3 hash
//! packs/*.pack        the same for small files, where one copy has many (`packs.rs`)
//! records/ID/record   a `Record`: whose checkpoint it is, and the top of each copy
//! records/ID/lock     locked while that record is in use
//! added               numbers, one to a line, whose sum is the size of all objects
//! lock                shared while objects are added, and held alone while some are removed
//! ```
//!
//! Trees and records are written in postcard's format, with their fields and variants in the order
//! of the source. So to change `entry.rs`, `Record` or `Scope` is to make a `v2`.

mod objects;
mod packs;
mod prune;
mod record;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use objects::{LOOKED_FOR_FIRST, Objects, Tally, on_disk};
pub use record::{Maker, Record};
pub(crate) use record::{Pinned, Root, Rules};

use crate::error::{Error, unless_missing};

/// The checkpoints of one user.
#[derive(Clone)]
pub struct Store {
    pub(crate) state: PathBuf,
    folder: PathBuf,
}

impl Store {
    /// The one in this state folder. It need not exist.
    pub fn new(state: &Path) -> Self {
        Self { state: state.into(), folder: state.join("checkpoints/v1") }
    }

    /// Every checkpoint, the newest first.
    pub fn list(&self) -> Result<Vec<Record>, Error> {
        let mut all: Vec<_> = self.records()?.into_iter().filter_map(|(_, own)| own).collect();
        all.retain(|own| own.maker != Maker::Nobody);
        Ok(all)
    }

    /// The checkpoint with this ID.
    pub fn get(&self, id: &str) -> Result<Record, Error> {
        self.list()?.into_iter().find(|own| own.id == id).ok_or_else(|| Error::Unknown(id.into()))
    }

    /// The bytes that all of them take together.
    pub fn size(&self) -> u64 {
        let added = fs::read_to_string(self.folder.join("added")).unwrap_or_default();
        added.lines().filter_map(|line| line.parse().ok()).fold(0, u64::saturating_add)
    }

    pub(crate) fn objects(&self) -> Objects {
        Objects::new(&self.folder)
    }

    /// Keeps every object from being removed while the file is open.
    pub(crate) fn keep_objects(&self) -> Result<File, Error> {
        self.lock(File::lock_shared)
    }

    /// Waits until the copies would outlast a loss of power.
    pub(crate) fn sync(&self) -> Result<(), Error> {
        let sync = |folder: File| Ok(rustix::fs::syncfs(folder)?);
        File::open(&self.folder).and_then(sync).map_err(Error::at("write", &self.folder))
    }

    fn lock(&self, take: fn(&File) -> io::Result<()>) -> Result<File, Error> {
        let lock = || {
            make_folder(&self.folder)?;
            let file = open_to_append(&self.folder.join("lock"))?;
            take(&file).map(|()| file)
        };
        lock().map_err(Error::at("keep checkpoints in", &self.folder))
    }

    /// The folder of each record, the newest first, with the record unless that is damaged.
    fn records(&self) -> Result<Vec<(PathBuf, Option<Record>)>, Error> {
        let folder = self.folder.join("records");
        let read = || -> io::Result<Vec<_>> {
            let mut all = Vec::new();
            for entry in unless_missing(fs::read_dir(&folder))?.into_iter().flatten() {
                let path = entry?.path();
                let bytes = unless_missing(fs::read(path.join("record")))?.unwrap_or_default();
                all.push((path, postcard::from_bytes::<Record>(&bytes).ok()));
            }
            all.sort_by_key(|(_, own)| std::cmp::Reverse(own.as_ref().map(|own| own.time)));
            Ok(all)
        };
        read().map_err(Error::at("read the checkpoints in", &folder))
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn open_to_append(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Whole or not at all.
fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = draft_in(path.parent().unwrap_or(path))?;
    draft.as_file_mut().write_all(bytes)?;
    Ok(draft.persist(path).map(drop)?)
}

fn draft_in(folder: &Path) -> io::Result<tempfile::NamedTempFile> {
    let create = || tempfile::NamedTempFile::new_in(folder);
    create().or_else(|_| make_folder(folder).and_then(|()| create()))
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the checkpoint's copy is damaged or gone")
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
