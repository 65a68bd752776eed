//! Which files git tracks. The sandbox can write the index, so whatever is too large or does not
//! parse counts as untracked, which only guards more.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha1_smol::Sha1;

use crate::error::Error;
use crate::formats::{git_config, git_index};
use crate::host::{disk, repository};

const MAX_INDEX: u64 = 256 << 20;

/// Reads the indexes of one launch, up to 1 GiB in all.
pub(super) struct Indexes {
    bytes_left: u64,
}

/// The tracked files that were asked about, by their full paths, with their objects' ids.
#[derive(Default)]
pub(super) struct Tracked(BTreeMap<PathBuf, Vec<u8>>);

impl Indexes {
    pub(super) fn new() -> Self {
        Self { bytes_left: 4 * MAX_INDEX }
    }

    /// What the work tree at `top` tracks at or below one of the `wanted` paths.
    pub(super) fn tracked<'a>(
        &mut self,
        top: &Path,
        wanted: impl Iterator<Item = &'a Path>,
    ) -> Result<Tracked, Error> {
        let Some(folder) = repository::folder_of(top)?.map(|found| found.real) else {
            return Ok(Tracked::default());
        };
        let config = repository::common_folder(&folder).unwrap_or(&folder).join("config");
        let is_sha256 = git_config::parse(&self.read(&config, repository::MAX_CONFIG)?)
            .iter()
            .any(|own| own.is("extensions", "objectformat") && own.value == Path::new("sha256"));
        let id_size = if is_sha256 { 32 } else { 20 };

        let wanted = wanted.filter_map(|path| path.strip_prefix(top).ok());
        let mut wanted: Vec<&[u8]> = wanted.map(|path| path.as_os_str().as_bytes()).collect();
        wanted.sort_unstable();
        let mut tracked = BTreeMap::new();
        let mut visit = |path: &[u8], id: &[u8]| {
            let mut ends = memchr::memchr_iter(b'/', path).chain([path.len()]);
            if ends.any(|end| wanted.binary_search(&&path[..end]).is_ok()) {
                let path = top.join(std::ffi::OsStr::from_bytes(path));
                tracked.entry(path).or_insert_with(|| id.into());
            }
        };
        let index = self.read(&folder.join("index"), MAX_INDEX)?;
        let extensions = git_index::entries(&index, id_size, &mut visit);
        // A split index keeps most of its entries in a second file.
        if let Some(id) = extensions.and_then(|rest| git_index::shared_index(rest, id_size)) {
            let id: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
            let shared = self.read(&folder.join(format!("sharedindex.{id}")), MAX_INDEX)?;
            git_index::entries(&shared, id_size, &mut visit);
        }
        Ok(Tracked(tracked))
    }

    fn read(&mut self, file: &Path, limit: u64) -> Result<Vec<u8>, Error> {
        let bytes = disk::read_whole(file, limit.min(self.bytes_left))?.whole().unwrap_or_default();
        self.bytes_left = self.bytes_left.saturating_sub(bytes.len() as u64);
        Ok(bytes)
    }
}

impl Tracked {
    /// Whether `path`, or anything below it, is tracked.
    pub(super) fn has(&self, path: &Path) -> bool {
        self.0.range(path.to_path_buf()..).next().is_some_and(|(own, _)| own.starts_with(path))
    }

    /// Whether git has these very contents for `path`.
    pub(super) fn has_contents(&self, path: &Path, contents: &[u8]) -> bool {
        self.0.get(path).is_some_and(|id| {
            let mut blob = Sha1::from(format!("blob {}\0", contents.len()));
            blob.update(contents);
            *id == blob.digest().bytes()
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
        let tracked = Indexes::new().tracked(&machine.workspace(), wanted).unwrap();
        assert_eq!(paths.each_ref().map(|path| tracked.has(path)), [true, true, false]);
        assert!(
            tracked.has_contents(&paths[1], b"one") && !tracked.has_contents(&paths[1], b"two")
        );
        assert!(!tracked.has(&machine.path("unasked")));
    }
}
