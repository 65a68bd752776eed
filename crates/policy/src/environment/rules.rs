//! What a policy says about variables.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use crate::profile::{EnvTable, Provider, Secrets};
use crate::source::Declared;
use crate::{Class, Config, Error, Flags, Inherit, Origin, Secret, Source, class, pattern};

#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    pub(crate) inherit: Inherit,
    pub(super) never: Names,
    pub(crate) pass: Names,
    pub(crate) unset: Names,
    /// These pass only by their exact name.
    pub(super) withheld: Names,
    pub(crate) set: BTreeMap<OsString, (Secret, Origin)>,
    pub(crate) declared: BTreeMap<OsString, Declared>,
    /// The variables that `env` sources read, and those of `--secrets-fd`.
    pub(crate) secret_variables: BTreeSet<OsString>,
    /// The profile's `net.keys`, and whether they are brokered.
    pub(crate) providers: BTreeMap<OsString, Provider>,
    pub(crate) broker: bool,
    /// The profile's `secrets`: a word, or else names.
    all_secrets: bool,
    offered_secrets: Option<BTreeSet<OsString>>,
    pub(crate) secrets: BTreeSet<OsString>,
    /// Named by `--secret`.
    pub(crate) asked_secrets: BTreeSet<OsString>,
    /// Named by `--env`, with or without a value.
    pub(crate) asked: BTreeSet<OsString>,
    /// The globs of `--env` and the names that `--env-fd` repeats, which pass ordinary variables.
    pub(super) asked_globs: Names,
}

/// Exact names and globs, kept apart so that long lists of names stay cheap.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    pub(crate) exact: BTreeSet<OsString>,
    globs: Vec<OsString>,
}

impl Rules {
    pub(crate) fn new(config: &Config) -> Self {
        let declared = config.secrets();
        let source_variables = declared.values().filter_map(|own| match &own.source {
            Source::Env(name) => Some(name.into()),
            _ => None,
        });
        let mut rules = Self {
            secret_variables: source_variables.collect(),
            declared,
            broker: true,
            ..Self::default()
        };
        rules.never.add(config.never().iter().map(|name| name.to_ascii_uppercase()));
        rules
    }

    pub(crate) fn add_table(
        &mut self,
        table: EnvTable,
        secrets: Option<Secrets>,
    ) -> Result<(), Error> {
        self.inherit = table.inherit.unwrap_or(self.inherit);
        self.pass.add(table.pass);
        self.unset.add(table.unset);
        self.withheld.add(table.withhold);
        for (name, value) in table.set {
            let name =
                checked(name.as_bytes(), "`env.set` takes exact names, with no `=`, `*` or `?`")?;
            self.set.insert(name, (value.into_bytes().into(), Origin::Profile));
        }
        if let Some(secrets) = secrets {
            self.all_secrets = matches!(secrets, Secrets::All);
            self.offered_secrets = matches!(secrets, Secrets::Offered).then(BTreeSet::new);
            self.secrets = match secrets {
                Secrets::All | Secrets::Offered => BTreeSet::new(),
                Secrets::Named(names) => names.into_iter().map(OsString::from).collect(),
            };
        }
        Ok(())
    }

    pub(crate) fn add_flags(&mut self, flags: &Flags) -> Result<(), Error> {
        self.inherit = flags.inherit.unwrap_or(self.inherit);
        self.unset.add(&flags.unset);
        for name in &flags.secret {
            let name = checked(
                name.as_bytes(),
                "--secret takes one exact name, such as GH_TOKEN, with no `=` or `*`",
            )?;
            self.asked_secrets.insert(name);
        }
        self.asked_globs.exact.extend(flags.repeated_env.iter().cloned());
        for argument in &flags.env {
            let mut parts = argument.as_bytes().splitn(2, |byte| *byte == b'=');
            let (name, value) = (parts.next().unwrap_or_default(), parts.next());
            if value.is_none() && pattern::is_glob(name) {
                self.asked_globs.add([argument]);
                continue;
            }
            let name = checked(name, "--env takes NAME, a glob, or NAME=VALUE with an exact name")?;
            if let Some(value) = value {
                self.set.insert(name.clone(), (value.to_vec().into(), Origin::Flag));
            }
            self.asked.insert(name);
        }
        Ok(())
    }

