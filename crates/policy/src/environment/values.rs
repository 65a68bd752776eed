//! Finds one variable's value within another's.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use memchr::memmem;

use crate::{Error, Secret, class};

/// Up to this many values are searched for one by one, which is quicker than building anything.
const FEW: usize = 32;

/// A set of secret values, searched for in time linear in the text.
pub(crate) enum Values {
    Few(Vec<Secret>),
    Many(AhoCorasick),
}

impl Values {
    pub(crate) fn new<'a>(values: impl Iterator<Item = &'a Secret>) -> Result<Self, Error> {
        Self::of(values.flat_map(comparable).collect())
    }

    /// The same for a file that a sandbox may have written, and not for the values of `excepted`.
    /// Only their starts count, or values that lie within one another would take quadratic time.
    pub(crate) fn except<'a>(
        excepted: &[&[u8]],
        values: impl Iterator<Item = &'a Secret>,
    ) -> Result<Self, Error> {
        const START: usize = 64;
        let needles = values.flat_map(comparable).filter(|own| !excepted.contains(own));
        Self::of(needles.map(|own| &own[..own.len().min(START)]).collect())
    }

    fn of(needles: BTreeSet<&[u8]>) -> Result<Self, Error> {
        if needles.len() <= FEW {
            return Ok(Self::Few(
                needles.into_iter().map(|needle| needle.to_vec().into()).collect(),
            ));
        }
        // The kind that is cheapest to build: the texts are short and searched once.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).prefilter(false).dense_depth(1);
        builder.build(needles).map(Self::Many).map_err(|_| Error::EnvironmentSize)
    }

    pub(crate) fn occur_in(&self, text: &[u8]) -> bool {
        self.find(text, false).is_some()
    }

    /// As `occur_in`, but a password such as `postgres` is not copied into a path that happens to
    /// hold that word.
    pub(super) fn are_copied_in(&self, text: &[u8]) -> bool {
        self.find(text, text.starts_with(b"/")).is_some()
    }

    /// The same for a bare word, such as the name of an image.
    pub(super) fn are_in_argument(&self, text: &[u8]) -> bool {
        self.find(text, !text.iter().any(|byte| b"=@ ".contains(byte))).is_some()
    }

    /// Where one of them is.
    pub(super) fn find(&self, text: &[u8], ignore_words: bool) -> Option<Range<usize>> {
        const LONGEST_WORD: usize = 12;
        let is_word =
            |part: &[u8]| part.len() <= LONGEST_WORD && part.iter().all(u8::is_ascii_lowercase);
        let counts = |found: &[u8]| !ignore_words || !is_word(found);
        match self {
            Self::Few(needles) => needles
                .iter()
                .map(Secret::expose)
                .filter(|needle| needle.len() <= text.len() && counts(needle))
                .find_map(|needle| memmem::find(text, needle).map(|at| at..at + needle.len())),
            Self::Many(set) => set
                .find_overlapping_iter(text)
                .map(|found| found.range())
                .find(|found| counts(&text[found.clone()])),
        }
    }
}

/// The value, and the password or token within it, if they are long enough to be compared.
pub(super) fn comparable(value: &Secret) -> impl Iterator<Item = &[u8]> {
    let whole = value.expose().trim_ascii();
    let part = class::credential_in(whole).filter(|part| part.len() < whole.len());
    [whole].into_iter().chain(part).filter(|needle| needle.len() >= Secret::MIN_COMPARED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_and_many_are_found_alike() {
        for count in [1, FEW * 2] {
            let texts = (0..count).map(|n| format!("made-up-{n}\n")).chain(["postgres".into()]);
            let secrets: Vec<Secret> = texts.map(|text| text.into_bytes().into()).collect();
            let values = Values::new(secrets.iter()).unwrap();
            assert!(values.occur_in(b"x=made-up-0;") && !values.occur_in(b"made-up-x"));
            assert!(
                values.occur_in(b"/lib/postgresql") && !values.are_copied_in(b"/lib/postgresql")
            );
            assert!(values.are_copied_in(b"/lib/postgresql/made-up-0"));
        }
    }
}
