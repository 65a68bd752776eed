//! Many small objects in one file. To create a file takes far longer than to fill a small one.
//!
//! A pack is the number of its objects, then the hash and the length of each, and then their bytes.
//! Numbers take four bytes, the lowest first.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Write};
use std::mem;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{damaged, draft_in, lock};
use crate::entry::Digest;
use crate::error::unless_missing;

/// What an object takes besides its bytes.
pub(super) const ROW: u32 = size_of::<(Digest, u32)>() as u32;

/// A pack is written once it holds this much. To remove one object, all the others are written again.
const FULL: usize = 2 << 20;

/// Another process may sweep a pack between our look at its table and at its bytes.
const READ_ATTEMPTS: usize = 3;

/// All the packs in one folder.
pub(super) struct Packs {
    folder: PathBuf,
    /// Read when it is first needed.
    index: Mutex<Option<Arc<Index>>>,
    /// The pack that is being filled, and all that has been added to it and to those before.
    open: Mutex<(Pack, HashSet<Digest>)>,
}

/// A store may hold millions of objects, so each is known here only by the start of its hash.
struct Index {
    paths: Vec<PathBuf>,
    /// Sorted. Each has that start, its pack's number in `paths`, and its place there.
    objects: Vec<([u8; 4], u32, Place)>,
}

/// Where an object's bytes are in its pack.
#[derive(Clone, Copy)]
struct Place {
    start: u32,
    length: u32,
}

/// A pack in memory.
#[derive(Default)]
struct Pack {
    table: Vec<u8>,
    bytes: Vec<u8>,
}

impl Packs {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, index: Mutex::default(), open: Mutex::default() }
    }

    /// Whether a pack has it, undamaged.
    pub(super) fn has(&self, digest: &Digest) -> bool {
        self.index().read(digest).is_some()
    }

    /// Whether a pack that is not cut short seems to have it. That is quicker to tell.
    pub(super) fn lists(&self, digest: &Digest) -> bool {
        self.index().candidates(digest).next().is_some()
    }

    /// Whether a question would be answered from memory.
    pub(super) fn is_indexed(&self) -> bool {
        lock(&self.index).is_some()
    }

    /// Returns whether it is new. It may not be stored until `flush`.
    pub(super) fn add(&self, digest: &Digest, bytes: &[u8]) -> io::Result<bool> {
        let mut open = lock(&self.open);
        let is_new = open.1.insert(*digest);
        if is_new {
            open.0.push(digest, bytes);
        }
        if open.0.bytes.len() >= FULL {
            let full = mem::take(&mut open.0);
            drop(open);
            full.write(&self.folder, None)?;
        }
        Ok(is_new)
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        let (last, added) = mem::take(&mut *lock(&self.open));
        if !added.is_empty() {
            *lock(&self.index) = None;
        }
        last.write(&self.folder, None)
    }

    /// Fails unless a pack has the very bytes that were stored.
    pub(super) fn read(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        for _ in 0..READ_ATTEMPTS {
            let index = self.index();
            match index.read(digest) {
                Some(bytes) => return Ok(bytes),
                // A sweep moves objects, and adds none.
                None if index.candidates(digest).next().is_none() => break,
                None => *lock(&self.index) = None,
            }
        }
        Err(damaged())
    }

    /// Leaves one copy of each object that `is_needed`, and nothing else. No process may be adding any.
    pub(super) fn sweep(&self, is_needed: impl Fn(&Digest) -> bool) -> io::Result<()> {
        let (index, mut seen, mut thinned) = (self.index(), HashSet::new(), Vec::new());
        for path in paths(&self.folder)? {
            let mut kept = table(&path)?;
            let count = kept.len();
            kept.retain(|(digest, place)| {
                let is_only_copy = || index.candidates(digest).nth(1).is_none();
                is_needed(digest)
                    && (is_only_copy() || place.read_if(&path, digest).is_some())
                    && seen.insert(*digest)
            });
            if kept.is_empty() {
                fs::remove_file(&path)?;
            } else if kept.len() < count {
                thinned.push((path, kept));
            }
        }
        // Last, since this takes room, and the disk may have been full.
        for (path, kept) in thinned {
            let (file, mut pack) = (File::open(&path)?, Pack::default());
            for (digest, place) in kept {
                pack.push(&digest, &place.read(&file)?);
            }
            pack.write(&self.folder, Some(&path))?;
        }
        Ok(())
    }

    fn index(&self) -> Arc<Index> {
        Arc::clone(lock(&self.index).get_or_insert_with(|| Index::of(&self.folder).into()))
    }
}