    /// These rules, for a caller that has these variables.
    pub(super) fn for_caller(&self, caller: &[(OsString, Secret)]) -> Self {
        let mut rules = self.clone();
        if let Some(offered) = &mut rules.offered_secrets {
            offered.extend(caller.iter().map(|(name, _)| name.clone()));
        }
        // Flags apply last, so the caller's value of a variable that one names wins.
        for (name, value) in caller {
            let is_set = matches!(self.set.get(name), Some((_, Origin::Profile)));
            if is_set && (self.asks_for(name) || self.glob_asks_for(name, value)) {
                rules.set.remove(name);
            }
        }
        rules
    }

    /// A glob passes only ordinary variables.
    pub(super) fn glob_asks_for(&self, name: &OsStr, value: &Secret) -> bool {
        self.asked_globs.has(name)
            && self.class_by_name(name) == Class::Ordinary
            && class::credential_in(value.expose()).is_none()
    }

    /// Whether the profile's `secrets` selects this name.
    pub(crate) fn selects(&self, name: &OsStr) -> bool {
        let is_offered = self.offered_secrets.as_ref().is_some_and(|own| own.contains(name));
        self.secrets.contains(name) || (self.all_secrets || is_offered) && !self.withheld.has(name)
    }

    /// Whether it does for any caller.
    pub(crate) fn may_select(&self, name: &OsStr) -> bool {
        self.selects_offered() || self.selects(name)
    }

    pub(crate) fn selects_all(&self) -> bool {
        self.all_secrets
    }

    pub(crate) fn selects_offered(&self) -> bool {
        self.offered_secrets.is_some()
    }

    /// Whether a flag asks for this name.
    pub(super) fn asks_for(&self, name: &OsStr) -> bool {
        self.asked.contains(name) || self.asked_secrets.contains(name)
    }

    /// Every name that a key or flag spells out as wanted.
    pub(super) fn named(&self) -> impl Iterator<Item = &OsString> {
        let lists = [&self.pass.exact, &self.secrets, &self.asked_secrets, &self.asked];
        lists.into_iter().flatten().chain(self.set.keys())
    }

    pub(crate) fn class_by_name(&self, name: &OsStr) -> Class {
        if self.never.has(&name.to_ascii_uppercase()) {
            return Class::Never;
        }
        match class::by_name(name.as_bytes()) {
            Class::Never => Class::Never,
            _ if self.declared.contains_key(name) => Class::Secret,
            _ if [&self.secrets, &self.asked_secrets, &self.secret_variables]
                .iter()
                .any(|list| list.contains(name)) =>
            {
                Class::Secret
            }
            class => class,
        }
    }
}

impl Names {
    fn add(&mut self, names: impl IntoIterator<Item = impl Into<OsString>>) {
        for name in names.into_iter().map(Into::into) {
            if pattern::is_glob(name.as_bytes()) {
                self.globs.push(name);
            } else {
                self.exact.insert(name);
            }
        }
    }

    pub(crate) fn has(&self, name: &OsStr) -> bool {
        self.exact.contains(name)
            || self.globs.iter().any(|glob| pattern::matches(glob.as_bytes(), name.as_bytes()))
    }
}

fn checked(name: &[u8], problem: &'static str) -> Result<OsString, Error> {
    if name.is_empty() || pattern::is_glob(name) || name.contains(&b'=') || name.contains(&0) {
        return Err(Error::VariableName(problem));
    }
    Ok(OsStr::from_bytes(name).into())
}
