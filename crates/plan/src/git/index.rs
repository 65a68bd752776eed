//! Which files git tracks, from its index (versions 2 to 4). The sandbox can write that file, so
//! whatever does not parse counts as untracked, which only guards more.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha1_smol::Sha1;

use super::config;
use crate::{Error, disk};

const MAX_INDEX: u64 = 256 << 20;

/// An entry's times, ids, mode and size come before its object's id.
const STAT: usize = 40;
const EXTENDED: u16 = 0x4000;

/// The tracked files that were asked about, with their objects' ids.
#[derive(Default)]
pub(crate) struct Tracked(BTreeMap<Vec<u8>, Vec<u8>>);

impl Tracked {
    /// The entries of the index in `folder` that are one of the `wanted` paths, or are below one.
    pub(crate) fn read(folder: &Path, wanted: &[PathBuf]) -> Result<Self, Error> {
        let settings =
            config::read(&super::common_folder(folder).unwrap_or(folder).join("config"))?;
        let sha256 = settings.iter().any(|entry| {
            entry.is("extensions", "objectformat") && entry.value == Path::new("sha256")
        });
        let mut wanted: Vec<&[u8]> =
            wanted.iter().map(|path| path.as_os_str().as_bytes()).collect();
        wanted.sort_unstable();
        let mut tracked = Self::default();
        let mut visit = |path: &[u8], id: &[u8]| {
            let mut ends = path
                .iter()
                .enumerate()
                .filter(|(_, byte)| **byte == b'/')
                .map(|(at, _)| at)
                .chain([path.len()]);
            if ends.any(|end| wanted.binary_search(&&path[..end]).is_ok()) {
                tracked.0.insert(path.into(), id.into());
            }
        };
        // A split index keeps most of its entries in a second file.
        for (name, _) in disk::list(folder)?.unwrap_or_default() {
            if name == "index" || name.as_bytes().starts_with(b"sharedindex.") {
                let bytes = disk::read(&folder.join(name), MAX_INDEX)?.unwrap_or_default();
                entries(&bytes, if sha256 { 32 } else { 20 }, &mut visit);
            }
        }
        Ok(tracked)
    }

    /// Whether `path`, or anything below it, is tracked.
    pub(crate) fn has(&self, path: &Path) -> bool {
        let below = path.join("").into_os_string().into_encoded_bytes();
        self.0.contains_key(path.as_os_str().as_bytes())
            || self
                .0
                .range(below.clone()..)
                .next()
                .is_some_and(|(other, _)| other.starts_with(&below))
    }

    /// Whether git has these very contents for `path`.
    pub(crate) fn has_contents(&self, path: &Path, contents: &[u8]) -> bool {
        let blob = [format!("blob {}\0", contents.len()).as_bytes(), contents].concat();
        self.0
            .get(path.as_os_str().as_bytes())
            .is_some_and(|id| *id == Sha1::from(blob).digest().bytes())
    }
}

/// Calls `visit` with each entry's path and object id, as far as the index makes sense.
pub(crate) fn entries(
    bytes: &[u8],
    id_size: usize,
    mut visit: impl FnMut(&[u8], &[u8]),
) -> Option<()> {
    let (version, rest) = bytes.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let compressed = u32::from_be_bytes(*version) == 4;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let before = rest.len();
        let id = &rest.split_off(..STAT + id_size)?[STAT..];
        if u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?) & EXTENDED != 0 {
            rest.split_off(..2)?;
        }
        // Version 4 says how much to drop from the path before, and pads nothing.
        let dropped = if compressed { varint(&mut rest)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(rest.split_off(..rest.iter().position(|byte| *byte == 0)?)?);
        rest.split_off(..if compressed { 1 } else { 8 - (before - rest.len()) % 8 })?;
        (path.len() <= 4096).then(|| visit(&path, id))?;
    }
    Some(())
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
