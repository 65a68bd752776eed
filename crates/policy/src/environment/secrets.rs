//! What a selection says about secrets: which to fetch, which to forward, and which to look for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::values::{Values, comparable};
use crate::{Class, Error, Selection, Source, Stored};

impl Selection {
    /// The sources of the secrets that pass, and of no others.
    pub fn sources(&self) -> impl Iterator<Item = (&OsStr, &Source)> {
        let passing = self.rules().declared.iter().filter(|(name, _)| self.verdict(name).passed);
        passing.map(|(name, declared)| (name.as_os_str(), &declared.source))
    }

    /// The variables that pass because they were chosen, rather than inherited. A glob does not
    /// choose the host's `PATH` or `HOME`.
    pub fn chosen(&self) -> impl Iterator<Item = &OsStr> {
        let rules = self.rules();
        let chosen = self.variables().filter(|variable| {
            let name = &variable.name;
            let named = rules.asks_for(name)
                || rules.set.contains_key(name)
                || rules.pass.exact.contains(name);
            let matched = rules.pass.has(name) && name != "PATH" && name != "HOME";
            variable.passed && (variable.class == Class::Secret || named || matched)
        });
        chosen.map(|variable| variable.name.as_os_str())
    }

    /// Every secret value that is known, delivered or withheld, and the password within it.
    pub fn secret_values<'a>(&'a self, stored: &'a Stored) -> impl Iterator<Item = &'a [u8]> {
        self.classifier.sensitive.iter().chain(stored.values()).flat_map(comparable)
    }

    /// The first of `words` that holds one of those values.
    pub fn position_of_secret(
        &self,
        stored: &Stored,
        words: &[OsString],
    ) -> Result<Option<usize>, Error> {
        let values = Values::new(self.classifier.sensitive.iter().chain(stored.values()))?;
        Ok(words.iter().position(|word| values.are_in_argument(word.as_bytes())))
    }
}
