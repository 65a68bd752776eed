//! git's index, versions 2 to 4.

use std::io::ErrorKind::{InvalidData, UnexpectedEof};
use std::io::{self, BufRead, Read};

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
pub fn entries(mut bytes: &[u8], id_size: usize, visit: impl FnMut(Entry<'_>)) -> Option<&[u8]> {
    read_entries(&mut bytes, id_size, None, visit).is_ok_and(|is_whole| is_whole).then_some(bytes)
}

/// The same, without all of it in memory. It stops at a path that sorts from `end` on. Returns whether
/// it has read them all, and `index` is then at their end.
pub fn read_entries(
    index: &mut impl BufRead,
    id_size: usize,
    end: Option<&[u8]>,
    visit: impl FnMut(Entry<'_>),
) -> io::Result<bool> {
    match parse(index, id_size, end, visit) {
        Err(error) if matches!(error.kind(), InvalidData | UnexpectedEof) => Ok(false),
        read => read,
    }
}

fn parse(
    index: &mut impl BufRead,
    id_size: usize,
    end: Option<&[u8]>,
    mut visit: impl FnMut(Entry<'_>),
) -> io::Result<bool> {
    let header: [[u8; 4]; 3] = [next(index)?, next(index)?, next(index)?];
    let [version, count] = [header[1], header[2]].map(u32::from_be_bytes);
    let (mut fixed, mut path) = (vec![0; STAT + id_size + 2], Vec::new());
    if header[0] != *b"DIRC" {
        return Err(InvalidData.into());
    }
    for _ in 0..count {
        index.read_exact(&mut fixed)?;
        let (stat, id, flags) =
            (&fixed[..STAT], &fixed[STAT..][..id_size], &fixed[STAT + id_size..]);
        let is_link = stat[26] & 0xf0 == GITLINK;
        let is_extended = u16::from_be_bytes([flags[0], flags[1]]) & EXTENDED != 0;
        let more = if is_extended { next(index)? } else { [0; 2] };
        let mode_and_flags =
            [stat[24], stat[25], stat[26], stat[27], flags[0], flags[1], more[0], more[1]];
        // Version 4 says how much to drop from the path before, and pads nothing.
        let dropped = if version == 4 { varint(index)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped).ok_or(InvalidData)?);
        index.read_until(0, &mut path)?;
        path.pop_if(|last| *last == 0).ok_or(InvalidData)?;
        if end.is_some_and(|end| *path >= *end) {
            return Ok(false);
        }
        if version != 4 {
            let size = fixed.len() + 2 * usize::from(is_extended) + path.len();
            index.read_exact(&mut [0; 7][size % 8..])?;
        }
        if path.len() > 4096 {
            return Err(InvalidData.into());
        }
        visit(Entry { path: &path, id, is_link, mode_and_flags });
    }
    Ok(true)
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

pub(crate) fn varint(rest: &mut impl Read) -> io::Result<usize> {
    let mut value = 0_usize;
    loop {
        let [byte] = next(rest)?;
        value |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Ok(value);
        }
        value = value.checked_add(1).and_then(|own| own.checked_mul(128)).ok_or(InvalidData)?;
    }
}

fn next<const N: usize>(rest: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    rest.read_exact(&mut bytes).map(|()| bytes)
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