impl Index {
    /// What cannot be read counts as missing, and so is stored again.
    fn of(folder: &Path) -> Self {
        let (paths, mut objects) = (paths(folder).unwrap_or_default(), Vec::new());
        for (number, path) in (0..).zip(&paths) {
            let all = table(path).unwrap_or_default().into_iter();
            objects.extend(all.map(|(digest, place)| (start_of(&digest), number, place)));
        }
        objects.sort_unstable_by_key(|(start, ..)| *start);
        Self { paths, objects }
    }

    fn candidates(&self, digest: &Digest) -> impl Iterator<Item = (&Path, Place)> {
        let start = start_of(digest);
        let from = &self.objects[self.objects.partition_point(|(own, ..)| *own < start)..];
        from.iter()
            .take_while(move |(own, ..)| *own == start)
            .map(|(_, number, place)| (&*self.paths[*number as usize], *place))
    }

    fn read(&self, digest: &Digest) -> Option<Vec<u8>> {
        self.candidates(digest).find_map(|(path, place)| place.read_if(path, digest))
    }
}

impl Place {
    fn read(self, pack: &File) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        pack.read_exact_at(&mut bytes, self.start.into()).map(|()| bytes)
    }

    /// Its bytes, if they have this hash.
    fn read_if(self, pack: &Path, digest: &Digest) -> Option<Vec<u8>> {
        self.read(&File::open(pack).ok()?).ok().filter(|bytes| blake3::hash(bytes) == *digest)
    }
}

impl Pack {
    fn push(&mut self, digest: &Digest, bytes: &[u8]) {
        self.table.extend(digest.iter().chain(&(bytes.len() as u32).to_le_bytes()));
        self.bytes.extend_from_slice(bytes);
    }

    /// Whole or not at all, and in the place of the one that it `replaces`.
    fn write(&self, folder: &Path, replaces: Option<&Path>) -> io::Result<()> {
        let count = self.table.len() as u32 / ROW;
        if count == 0 {
            return Ok(());
        }
        let mut draft = draft_in(folder)?;
        for part in [&count.to_le_bytes()[..], &self.table, &self.bytes] {
            draft.as_file_mut().write_all(part)?;
        }
        let Some(old) = replaces else {
            // Not by its contents, since a swept pack keeps its name.
            let name = RandomState::new().hash_one(draft.path());
            return Ok(draft.persist(folder.join(format!("{name:016x}.pack"))).map(drop)?);
        };
        // A loss of power must not take what was safely stored.
        draft.as_file().sync_data()?;
        Ok(draft.persist(old).map(drop)?)
    }
}

fn start_of(digest: &Digest) -> [u8; 4] {
    std::array::from_fn(|place| digest[place])
}

fn paths(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = unless_missing(fs::read_dir(folder))?.into_iter().flatten();
    entries.map(|own| Ok(own?.path())).collect()
}

