//! Finds one variable's value within another's.

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::{Error, Secret, class};

/// A set of secret values, searched for in time linear in the text.
pub(super) struct Values(Option<AhoCorasick>);

impl Values {
    pub(super) fn new<'a>(values: impl Iterator<Item = &'a Secret>) -> Result<Self, Error> {
        let needles: Vec<&[u8]> = values.flat_map(comparable).collect();
        if needles.is_empty() {
            return Ok(Self(None));
        }
        // The kind that is cheapest to build: the texts are short and searched once.
        let mut builder = AhoCorasick::builder();
        builder.kind(Some(AhoCorasickKind::NoncontiguousNFA)).prefilter(false).dense_depth(1);
        builder.build(needles).map(|set| Self(Some(set))).map_err(|_| Error::EnvironmentSize)
    }

    pub(super) fn occur_in(&self, text: &[u8]) -> bool {
        self.0.as_ref().is_some_and(|set| set.is_match(text))
    }

    /// As `occur_in`, but a password such as `postgres` is not copied into a path that happens to
    /// hold that word.
    pub(super) fn are_copied_in(&self, text: &[u8]) -> bool {
        self.find(text, text.starts_with(b"/"))
    }

    /// Nor is it copied into the name of an image.
    pub(super) fn are_in_argument(&self, text: &[u8]) -> bool {
        self.find(text, !text.iter().any(|byte| b"=@ ".contains(byte)))
    }

    fn find(&self, text: &[u8], ignore_words: bool) -> bool {
        const LONGEST_WORD: usize = 12;
        let is_word =
            |part: &[u8]| part.len() <= LONGEST_WORD && part.iter().all(u8::is_ascii_lowercase);
        let mut matches = self.0.iter().flat_map(|set| set.find_overlapping_iter(text));
        matches.any(|found| !ignore_words || !is_word(&text[found.range()]))
    }
}

/// The value, and the password or token within it, if they are long enough to be compared.
pub(super) fn comparable(value: &Secret) -> impl Iterator<Item = &[u8]> {
    let whole = value.expose().trim_ascii();
    let part = class::credential_in(whole).filter(|part| part.len() < whole.len());
    [whole].into_iter().chain(part).filter(|needle| needle.len() >= Secret::MIN_COMPARED)
}
