//! The variables that one command under `exec` adds to those of its sandbox.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use super::rules::Rules;
use super::{Environment, Selection, Stored};
use crate::{Error, Flags, Policy, Secret};

const BROKERED: &str =
    "it is brokered, and the broker's keys are fixed when a sandbox starts; give it to that launch";

/// They are judged as the sandbox's own launch would have judged the same flags.
pub struct Addition {
    /// The verdicts on the variables of both callers.
    pub selection: Selection,
    /// Those to take. No other verdict counts.
    names: BTreeSet<OsString>,
}

impl Environment {
    /// Keeps `PWD` true, if there is one, for a command that starts in `cwd`.
    #[doc(hidden)]
    pub fn follow_directory(&mut self, cwd: &Path) {
        if let Some(value) = self.variables.get_mut(OsStr::new("PWD")) {
            *value = cwd.as_os_str().as_encoded_bytes().to_vec().into();
        }
    }
}

impl Addition {
    /// `flags` has `--env` and `--secret`. `caller` has the variables of the one that gave them,
    /// of which `offered` came by descriptor, and `starter` those of the one that started the sandbox, from which it got `base`.
    pub fn new(
        policy: &Policy,
        base: &Environment,
        flags: &Flags,
        caller: Vec<(OsString, OsString)>,
        offered: &[OsString],
        starter: impl Iterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let mut asked = Rules::default();
        asked.add_flags(flags)?;
        let mut names: BTreeSet<OsString> =
            asked.set.keys().chain(&flags.repeated_env).cloned().collect();
        for (name, value) in &caller {
            if asked.asks_for(name) || asked.glob_asks_for(name, &value.clone().into_vec().into()) {
                names.insert(name.clone());
            }
        }
        let mut policy = policy.clone();
        if policy.locked && policy.locked_env.is_none() {
            policy.locked_env = Some(policy.env.clone());
        }
        policy.class_as_secrets(offered.iter().cloned());
        policy.env.set.retain(|name, _| !names.contains(name));
        policy.env.add_flags(flags)?;

        // What the sandbox withheld of its starter's cannot be had by naming it.
        let is_withheld =
            |name: &OsString| asked.asks_for(name) && !base.variables.contains_key(name);
        let starter = starter.filter(|(name, _)| !is_withheld(name));
        let selection = Selection::new(&policy, caller.into_iter().chain(starter))?;
        // The sandbox's placeholder stays: the broker's value cannot change.
        let is_brokered =
            |name: &OsString| base.brokered.iter().any(|secret| secret.terms.name == *name);
        let sources: Vec<OsString> = selection.sources().map(|(name, _)| name.to_owned()).collect();
        names.extend(sources.iter().filter(|name| asked.asks_for(name)).cloned());
        names.retain(|name| !(sources.contains(name) && is_brokered(name)));
        Ok(Self { selection, names })
    }

    /// Whether the command gets its value of `name` from here.
    pub fn takes(&self, name: &OsStr) -> bool {
        self.names.contains(name)
    }

    /// `base` with these on top. `stored` has what was fetched for both.
    pub fn apply(
        &self,
        base: &Environment,
        stored: &Stored,
        sandboxs_own: &[(OsString, OsString)],
    ) -> Result<Environment, Error> {
        let (mut own, mut all) =
            (Environment::new(&self.selection, stored, sandboxs_own)?, base.clone());
        for secret in &own.brokered {
            let has = |value: &Secret| value.expose() == secret.value.expose();
            if self.takes(&secret.terms.name)
                && !base
                    .brokered
                    .iter()
                    .any(|old| old.terms.name == secret.terms.name && has(&old.value))
            {
                return Err(Error::Variable { name: secret.terms.name.clone(), why: BROKERED });
            }
        }
        all.variables.extend(self.names.iter().filter_map(|name| own.variables.remove_entry(name)));
        Ok(all)
    }
}
