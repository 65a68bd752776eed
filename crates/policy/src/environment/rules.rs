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
    pub(crate) set: BTreeMap<OsString, (Secret, Origin)>,
    pub(crate) declared: BTreeMap<OsString, Declared>,
    /// The variables that `env` sources read.
    source_variables: BTreeSet<OsString>,
    /// The profile's `net.keys`, and whether they are brokered.
    pub(crate) providers: BTreeMap<OsString, Provider>,
    pub(crate) broker: bool,
    pub(super) all_secrets: bool,
    /// The profile's `secrets`.
    pub(super) secrets: BTreeSet<OsString>,
    /// Named by `--secret`.
    pub(super) asked_secrets: BTreeSet<OsString>,
    /// Named by `--env`, with or without a value.
    pub(crate) asked: BTreeSet<OsString>,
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
            source_variables: source_variables.collect(),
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
        for (name, value) in table.set {
            let name = checked(name.as_bytes(), "`env.set`")?;
            self.set.insert(name, (value.into_bytes().into(), Origin::Profile));
        }
        if let Some(secrets) = secrets {
            self.all_secrets = matches!(secrets, Secrets::All);
            self.secrets = match secrets {
                Secrets::All => BTreeSet::new(),
                Secrets::Named(names) => names.into_iter().map(OsString::from).collect(),
            };
        }
        Ok(())
    }

    pub(crate) fn add_flags(&mut self, flags: &Flags) -> Result<(), Error> {
        self.inherit = flags.inherit.unwrap_or(self.inherit);
        self.unset.add(&flags.unset);
        for name in &flags.secret {
            let name = checked(name.as_bytes(), "--secret (which takes no value)")?;
            self.asked_secrets.insert(name);
        }
        for argument in &flags.env {
            let mut parts = argument.as_bytes().splitn(2, |byte| *byte == b'=');
            let (name, value) = (parts.next().unwrap_or_default(), parts.next());
            if value.is_none() && pattern::is_glob(name) {
                self.pass.add([argument]);
                continue;
            }
            let name = checked(name, "--env")?;
            if let Some(value) = value {
                self.set.insert(name.clone(), (value.to_vec().into(), Origin::Flag));
            }
            self.asked.insert(name);
        }
        Ok(())
    }

    /// Whether the profile's `secrets` selects this name.
    pub(crate) fn selects(&self, name: &OsStr) -> bool {
        self.all_secrets || self.secrets.contains(name)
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
            _ if [&self.secrets, &self.asked_secrets, &self.source_variables]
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

fn checked(name: &[u8], place: &'static str) -> Result<OsString, Error> {
    if name.is_empty() || pattern::is_glob(name) || name.contains(&b'=') || name.contains(&0) {
        return Err(Error::VariableName(place));
    }
    Ok(OsStr::from_bytes(name).into())
}
