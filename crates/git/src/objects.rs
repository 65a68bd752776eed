//! Commits and tags from git's object store, loose or packed (gitformat-pack(5)). A sandbox may have
//! written these files, so whatever makes no sense is simply not found.

use std::cmp::Ordering;
use std::io::{BufReader, Read, Seek, SeekFrom};

use flate2::bufread::ZlibDecoder;

use crate::index::varint;

/// A larger commit or tag is not read.
const MAX_SIZE: usize = 1 << 20;
/// git makes chains of 50 deltas, unless it is told otherwise.
const MAX_DELTAS: usize = 256;

/// Where the sorted ids start in a pack's index, after its header and 256 counts.
const IDS: u64 = 8 + 256 * 4;

/// The text of a commit or a tag. Its first word tells which.
pub type Object = Vec<u8>;

/// The object in a file such as `objects/ab/cdef`.
pub fn loose(file: impl Read) -> Option<Object> {
    let bytes = inflate(BufReader::new(file))?;
    let (header, text) = bytes.split_at(bytes.iter().position(|byte| *byte == 0)?);
    (header.starts_with(b"commit ") || header.starts_with(b"tag ")).then(|| text[1..].into())
}

/// The object `id` in a pack, which has this index of version 2.
pub fn packed(mut index: impl Read + Seek, pack: impl Read + Seek, id: &[u8]) -> Option<Object> {
    let (mut offset, mut deltas) = (find(&mut index, id)?, Vec::new());
    let mut pack = BufReader::with_capacity(1024, pack);
    while deltas.len() <= MAX_DELTAS {
        pack.seek(SeekFrom::Start(offset)).ok()?;
        let kind = number_bytes(&mut pack)?[0] >> 4 & 7;
        offset = match kind {
            // A commit, or a tag.
            1 | 4 => {
                let base = inflate(&mut pack)?;
                return deltas
                    .iter()
                    .rev()
                    .try_fold(base, |base, delta: &Vec<u8>| patch(&base, delta));
            }
            // A delta, against an object that is this far back or has this id.
            6 => offset.checked_sub(varint(&mut pack).ok()? as u64)?,
            7 => find(&mut index, &read(&mut pack, id.len())?)?,
            _ => return None,
        };
        deltas.push(inflate(&mut pack)?);
    }
    None
}

/// The offset of `id` in the pack.
fn find(index: &mut (impl Read + Seek), id: &[u8]) -> Option<u64> {
    let mut at = |offset: u64, length: usize| {
        index.seek(SeekFrom::Start(offset)).ok().and_then(|_| read(index, length))
    };
    let number = |bytes: Vec<u8>| bytes.iter().fold(0, |all, byte| all << 8 | u64::from(*byte));
    (at(0, 8)? == b"\xfftOc\0\0\0\x02").then_some(())?;
    let (count, width) = (number(at(IDS - 4, 4)?), id.len() as u64);
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        match at(IDS + middle * width, id.len())?[..].cmp(id) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => {
                // After the ids come their checksums, their offsets, and the offsets above 2 GiB.
                let offsets = IDS + count * (width + 4);
                let short = number(at(offsets + middle * 4, 4)?);
                let Some(place) = short.checked_sub(1 << 31) else { return Some(short) };
                return at(offsets + count * 4 + place * 8, 8).map(number);
            }
        }
    }
    None
}

/// Applies a delta: two sizes, and then orders to copy from `base` or to insert.
fn patch(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    number_bytes(&mut delta).and(number_bytes(&mut delta))?;
    let mut text = Vec::new();
    while let Some(&order) = delta.split_off_first() {
        if order & 0x80 == 0 {
            text.extend(delta.split_off(..usize::from(order))?);
            continue;
        }
        // Each of its seven bits says whether one byte of the offset, or of the length, follows.
        let mut fields = [0; 8];
        for bit in (0..7).filter(|bit| order >> bit & 1 == 1) {
            fields[bit] = *delta.split_off_first()?;
        }
        let fields = u64::from_le_bytes(fields);
        let (start, length) = (fields as u32 as usize, (fields >> 32) as usize);
        text.extend(base.get(start..)?.get(..if length == 0 { 1 << 16 } else { length })?);
        (text.len() <= MAX_SIZE).then_some(())?;
    }
    Some(text)
}

/// The bytes of one number. In all but the last, the top bit is set.
fn number_bytes(source: &mut impl Read) -> Option<Vec<u8>> {
    let mut bytes = read(source, 1)?;
    while bytes.last()? & 0x80 != 0 && bytes.len() < 10 {
        bytes.extend(read(source, 1)?);
    }
    Some(bytes)
}

fn read(source: &mut impl Read, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    source.read_exact(&mut bytes).ok().map(|()| bytes)
}

fn inflate(source: impl std::io::BufRead) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    ZlibDecoder::new(source).take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() <= MAX_SIZE).then_some(bytes)
}
