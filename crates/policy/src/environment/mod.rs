//! The child's environment: [`Selection`] judges each variable, and [`Environment::new`] is the
//! one function that builds it.

mod addition;
mod broker;
mod classifier;
mod placeholder;
mod rules;
mod secrets;
mod selection;
mod values;
mod verdict;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

pub use addition::Addition;
pub use broker::{Brokered, Terms};
pub(crate) use classifier::Classifier;
pub(crate) use rules::Rules;
pub use selection::Selection;
pub(crate) use values::Values;
pub use verdict::{Variable, VariableRule};

use crate::{Class, Error, Secret};

/// The values that were fetched from sources, by name.
pub type Stored = BTreeMap<OsString, Secret>;

/// The variables that a child starts with.
#[derive(Clone, Debug)]
pub struct Environment {
    variables: BTreeMap<OsString, Secret>,
    brokered: Vec<Brokered>,
}

impl Environment {
    /// What `selection` passes, with the `stored` values of its sources, and with the sandbox's
    /// `own` variables (`HOME` and the like) on top. `set` and `unset` win over those.
    pub fn new(
        selection: &Selection,
        stored: &Stored,
        own: &[(OsString, OsString)],
    ) -> Result<Self, Error> {
        let rules = selection.rules();
        let passed = selection.variables().filter(|variable| variable.passed);
        let mut all: BTreeMap<OsString, Secret> = passed
            .filter_map(|variable| {
                stored
                    .get_key_value(&variable.name)
                    .or(selection.values.get_key_value(&variable.name))
            })
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        for (name, value) in own {
            if !rules.set.contains_key(name) && !rules.unset.has(name) {
                all.insert(name.clone(), value.as_bytes().to_vec().into());
            }
        }
        all.insert("STOCKADE".into(), selection.profile.clone().into_bytes().into());

        // Every route ends here, so this is what holds the promise about `never`.
        all.retain(|name, _| rules.class_by_name(name) != Class::Never);
        for (name, value) in &all {
            let refuse = |why: &'static str| Err(Error::Variable { name: name.clone(), why });
            if selection.classifier.never_values.occur_in(value.expose()) {
                return refuse(
                    "it would hold the value of a variable on the `never` list; change one",
                );
            }
            if value.expose().contains(&0) {
                return refuse("its value holds a NUL byte; remove that");
            }
        }
        let mut brokered = Vec::new();
        for terms in selection.terms() {
            if let Some((name, value)) = all.remove_entry(&terms.name) {
                let secret = Brokered::new(terms, value);
                all.insert(name, secret.placeholder.clone().into_bytes().into());
                brokered.push(secret);
            }
        }
        // `secrets = "all"` would bring a brokered value in under its source's name.
        let real = Values::new(brokered.iter().map(|secret| &secret.value))?;
        all.retain(|name, value| {
            !real.are_copied_in(value.expose())
                || selection.verdict(name).rule == VariableRule::Brokered
        });
        Ok(Self { variables: all, brokered })
    }

    /// The secrets of which these variables hold only placeholders.
    pub fn brokered(&self) -> &[Brokered] {
        &self.brokered
    }

    /// Names and values, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&OsStr, &Secret)> {
        self.variables.iter().map(|(name, value)| (name.as_os_str(), value))
    }

    /// One value.
    pub fn get(&self, name: &str) -> Option<&Secret> {
        self.variables.get(OsStr::new(name))
    }
}
