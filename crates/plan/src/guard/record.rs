//! The record of what earlier launches withheld. A command can change what a search finds, by
//! filling the workspace or by writing git's index; it cannot change this.
//!
//! It lies in the state folder, and has two formats:
//!
//! ```text
//! withheld/v2/PATH    an empty folder for each withheld file, under that file's own path
//! withheld/SHA1       format 1: the digest of that path. Written only for a path that is too long
//! ```

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha1_smol::Sha1;

use crate::error::Error;
use crate::host::{disk, resolve};

/// A little under the kernel's PATH_MAX.
const MAX_PATH: usize = 4000;

/// The part of the record that is about one launch's folders.
#[derive(Debug, Default)]
pub(super) struct Record {
    /// `None` where no record can be kept.
    folder: Option<PathBuf>,
    /// The withheld files that are still there.
    pub(super) files: BTreeSet<PathBuf>,
    /// Folders that led to one, and have been closed since.
    pub(super) closed: Vec<PathBuf>,
}

impl Record {
    pub(super) fn read<'a>(
        state: Option<&Path>,
        tops: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, Error> {
        let Some(folder) = state.map(|state| state.join("withheld")) else {
            return Ok(Self::default());
        };
        let (mut record, mut pending) =
            (Self::default(), tops.map(PathBuf::from).collect::<Vec<_>>());
        while let Some(parent) = pending.pop() {
            for (name, _) in disk::list(&by_path(&folder, &parent))?.unwrap_or_default() {
                let path = parent.join(name);
                match resolve::find(&path)? {
                    Some(found) if found.is_closed() => record.closed.push(path),
                    Some(found) if found.meta.is_dir() => pending.push(path),
                    Some(_) => _ = record.files.insert(path),
                    None => {}
                }
            }
        }
        Ok(Self { folder: Some(folder), ..record })
    }

    pub(super) fn is_kept(&self) -> bool {
        self.folder.is_some()
    }

    /// Where no record is kept, any file may have been withheld.
    pub(super) fn may_have(&self, file: &Path) -> Result<bool, Error> {
        let Some(folder) = &self.folder else { return Ok(true) };
        Ok(self.files.contains(file)
            || disk::exists(&by_path(folder, file))?
            || disk::exists(&by_digest(folder, file))?)
    }

    /// The folder to create, unless the record has `file` already.
    pub(super) fn marker(&self, file: &Path) -> Option<PathBuf> {
        let folder = self.folder.as_ref().filter(|_| !self.files.contains(file))?;
        let marker = Some(by_path(folder, file)).filter(|path| path.as_os_str().len() < MAX_PATH);
        Some(marker.unwrap_or_else(|| by_digest(folder, file)))
    }
}

fn by_path(folder: &Path, file: &Path) -> PathBuf {
    folder.join("v2").join(file.strip_prefix("/").unwrap_or(file))
}

fn by_digest(folder: &Path, file: &Path) -> PathBuf {
    folder.join(Sha1::from(file.as_os_str().as_bytes()).digest().to_string())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_marker_is_read_back_from_any_folder_above_it_and_format_1_still_counts() {
        let machine = Machine::new();
        let (state, file) = (machine.path("~/state"), machine.path("a/b/.env"));
        let read = |top| Record::read(Some(&state), [&*machine.path(top)].into_iter()).unwrap();
        machine.write("a/b/.env", "");
        assert!(!read("").may_have(&file).unwrap());

        fs::create_dir_all(read("").marker(&file).unwrap()).unwrap();
        for top in ["~", "", "a/b"] {
            assert_eq!(read(top).files, BTreeSet::from([file.clone()]));
        }
        assert_eq!(read("").marker(&file), None);

        fs::write(state.join("withheld/2256c6ac80d3eb2693897a53c615c4840981e5aa"), "").unwrap();
        assert!(read("").may_have(Path::new("/a")).unwrap());
    }
}
