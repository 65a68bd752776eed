//! Which files git tracks. The sandbox can write the index, so whatever is too large or does not
//! parse counts as untracked, which only guards more.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Take};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git::index::{self, Entry};
use sha1_smol::Sha1;
use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::host::disk::{self, Contents};
use crate::host::{repository, resolve};

/// Reads the indexes of one launch, up to 1 GiB in all.
pub(super) struct Indexes {
    bytes_left: u64,
    /// Whether to stop reading once the wanted paths are past. That misses some in a forged index.
    trusts_order: bool,
}

/// The tracked files that were asked about, by their full paths, with their objects' ids.
#[derive(Default)]
pub(super) struct Tracked(BTreeMap<PathBuf, Vec<u8>>);

impl Indexes {
    pub(super) fn new() -> Self {
        Self { bytes_left: 4 * index::MAX_SIZE, trusts_order: false }
    }

    /// For a caller to which a file that seems untracked does no harm.
    pub(super) fn trusting_order() -> Self {
        Self { trusts_order: true, ..Self::new() }
    }

    /// What the work tree at `top` tracks at or below one of the `wanted` paths.
    pub(super) fn tracked<'a>(
        &mut self,
        top: &Path,
        wanted: impl Iterator<Item = &'a Path>,
    ) -> Result<Tracked, Error> {
        let Some(folder) = repository::folder_of(top)? else { return Ok(Tracked::default()) };
        let wanted = wanted.filter_map(|path| path.strip_prefix(top).ok());
        let mut wanted: Vec<&[u8]> = wanted.map(|path| path.as_os_str().as_bytes()).collect();
        wanted.sort_unstable();
        // Most entries differ from them all in their first byte.
        let mut starts: Vec<_> = wanted.iter().map(|path| path.first()).collect();
        starts.dedup();
        let mut tracked = BTreeMap::new();
        // `0` follows `/`. A split index names its other half only after all its entries.
        let end = wanted.iter().map(|path| [path, &b"0"[..]].concat()).max();
        let can_stop =
            self.trusts_order && disk::matching(&folder.real, "sharedindex.*".as_ref())?.is_empty();
        self.visit(
            &folder.real,
            end.as_deref().filter(|_| can_stop),
            |Entry { path, id, .. }| {
                let is_wanted = |end| wanted.binary_search(&&path[..end]).is_ok();
                if starts.contains(&path.first())
                    && memchr::memchr_iter(b'/', path).chain([path.len()]).any(is_wanted)
                {
                    tracked.entry(top.join(OsStr::from_bytes(path))).or_insert_with(|| id.into());
                }
            },
        )?;
        Ok(Tracked(tracked))
    }

    /// The paths of the repositories that the index in a git folder links to. `None` if it is too
    /// large to tell.
    pub(super) fn links(&mut self, folder: &Path) -> Result<Option<Vec<PathBuf>>, Error> {
        let (mut links, mut has_nameless) = (Vec::new(), false);
        let is_whole = self.visit(folder, None, |entry| {
            // In a split index, an entry with no name takes that of one in the shared file.
            has_nameless |= entry.is_link && entry.path.is_empty();
            if (entry.is_link || has_nameless) && !entry.path.is_empty() {
                links.push(OsStr::from_bytes(entry.path).into());
            }
        })?;
        Ok(is_whole.then_some(links))
    }

    /// Returns false if the index is too large.
    fn visit(
        &mut self,
        folder: &Path,
        end: Option<&[u8]>,
        mut visit: impl FnMut(Entry<'_>),
    ) -> Result<bool, Error> {
        let config = repository::common_by_place(folder).unwrap_or(folder).join("config");
        let config = self.read(&config, git::config::MAX_SIZE, read_rest)?;
        let config = git::config::parse(&config.unwrap_or_default());
        let is_sha256 =
            config.last("extensions", "objectformat").is_some_and(|own| own.value == b"sha256");
        let id_size = if is_sha256 { 32 } else { 20 };
        let mut extensions_of = |name: &str| {
            self.read(&folder.join(name), index::MAX_SIZE, |file| {
                let is_whole = index::read_entries(file, id_size, end, &mut visit)?;
                if is_whole { read_rest(file) } else { Ok(Vec::new()) }
            })
        };
        let Some(extensions) = extensions_of("index")? else { return Ok(false) };
        // A split index keeps most of its entries in a second file.
        let Some(id) = index::shared_index(&extensions, id_size) else { return Ok(true) };
        let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(extensions_of(&format!("sharedindex.{id}"))?.is_some())
    }

    /// What `read` makes of `file`, or `None` if that is too large. git follows a link here, as anywhere.
    fn read(
        &mut self,
        file: &Path,
        limit: u64,
        read: impl FnOnce(&mut Reader) -> io::Result<Vec<u8>>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let Some(found) = resolve::find(file)? else { return Ok(Some(Vec::new())) };
        let (opened, size) = match disk::open_whole(&found.real, limit.min(self.bytes_left))? {
            Contents::Whole(opened) => opened,
            Contents::Unreadable => return Ok(Some(Vec::new())),
            Contents::TooLarge => return Ok(None),
        };
        self.bytes_left -= size;
        let bytes = read(&mut BufReader::with_capacity(16 << 10, opened.take(size)));
        Ok(Some(disk::optional(file, bytes)?.unwrap_or_default()))
    }
}

type Reader = BufReader<Take<File>>;

fn read_rest(file: &mut Reader) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}

impl Tracked {
    /// Whether `path`, or anything below it, is tracked.
    pub(super) fn has(&self, path: &Path) -> bool {
        self.0.range(path.to_path_buf()..).next().is_some_and(|(own, _)| own.starts_with(path))
    }

    /// Whether git has these very contents for `path`.
    pub(super) fn has_contents(&self, path: &Path, contents: &[u8]) -> bool {
        self.0.get(path).is_some_and(|id| {
            let blob = [format!("blob {}\0", contents.len()).as_bytes(), contents].concat();
            if id.len() == 32 {
                *id == Sha256::digest(blob)[..]
            } else {
                *id == Sha1::from(blob).digest().bytes()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn files_and_the_folders_above_them_are_tracked_by_whole_names() {
        let machine = Machine::new();
        machine.track(&[("a.b", "one"), ("a/b", "two"), ("unasked", "")]);
        let paths = ["a", "a.b", "ab"].map(|path| machine.path(path));
        let wanted = paths.iter().map(PathBuf::as_path);
        let tracked = Indexes::trusting_order().tracked(&machine.workspace(), wanted).unwrap();
        assert_eq!(paths.each_ref().map(|path| tracked.has(path)), [true, true, false]);
        assert!(
            tracked.has_contents(&paths[1], b"one") && !tracked.has_contents(&paths[1], b"two")
        );
        assert!(!tracked.has(&machine.path("unasked")));

        // What is below `a` sorts after `a.b`, so the reading must not stop there.
        let wanted = paths[..2].iter().map(PathBuf::as_path);
        let tracked = Indexes::trusting_order().tracked(&machine.workspace(), wanted).unwrap();
        assert!(tracked.has(&paths[0]));
    }
}
