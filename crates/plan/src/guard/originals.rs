//! The user's own versions of the files that git runs and the command can write. The exit check
//! compares with these, and puts them back.
//!
//! They are kept with the workspace's shadows, in the file `originals`: each under its real path,
//! and an empty entry `PATH/SHA1` for each version that it has had.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha1_smol::Sha1;

use super::repositories::{Hooks, Role};
use super::shadows;
use super::stamps::Stamps;
use crate::error::Error;
use crate::host::{disk, running};
use crate::model::{Originals, ShadowFiles, ShadowStore, Stamp, stored_files};

/// The most that is kept of their contents.
const MAX_BYTES: u64 = 16 << 20;

/// With more entries than this, the record starts anew.
const MAX_ENTRIES: usize = 4000;

impl Originals {
    /// `store` lies in `state`.
    pub(super) fn read(
        hooks: &Hooks,
        stamps: &Stamps,
        kept_in: Option<(&Path, &ShadowStore)>,
    ) -> Result<Self, Error> {
        let wanted = stamps.writable.iter().filter(|(path, _)| {
            use Role::{Config, Pointer, Script, Sequencer};
            matches!(hooks.paths.get(*path), Some(Config(_) | Pointer { .. } | Script | Sequencer))
        });
        let wanted: Vec<_> = wanted.map(|(_, found)| found).collect();
        let stored = match kept_in.filter(|_| !wanted.is_empty()) {
            Some((_, store)) => disk::read(&store.originals(), u64::MAX)?,
            None => None,
        };
        let stored = stored.and_then(|bytes| stored_files::decode(&bytes)).unwrap_or_default();
        let (mut originals, mut bytes_left) = (Self::default(), MAX_BYTES);
        for found in wanted {
            let path = &found.real;
            let text = disk::read_whole(path, bytes_left.min(shadows::MAX_BYTES))?.whole();
            // In this order, so that a launch that ends meanwhile cannot pass unseen.
            let is_shared = kept_in.map(|(state, _)| running::is_written(state, path));
            let is_doubtful = is_shared.transpose()? == Some(true)
                || disk::entry(path)?.is_none_or(|now| Stamp::of(&now) != Stamp::of(&found.meta));
            let original = match is_doubtful {
                true => stored.get(path).cloned(),
                false => text.map(|text| (found.meta.mode(), text)),
            };
            let size = original.as_ref().map_or(0, |(_, text)| text.len() as u64);
            bytes_left = bytes_left.saturating_sub(size);
            originals.files.extend(original.map(|entry| (path.clone(), entry)));
        }
        let is_version = |(_, (mode, _)): &(PathBuf, (u32, Vec<u8>))| *mode == 0;
        let earlier = stored.clone().into_iter().filter(|_| stored.len() < MAX_ENTRIES);
        let mut record: ShadowFiles = earlier.filter(is_version).collect();
        record.extend(
            originals.files.iter().map(|(path, (_, text))| (version(path, text), (0, Vec::new()))),
        );
        originals.versions = record.keys().cloned().collect();
        record.extend(originals.files.clone());
        originals.to_store = (record != stored).then(|| stored_files::encode(&record));
        Ok(originals)
    }

    /// Whether the user's `path` held this at the start of any launch.
    pub(super) fn has_had(&self, path: &Path, text: &[u8]) -> bool {
        self.versions.contains(&version(path, text))
    }
}

fn version(path: &Path, text: &[u8]) -> PathBuf {
    path.join(Sha1::from(text).digest().to_string())
}
