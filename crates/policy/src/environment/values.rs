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
}

/// The value, and the password or token within it, if they are long enough to be compared.
pub(super) fn comparable(value: &Secret) -> impl Iterator<Item = &[u8]> {
    let whole = value.expose();
    let part = class::credential_in(whole).filter(|part| part.len() < whole.len());
    [whole].into_iter().chain(part).filter(|needle| needle.len() >= Secret::MIN_COMPARED)
}
