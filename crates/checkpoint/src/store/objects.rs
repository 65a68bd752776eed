//! The contents of files and folders. Each is stored once, under its hash.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::fs::{MemfdFlags, memfd_create};

use super::packs::{Packs, ROW};
use super::{damaged, draft_in, lock, open_to_append, write_file};
use crate::entry::{Content, Digest, Entry, Tree};
use crate::error::{Error, unless_missing};

/// A smaller file is read into memory. A larger one is copied by the kernel, which shares its blocks
/// where the file system can.
const SMALL: u64 = 256 << 10;

/// Up to this length, a file is looked for before it is copied, and so needs no room if it is there.
pub(crate) const LOOKED_FOR_FIRST: u64 = 4 << 20;

/// So many new small files of one copy each get a file. The rest go in packs, so packs stay few.
const UNPACKED: u64 = 256;

/// If stockade is killed, at most this much of what it added is not counted.
const COUNT_EVERY: u64 = 16 << 20;

pub(crate) struct Objects {
    folder: PathBuf,
    packs: Packs,
    /// How many new small files have been added.
    small_files: AtomicU64,
    /// The file that counts what is added.
    counter: PathBuf,
    uncounted: AtomicU64,
    trees: Mutex<HashMap<Digest, Arc<Tree>>>,
}

/// What a file of this length takes, in whole blocks.
pub(crate) fn on_disk(length: u64) -> u64 {
    length.div_ceil(4096).saturating_mul(4096)
}

/// What it takes in a pack, if it can go in one.
fn packed(length: u64) -> u64 {
    if length <= SMALL { length + u64::from(ROW) } else { on_disk(length) }
}

/// Adds up what files would take if one copy stored them all.
#[derive(Default)]
pub(crate) struct Tally {
    small_files: AtomicU64,
    bytes: AtomicU64,
}

impl Tally {
    /// Returns what this one takes.
    pub(crate) fn add(&self, length: u64) -> u64 {
        let is_packed = length <= SMALL && self.small_files.fetch_add(1, Relaxed) >= UNPACKED;
        let size = if is_packed { packed(length) } else { on_disk(length) };
        self.bytes.fetch_add(size, Relaxed);
        size
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}

impl Objects {
    pub(super) fn new(store: &Path) -> Self {
        Self {
            folder: store.join("objects"),
            packs: Packs::new(store.join("packs")),
            small_files: AtomicU64::new(0),
            counter: store.join("added"),
            uncounted: AtomicU64::new(0),
            trees: Mutex::default(),
        }
    }

    /// Stores the first `length` bytes of `file`. Without `may_store`, they are only looked for.
    pub(crate) fn add_file(
        &self,
        file: &File,
        length: u64,
        may_store: bool,
    ) -> io::Result<Option<Digest>> {
        let mut source = file.take(length);
        if may_store && length <= SMALL {
            let mut bytes = Vec::with_capacity(length as usize);
            source.read_to_end(&mut bytes)?;
            return self.add_small(&bytes).map(Some);
        }
        if !may_store || length <= LOOKED_FOR_FIRST {
            let digest = hash(&mut source)?;
            let is_stored = self.has(&digest, length);
            if is_stored || !may_store {
                return Ok(is_stored.then_some(digest));
            }
            source.get_mut().rewind()?;
            source.set_limit(length);
        }
        // The copy is what is hashed, since the original may be changing.
        let mut draft = draft_in(&self.folder)?;
        let length = io::copy(&mut source, draft.as_file_mut())?;
        draft.rewind()?;
        let digest = hash(draft.as_file())?;
        if !self.has(&digest, length) {
            let path = self.path(&digest);
            super::make_folder(path.parent().unwrap_or(&path))?;
            draft.persist(path)?;
            self.count(on_disk(length));
        }
        Ok(Some(digest))
    }

    pub(crate) fn add_tree(&self, tree: &Tree) -> io::Result<Digest> {
        let bytes = postcard::to_stdvec(tree).map_err(io::Error::other)?;
        let digest = blake3::hash(&bytes).into();
        // Never in a pack: every launch reads every tree, and most replace a few.
        self.add_unpacked(&digest, &bytes).map(|()| digest)
    }

    /// Until this succeeds, what has been added may not be stored.
    pub(crate) fn flush(&self) -> io::Result<()> {
        self.write_count();
        self.packs.flush()
    }

    /// The entries of a folder. Anything else has none.
    pub(crate) fn tree(&self, entry: Option<&Entry>) -> Result<Tree, Error> {
        let Some(Content::Folder(digest)) = entry.map(|own| &own.content) else {
            return Ok(Tree::new());
        };
        let tree = self
            .read_digest(digest)
            .and_then(|bytes| postcard::from_bytes(&bytes).map_err(|_| damaged()));
        tree.map_err(Error::at("read a folder's copy in", &self.folder))
    }

    /// The same, for one that may be asked for again and again.
    pub(crate) fn cached_tree(&self, entry: Option<&Entry>) -> Result<Arc<Tree>, Error> {
        let Some(Content::Folder(digest)) = entry.map(|own| &own.content) else {
            return Ok(Arc::default());
        };
        let mut trees = lock(&self.trees);
        if !trees.contains_key(digest) {
            trees.insert(*digest, self.tree(entry)?.into());
        }
        Ok(Arc::clone(&trees[digest]))
    }

    /// The bytes of a file of at most `limit` bytes. `None` for anything else.
    pub(crate) fn read(&self, entry: Option<&Entry>, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        let Some(Content::File(digest)) =
            entry.filter(|own| own.size <= limit).map(|own| &own.content)
        else {
            return Ok(None);
        };
        self.read_digest(digest).map(Some).map_err(Error::at("read a file's copy in", &self.folder))
    }

