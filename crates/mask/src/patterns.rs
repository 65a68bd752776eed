//! Finds where patterns start. Two bit filters dismiss nearly every position, and a binary search
//! of the sorted patterns decides the rest. Unlike an automaton, this skips bytes and needs no
//! time to build.

use std::iter;

use crate::SHORTEST;

/// The first filter looks at `GRAM` bytes in every `STRIDE`. Wherever a pattern starts, one such
/// look falls wholly within its first `SHORTEST` bytes.
const STRIDE: usize = 4;
const GRAM: usize = SHORTEST - STRIDE + 1;

/// The second filter knows a pattern by this many bytes if it has them, since ordinary text shares
/// the first `SHORTEST` with many: `https://`.
const LONG_HEAD: usize = 2 * SHORTEST;

pub(crate) struct Patterns {
    sorted: Vec<Vec<u8>>,
    /// For each pattern, the longest other one that it starts with.
    shorter: Vec<Option<usize>>,
    grams: Filter,
    heads: Filter,
}

impl Patterns {
    pub(crate) fn new(mut sorted: Vec<Vec<u8>>) -> Self {
        sorted.retain(|pattern| pattern.len() >= SHORTEST);
        sorted.sort_unstable();
        sorted.dedup();
        let count = sorted.len();
        // Many patterns start alike, and a filter that is no larger than it must be stays in cache.
        let starts = sorted.chunk_by(|a, b| word(a) == word(b)).count();
        let (grams, heads) = (Filter::new(starts * STRIDE), Filter::new(count));
        let mut patterns = Self { sorted, shorter: Vec::with_capacity(count), grams, heads };
        for index in 0..count {
            let pattern = &patterns.sorted[index];
            patterns.shorter.push(patterns.longest_prefix(pattern, index));
            let head = word(pattern);
            patterns.heads.add(if pattern.len() < LONG_HEAD { head } else { long_head(pattern) });
            (0..STRIDE).for_each(|skip| patterns.grams.add(gram(head >> (8 * skip))));
        }
        patterns
    }

    /// In order, every position at which a pattern, or a pattern cut short by the end of `text`,
    /// may start.
    pub(crate) fn candidates<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        // Each block decides about `STRIDE` starts, and reads up to `LONG_HEAD` bytes from the last.
        let blocks = text.len().saturating_sub(LONG_HEAD - 1) / STRIDE;
        let mut next = 0;
        let suspects = iter::from_fn(move || {
            let found = self.next_suspect(text, next, blocks)?;
            next = found + 1;
            Some(found * STRIDE..next * STRIDE)
        });
        let filtered = suspects.flatten().filter(|start| self.may_start(&text[*start..]));
        filtered.chain(blocks * STRIDE..text.len())
    }

    /// Nearly all of the time is spent here, and inlined it would run out of registers.
    #[inline(never)]
    fn next_suspect(&self, text: &[u8], first: usize, blocks: usize) -> Option<usize> {
        let is_suspect = |look: &[u8]| self.grams.may_hold(gram(word(look)));
        let mut block = first;
        let mut rest = text.get(first * STRIDE + STRIDE - 1..)?;
        while let Some(group) = rest.first_chunk::<{ 9 * STRIDE }>() {
            if let Some(found) = (0..8).find(|look| is_suspect(&group[look * STRIDE..])) {
                return Some(block + found).filter(|block| *block < blocks);
            }
            (block, rest) = (block + 8, &rest[8 * STRIDE..]);
        }
        (block..blocks).find(|block| is_suspect(&text[block * STRIDE + STRIDE - 1..]))
    }

    fn may_start(&self, text: &[u8]) -> bool {
        self.heads.may_hold(word(text)) || self.heads.may_hold(long_head(text))
    }

    /// The length of the longest pattern that `text` starts with, or 0; and whether more text
    /// could complete a longer one.
    pub(crate) fn match_at(&self, text: &[u8]) -> (usize, bool) {
        let after = self.sorted.partition_point(|pattern| pattern.as_slice() <= text);
        let length = self.longest_prefix(text, after).map_or(0, |index| self.sorted[index].len());
        (length, self.sorted.get(after).is_some_and(|pattern| pattern.starts_with(text)))
    }

    /// `after` is where `text` would be sorted in. Any pattern that it starts with is also a
    /// start of the one just before that place.
    fn longest_prefix(&self, text: &[u8], after: usize) -> Option<usize> {
        iter::successors(after.checked_sub(1), |index| self.shorter[*index])
            .find(|index| text.starts_with(&self.sorted[*index]))
    }
}

fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |first| u64::from_le_bytes(*first))
}

fn long_head(bytes: &[u8]) -> u64 {
    word(bytes) ^ word(&bytes[SHORTEST..]).rotate_left(29)
}

fn gram(word: u64) -> u64 {
    word & ((1 << (8 * GRAM)) - 1)
}

/// A set that may wrongly say yes, but never wrongly says no. Each key sets two bits of one word.
struct Filter(Vec<u64>);

impl Filter {
    fn new(keys: usize) -> Self {
        Self(vec![0; (keys / 2).next_power_of_two().clamp(1 << 10, 1 << 20)])
    }

    /// The word's index, and the bits.
    fn place(&self, key: u64) -> (usize, u64) {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((hash >> 36) as usize & (self.0.len() - 1), PAIRS[(hash >> 56) as usize])
    }

    fn add(&mut self, key: u64) {
        let (index, bits) = self.place(key);
        self.0[index] |= bits;
    }

    fn may_hold(&self, key: u64) -> bool {
        let (index, bits) = self.place(key);
        self.0[index] & bits == bits
    }
}

/// Words with two bits set. To look one up is quicker than to shift twice.
static PAIRS: [u64; 256] = {
    let (mut pairs, mut index) = ([0; 256], 0);
    while index < pairs.len() {
        pairs[index] = (1_u64 | 2 << (index / 64 * 7)).rotate_left(index as u32);
        index += 1;
    }
    pairs
};
