//! git's index, versions 2 to 4.

use sha2::{Digest, Sha256};

/// An entry's times, ids, mode and size come before its object's id.
const STAT: usize = 40;
const EXTENDED: u16 = 0x4000;

/// The type in the mode of an entry that stands for another repository.
const GITLINK: u8 = 0xe0;

/// The largest index that is read.
pub const MAX_SIZE: u64 = 256 << 20;

/// One file in the index.
pub struct Entry<'a> {
    /// From the top of the work tree. In a split index it may be empty.
    pub path: &'a [u8],
    /// Its object's id.
    pub id: &'a [u8],
    /// Whether it is a submodule, or another repository that was added.
    pub is_link: bool,
    /// Its mode, its stage in a merge, and marks such as skip-worktree.
    pub mode_and_flags: [u8; 8],
}

/// The length of its ids, going by the hash at its end. `None` if it is damaged.
pub fn id_size(bytes: &[u8]) -> Option<usize> {
    let is_whole = |size: &usize| {
        let Some((text, sum)) = bytes.len().checked_sub(*size).map(|at| bytes.split_at(at)) else {
            return false;
        };
        match size {
            // With `index.skipHash`, there are zeros in its place.
            _ if sum.iter().all(|byte| *byte == 0) => {
                entries(text, *size, |_| {}).is_some_and(|rest| rest.first() != Some(&0))
            }
            20 => sha1_smol::Sha1::from(text).digest().bytes() == sum,
            _ => Sha256::digest(text)[..] == *sum,
        }
    };
    [20, 32].into_iter().find(is_whole)
}

/// Calls `visit` with each entry, as far as the index makes sense. Returns
/// what follows the entries, if they all do.
pub fn entries(bytes: &[u8], id_size: usize, mut visit: impl FnMut(Entry<'_>)) -> Option<&[u8]> {
    let (version, rest) = bytes.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let compressed = u32::from_be_bytes(*version) == 4;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let before = rest.len();
        let (stat, id) = rest.split_off(..STAT + id_size)?.split_at(STAT);
        let is_link = stat[26] & 0xf0 == GITLINK;
        let flags: [u8; 2] = *rest.split_off(..2)?.first_chunk()?;
        let is_extended = u16::from_be_bytes(flags) & EXTENDED != 0;
        let more = if is_extended { *rest.split_off(..2)?.first_chunk()? } else { [0; 2] };
        let mode_and_flags =
            [stat[24], stat[25], stat[26], stat[27], flags[0], flags[1], more[0], more[1]];
        // Version 4 says how much to drop from the path before, and pads nothing.
        let dropped = if compressed { varint(&mut rest)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(rest.split_off(..memchr::memchr(0, rest)?)?);
        rest.split_off(..if compressed { 1 } else { 8 - (before - rest.len()) % 8 })?;
        (path.len() <= 4096).then(|| visit(Entry { path: &path, id, is_link, mode_and_flags }))?;
    }
    Some(rest)
}

/// The id of the file that a split index keeps most of its entries in, from its `link` extension.
pub fn shared_index(mut extensions: &[u8], id_size: usize) -> Option<&[u8]> {
    loop {
        let name = extensions.split_off(..4)?;
        let size = u32::from_be_bytes(*extensions.split_off(..4)?.first_chunk()?);
        let data = extensions.split_off(..usize::try_from(size).ok()?)?;
        if name == b"link" {
            return data.get(..id_size);
        }
    }
}

pub(crate) fn varint(rest: &mut &[u8]) -> Option<usize> {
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_shared_index_is_the_one_that_the_link_extension_names() {
        let extensions = [&b"TREE\0\0\0\x02ab"[..], b"link\0\0\0\x06idBITS", b"sum"].concat();
        assert_eq!(super::shared_index(&extensions, 2), Some(&b"id"[..]));
        assert_eq!(super::shared_index(&extensions[..20], 2), None);
    }
}