/// The objects in a pack. A draft has none, nor has a pack that a loss of power has cut short.
fn table(path: &Path) -> io::Result<Vec<(Digest, Place)>> {
    let read = || -> io::Result<_> {
        let mut file = BufReader::new(File::open(path)?);
        let size = file.get_ref().metadata()?.len();
        let count = u32::from_le_bytes(next(&mut file)?);
        let (mut start, mut all) = (count.saturating_mul(ROW).saturating_add(4), Vec::new());
        for _ in 0..count {
            let (digest, length) = (next(&mut file)?, u32::from_le_bytes(next(&mut file)?));
            all.push((digest, Place { start, length }));
            start = start.saturating_add(length);
        }
        Ok(if size == u64::from(start) { all } else { Vec::new() })
    };
    match path.extension().is_some_and(|own| own == "pack").then(read) {
        Some(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(Vec::new()),
        read => read.unwrap_or(Ok(Vec::new())),
    }
}

fn next<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(bytes: &[u8]) -> Digest {
        blake3::hash(bytes).into()
    }

    /// A folder with one pack for each list.
    fn stored(lists: &[&[&[u8]]]) -> (tempfile::TempDir, Packs) {
        let folder = tempfile::tempdir().unwrap();
        let packs = Packs::new(folder.path().into());
        for list in lists {
            list.iter().for_each(|bytes| assert!(packs.add(&digest(bytes), bytes).unwrap()));
            packs.flush().unwrap();
        }
        (folder, packs)
    }

    fn files(packs: &Packs) -> Vec<Vec<u8>> {
        paths(&packs.folder).unwrap().iter().map(|path| fs::read(path).unwrap()).collect()
    }

    #[test]
    fn a_pack_has_the_format_of_v1() {
        let (_folder, packs) = stored(&[&[b"ab", b""]]);
        let rows = [&digest(b"ab")[..], b"\x02\0\0\0", &digest(b""), b"\0\0\0\0"].concat();
        assert_eq!(files(&packs), [[b"\x02\0\0\0", &rows[..], b"ab"].concat()]);
    }

    #[test]
    fn a_reader_still_finds_what_another_process_has_swept() {
        let (folder, reader) = stored(&[&[b"old", b"both"], &[b"older", b"both"], &[b"oldest"]]);
        assert_eq!(reader.read(&digest(b"old")).unwrap(), b"old");
        fs::write(folder.path().join(".draft"), &files(&reader)[0]).unwrap();
        Packs::new(folder.path().into()).sweep(|own| *own == digest(b"both")).unwrap();
        assert_eq!(reader.read(&digest(b"both")).unwrap(), b"both");
        assert_eq!(reader.read(&digest(b"old")).unwrap_err().kind(), io::ErrorKind::InvalidData);
        assert_eq!(files(&reader), files(&stored(&[&[b"both"]]).1));
    }

    #[test]
    fn of_two_copies_a_sweep_leaves_the_one_that_is_whole() {
        for spoilt in 0..2 {
            let (folder, packs) = stored(&[&[b"one"], &[b"one"]]);
            let mut bytes = files(&packs).remove(spoilt);
            *bytes.last_mut().unwrap() = 0;
            fs::write(&paths(folder.path()).unwrap()[spoilt], bytes).unwrap();
            packs.sweep(|_| true).unwrap();
            assert_eq!(files(&packs), files(&stored(&[&[b"one"]]).1));
        }
    }

    #[test]
    fn a_damaged_pack_never_gives_other_bytes() {
        let (folder, packs) = stored(&[&[b"one", b"two"]]);
        let (path, whole) = (paths(folder.path()).unwrap().remove(0), files(&packs).remove(0));
        for place in 0..whole.len() {
            fs::write(&path, &whole[..place]).unwrap();
            assert!(!Packs::new(folder.path().into()).lists(&digest(b"one")));

            let mut changed = whole.clone();
            changed[place] ^= 0xff;
            fs::write(&path, changed).unwrap();
            let packs = Packs::new(folder.path().into());
            let read = [b"one", b"two"].map(|own| packs.read(&digest(own)).map(|got| got == own));
            assert!(read.iter().flatten().all(|own| *own));
            assert!(place < whole.len() - 6 || read.iter().any(Result::is_err));
        }
    }
}
