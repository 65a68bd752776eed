//! Many small objects in one file. To create a file takes far longer than to fill a small one.
//!
//! A pack is the number of its objects, then the hash and the length of each, and then their bytes.
//! Numbers take four bytes, the lowest first.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::mem;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{damaged, draft_in, lock};
use crate::entry::Digest;
use crate::error::unless_missing;

/// A pack is written once it holds this much. To remove one object, all the others are written again.
const FULL: usize = 2 << 20;

/// All the packs in one folder.
pub(super) struct Packs {
    folder: PathBuf,
    /// Read when it is first needed.
    places: Mutex<Option<HashMap<Digest, Place>>>,
    /// The pack that is being filled, and all that has been added to it and to those before.
    open: Mutex<(Pack, HashSet<Digest>)>,
}

/// Where an object's bytes are.
#[derive(Clone, PartialEq)]
struct Place {
    pack: Arc<PathBuf>,
    start: u32,
    length: u32,
}

/// A pack in memory.
#[derive(Default)]
struct Pack {
    count: u32,
    table: Vec<u8>,
    bytes: Vec<u8>,
}

impl Packs {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, places: Mutex::default(), open: Mutex::default() }
    }

    pub(super) fn has(&self, digest: &Digest) -> io::Result<bool> {
        Ok(self.find(digest)?.is_some())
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
            *lock(&self.places) = None;
        }
        last.write(&self.folder, None)
    }

    /// Fails if the stored bytes are no longer those that were stored.
    pub(super) fn read(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        let mut place = self.find(digest)?;
        loop {
            let read = place.as_ref().ok_or(io::ErrorKind::NotFound.into()).and_then(|own| {
                let bytes = own.read(&File::open(&*own.pack)?)?;
                if blake3::hash(&bytes) == *digest { Ok(bytes) } else { Err(damaged()) }
            });
            if read.is_ok() {
                return read;
            }
            // Another process may have swept its pack meanwhile.
            *lock(&self.places) = None;
            let tried = mem::replace(&mut place, self.find(digest)?);
            if place == tried {
                return read;
            }
        }
    }

    /// Leaves one copy of each object that `is_needed`, and nothing else. No process may be adding any.
    pub(super) fn sweep(&self, is_needed: impl Fn(&Digest) -> bool) -> io::Result<()> {
        let (mut seen, mut thinned) = (HashSet::new(), Vec::new());
        for path in self.paths()? {
            let all = table(&path)?;
            let count = all.len();
            let is_kept = |(digest, _): &(Digest, Place)| is_needed(digest) && seen.insert(*digest);
            match Vec::from_iter(all.into_iter().filter(is_kept)) {
                kept if kept.is_empty() => fs::remove_file(&*path)?,
                kept if kept.len() < count => thinned.push((path, kept)),
                _ => {}
            }
        }
        // Last, since this takes room, and the disk may have been full.
        for (path, kept) in thinned {
            let (file, mut pack) = (File::open(&*path)?, Pack::default());
            for (digest, place) in kept {
                pack.push(&digest, &place.read(&file)?);
            }
            pack.write(&self.folder, Some(&path))?;
        }
        Ok(())
    }

    fn find(&self, digest: &Digest) -> io::Result<Option<Place>> {
        let mut places = lock(&self.places);
        if places.is_none() {
            let mut all = HashMap::new();
            for path in self.paths()? {
                all.extend(table(&path)?);
            }
            *places = Some(all);
        }
        Ok(places.as_ref().and_then(|all| all.get(digest).cloned()))
    }

    fn paths(&self) -> io::Result<Vec<Arc<PathBuf>>> {
        let entries = unless_missing(fs::read_dir(&self.folder))?.into_iter().flatten();
        let mut all = entries.map(|own| Ok(own?.path().into())).collect::<io::Result<Vec<_>>>()?;
        all.sort();
        Ok(all)
    }
}

impl Place {
    fn read(&self, pack: &File) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        pack.read_exact_at(&mut bytes, self.start.into()).map(|()| bytes)
    }
}

impl Pack {
    fn push(&mut self, digest: &Digest, bytes: &[u8]) {
        self.count += 1;
        self.table.extend(digest.iter().chain(&(bytes.len() as u32).to_le_bytes()));
        self.bytes.extend_from_slice(bytes);
    }

    /// Whole or not at all, and in the place of the one that it `replaces`.
    fn write(&self, folder: &Path, replaces: Option<&Path>) -> io::Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let mut draft = draft_in(folder)?;
        for part in [&self.count.to_le_bytes()[..], &self.table, &self.bytes] {
            draft.as_file_mut().write_all(part)?;
        }
        let Some(old) = replaces else {
            // A name of its own, since a swept pack keeps its name and not its objects.
            let name = draft.path().with_extension("pack");
            return Ok(draft.persist_noclobber(name).map(drop)?);
        };
        // A loss of power must not take what was safely stored.
        draft.as_file().sync_data()?;
        Ok(draft.persist(old).map(drop)?)
    }
}

/// The objects in a pack. A draft has none, nor has one that a loss of power has cut short.
fn table(path: &Arc<PathBuf>) -> io::Result<Vec<(Digest, Place)>> {
    const ROW: u32 = size_of::<(Digest, u32)>() as u32;
    let read = || {
        let mut file = BufReader::new(File::open(&**path)?);
        let size = file.get_ref().metadata()?.len();
        let count = u32::from_le_bytes(next(&mut file)?);
        let (mut start, mut all) = (count.saturating_mul(ROW).saturating_add(4), Vec::new());
        for _ in 0..count {
            let (digest, length) = (next(&mut file)?, u32::from_le_bytes(next(&mut file)?));
            all.push((digest, Place { pack: Arc::clone(path), start, length }));
            start = start.saturating_add(length);
        }
        Ok(if size == u64::from(start) { all } else { Vec::new() })
    };
    match path.extension().is_some_and(|own| own == "pack").then(read) {
        Some(Err(error)) if is_cut_short(&error) => Ok(Vec::new()),
        read => read.unwrap_or(Ok(Vec::new())),
    }
}

fn is_cut_short(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound)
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
        packs.paths().unwrap().iter().map(|path| fs::read(&**path).unwrap()).collect()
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
        assert_eq!(reader.read(&digest(b"old")).unwrap_err().kind(), io::ErrorKind::NotFound);
        assert_eq!(files(&reader), files(&stored(&[&[b"both"]]).1));
    }

    #[test]
    fn a_damaged_pack_never_gives_other_bytes() {
        let (folder, packs) = stored(&[&[b"one", b"two"]]);
        let (path, whole) = (packs.paths().unwrap().remove(0), files(&packs).remove(0));
        for place in 0..whole.len() {
            fs::write(&*path, &whole[..place]).unwrap();
            assert!(!Packs::new(folder.path().into()).has(&digest(b"one")).unwrap());

            let mut changed = whole.clone();
            changed[place] ^= 0xff;
            fs::write(&*path, changed).unwrap();
            let packs = Packs::new(folder.path().into());
            let read = [b"one", b"two"].map(|own| packs.read(&digest(own)).map(|got| got == own));
            assert!(read.iter().any(Result::is_err) && read.iter().flatten().all(|own| *own));
        }
    }
}
