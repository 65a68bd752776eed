//! Which class a variable falls in, by its name and by the shape of its value.
//!
//! The rules are here and their vocabulary is in `data/variables.toml`.

mod name;
#[cfg(test)]
mod tests;
mod token;
mod value;
pub(crate) mod wording;

pub(crate) mod data {
    include!(concat!(env!("OUT_DIR"), "/variables.rs"));
}

use serde::Serialize;

pub(crate) use self::name::{by_name, is_known};
pub(crate) use self::value::{credential_in, is_reference, sure_credential_in};
use crate::pattern;

/// What a variable is, which decides how it can reach the child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// One of the caller's own control credentials. It reaches the child by no route.
    Never,
    /// A credential. It passes only when `secrets` selects it.
    Secret,
    /// Points at a host socket or a credential file. It passes only by name, or with its grant.
    Handle,
    /// Anything else. It passes as `inherit` says.
    Ordinary,
}

/// An index of globs, made at compile time, so that a look-up tries only a few of them. It holds
/// no pointer, which the loader would have to adjust at every start.
pub(crate) struct Index<const BLOCKS: usize> {
    /// For each block of 64 patterns and each byte, the patterns that allow it to come first.
    first: [[u64; SLOTS]; BLOCKS],
    /// Likewise, those that allow it to come last.
    last: [[u64; SLOTS]; BLOCKS],
}

/// Bytes are indexed modulo 32, which gives both cases of a letter the same slot.
const SLOTS: usize = 32;

impl<const BLOCKS: usize> Index<BLOCKS> {
    pub(crate) const fn new(patterns: &[&str]) -> Self {
        const fn allows(wanted: u8, slot: usize) -> u64 {
            (matches!(wanted, b'*' | b'?') || wanted as usize % SLOTS == slot) as u64
        }
        let mut list = Self { first: [[0; SLOTS]; BLOCKS], last: [[0; SLOTS]; BLOCKS] };
        let mut step = 0;
        while step < patterns.len() * SLOTS {
            let (index, slot) = (step / SLOTS, step % SLOTS);
            let pattern = patterns[index].as_bytes();
            list.first[index / 64][slot] |= allows(pattern[0], slot) << (index % 64);
            list.last[index / 64][slot] |= allows(pattern[pattern.len() - 1], slot) << (index % 64);
            step += 1;
        }
        list
    }

    pub(crate) fn has(&self, patterns: &[&str], text: &[u8]) -> bool {
        let (Some(&first), Some(&last)) = (text.first(), text.last()) else { return false };
        let (first, last) = (usize::from(first) % SLOTS, usize::from(last) % SLOTS);
        patterns.chunks(64).enumerate().any(|(block, patterns)| {
            let mut candidates = self.first[block][first] & self.last[block][last];
            while candidates != 0 {
                let pattern = patterns[candidates.trailing_zeros() as usize];
                if pattern::matches(pattern.as_bytes(), text) {
                    return true;
                }
                candidates &= candidates - 1;
            }
            false
        })
    }
}

/// Whether a glob of the named list in `data/variables.toml` matches the text.
macro_rules! listed {
    ($list:ident, $text:expr) => {{
        use $crate::class::{Index, data::$list};
        static INDEX: Index<{ $list.len().div_ceil(64) }> = Index::new($list);
        INDEX.has($list, $text)
    }};
}
pub(crate) use listed;