    /// The same for git's index, of which a damaged copy must not keep other files from coming back.
    pub(crate) fn read_index(&self, entry: Option<&Entry>) -> Result<Option<Vec<u8>>, Error> {
        match self.read(entry, git::index::MAX_SIZE) {
            Err(error) if error.is_damage() => Ok(None),
            read => read,
        }
    }

    /// The bytes of a large one are not checked.
    pub(crate) fn open(&self, digest: &Digest) -> io::Result<File> {
        if self.is_large(digest) {
            return File::open(self.path(digest));
        }
        let mut copy = File::from(memfd_create("object", MemfdFlags::CLOEXEC)?);
        copy.write_all(&self.read_digest(digest)?)?;
        copy.rewind().map(|()| copy)
    }

    /// Fails with `InvalidData` if the stored bytes are gone, or no longer those that were stored.
    pub(crate) fn copy_to(&self, digest: &Digest, target: &mut File) -> io::Result<()> {
        if !self.is_large(digest) {
            return target.write_all(&self.read_digest(digest)?);
        }
        io::copy(&mut File::open(self.path(digest))?, target)?;
        target.rewind()?;
        if hash(target)? == *digest { Ok(()) } else { Err(damaged()) }
    }

    /// Whether a file's copy has not gone, or been cut short by a loss of power. It is not read.
    pub(crate) fn still_has(&self, digest: &Digest, length: u64) -> bool {
        // A project with few files need not read the packs' tables, nor one with many look for each file.
        let is_packed = || length <= SMALL && self.packs.lists(digest);
        self.packs.is_indexed() && is_packed()
            || self.unpacked_length(digest) == Some(length)
            || is_packed()
    }

    /// What the object of a file of this `length` takes. A tree's is never in a pack.
    pub(super) fn size(&self, digest: &Digest, length: u64) -> u64 {
        self.unpacked_length(digest).map_or(packed(length), on_disk)
    }

    /// Leaves one copy of each object that `is_needed`, and no draft. No launch may be adding any.
    pub(super) fn sweep(&self, is_needed: &dyn Fn(&Digest) -> bool) -> io::Result<()> {
        sweep(&self.folder, &|digest| is_needed(digest) && !self.packs.has(digest))?;
        self.packs.sweep(is_needed)
    }

    fn path(&self, digest: &Digest) -> PathBuf {
        let hex = blake3::Hash::from(*digest).to_hex();
        self.folder.join(&hex[..2]).join(hex.as_str())
    }

    fn read_digest(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        let unpacked = unless_missing(fs::read(self.path(digest)))?;
        let whole = unpacked.filter(|bytes| blake3::hash(bytes) == *digest);
        whole.map_or_else(|| self.packs.read(digest), Ok)
    }

    fn add_small(&self, bytes: &[u8]) -> io::Result<Digest> {
        let (digest, length) = (blake3::hash(bytes).into(), bytes.len() as u64);
        if self.has(&digest, length) {
            return Ok(digest);
        }
        if self.small_files.fetch_add(1, Relaxed) < UNPACKED {
            self.add_unpacked(&digest, bytes)?;
        } else if self.packs.add(&digest, bytes)? {
            self.count(packed(length));
        }
        Ok(digest)
    }

    fn add_unpacked(&self, digest: &Digest, bytes: &[u8]) -> io::Result<()> {
        let (path, length) = (self.path(digest), bytes.len() as u64);
        // A new one needs no draft: until it is whole, it counts as missing.
        match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Ok(mut file) => file.write_all(bytes)?,
            Err(_) if self.has_unpacked(digest) => return Ok(()),
            Err(_) => write_file(&path, bytes)?,
        }
        self.count(on_disk(length));
        Ok(())
    }

    /// What is damaged, as by a loss of power, counts as missing and is stored again.
    pub(crate) fn has(&self, digest: &Digest, length: u64) -> bool {
        self.has_unpacked(digest) || length <= SMALL && self.packs.has(digest)
    }

    fn has_unpacked(&self, digest: &Digest) -> bool {
        File::open(self.path(digest)).and_then(hash).is_ok_and(|own| own == *digest)
    }

    fn is_large(&self, digest: &Digest) -> bool {
        self.unpacked_length(digest).is_some_and(|length| length > SMALL)
    }

    fn unpacked_length(&self, digest: &Digest) -> Option<u64> {
        self.path(digest).metadata().ok().map(|meta| meta.len())
    }

    fn count(&self, size: u64) {
        if self.uncounted.fetch_add(size, Relaxed) + size >= COUNT_EVERY {
            self.write_count();
        }
    }

    /// If this fails, the next pruning counts afresh.
    fn write_count(&self) {
        let bytes = self.uncounted.swap(0, Relaxed);
        if bytes > 0 {
            let line = format!("{bytes}\n");
            open_to_append(&self.counter).and_then(|mut own| own.write_all(line.as_bytes())).ok();
        }
    }
}

fn hash(source: impl Read) -> io::Result<Digest> {
    Ok(blake3::Hasher::new().update_reader(source)?.finalize().into())
}

fn sweep(folder: &Path, is_needed: &dyn Fn(&Digest) -> bool) -> io::Result<()> {
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let digest = blake3::Hash::from_hex(entry.file_name().as_encoded_bytes());
        if entry.file_type()?.is_dir() {
            sweep(&entry.path(), is_needed)?;
            fs::remove_dir(entry.path()).ok();
        } else if !digest.is_ok_and(|own| is_needed(own.as_bytes())) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
