//! Decides, for each variable, whether it reaches the child.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::broker::is_proxy_variable;
use super::rules::Rules;
use super::values::Values;
use crate::{
    Class, Error, HostRule, Inherit, NetMode, Network, Origin, Policy, Secret, Source, class,
};

const NEVER_BUILT_IN: &str = "it is on the built-in `never` list";
const NEVER_CONFIGURED: &str = "it is on the config's `never` list";
const NEVER_BY_VALUE: &str = "it holds the value of a variable on the `never` list";
const SECRET_BY_VALUE: &str = "its value holds a credential";

/// The verdict on one variable. It holds no value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: OsString,
    /// Its class, by name or by value.
    pub class: Class,
    /// Whether it reaches the child.
    pub passed: bool,
    /// The rule that decided.
    pub reason: &'static str,
}

/// The verdict on every variable that the caller offers or the policy sets.
pub struct Selection {
    pub(super) rules: Rules,
    pub(super) profile: String,
    pub(super) variables: BTreeMap<OsString, Variable>,
    pub(super) values: BTreeMap<OsString, Secret>,
    pub(super) never_values: Values,
    secret_values: Values,
    pub(super) network: Network,
    pub(super) brokered: BTreeMap<OsString, Vec<HostRule>>,
    pub(super) warnings: Vec<String>,
    /// The value of every variable that is a secret or `never` in its own right.
    pub(super) sensitive: Vec<Secret>,
}

impl Selection {
    /// Judges `caller`'s variables and those that the policy names.
    pub fn new(
        policy: &Policy,
        caller: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let rules = policy.env.clone();
        let mut offered: Vec<(OsString, Secret)> =
            rules.set.iter().map(|(name, (value, _))| (name.clone(), value.clone())).collect();
        let caller = caller.into_iter().filter(|(name, _)| !name.as_bytes().contains(&b'='));
        offered.extend(caller.map(|(name, value)| (name, value.into_vec().into())));

        // A value that is overridden, or repeated under one name, still counts as a secret.
        let classes: Vec<Class> =
            offered.iter().map(|(name, value)| own_class(&rules, name, value)).collect();
        let values_of = |wanted: Class| {
            let of_class = offered.iter().zip(&classes).filter(|(_, class)| **class == wanted);
            Values::new(of_class.map(|((_, value), _)| value))
        };
        let mut selection = Self {
            never_values: values_of(Class::Never)?,
            secret_values: values_of(Class::Secret)?,
            sensitive: offered
                .iter()
                .zip(&classes)
                .filter(|(_, class)| matches!(class, Class::Never | Class::Secret))
                .map(|((_, value), _)| value.clone())
                .collect(),
            network: policy.net.clone(),
            brokered: BTreeMap::new(),
            warnings: Vec::new(),
            profile: policy.profile.clone(),
            variables: BTreeMap::new(),
            values: BTreeMap::new(),
            rules,
        };
        for ((name, value), class) in offered.into_iter().zip(classes) {
            if !selection.values.contains_key(&name) {
                let class = selection.class_by_value(class, value.expose());
                selection.variables.insert(name.clone(), selection.judge(&name, class));
                selection.values.insert(name, value);
            }
        }
        // A source takes the place of whatever the caller offers under its name.
        for name in selection.rules.declared.keys() {
            let variable = selection.judge(name, selection.rules.class_by_name(name));
            selection.variables.insert(name.clone(), variable);
            selection.values.remove(name);
        }
        selection.rules.named().try_for_each(|name| selection.check_request(policy, name))?;
        for (name, source) in selection.sources() {
            if matches!(source, Source::Env(lender) if selection.verdict(lender.as_ref()).class == Class::Never)
            {
                return Err(Error::Never {
                    name: name.into(),
                    why: "its source is a variable on the `never` list",
                });
            }
        }
        selection.keep_git_config_together();
        selection.choose_brokered(policy)?;
        Ok(selection)
    }

    /// Every verdict, by name.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.values()
    }

    /// The verdict on `name`, or the one that it would get if it were set to something harmless.
    pub fn verdict(&self, name: &OsStr) -> Variable {
        let known = self.variables.get(name).cloned();
        known.unwrap_or_else(|| self.judge(name, self.rules.class_by_name(name)))
    }

    /// Whether the caller or the policy gives `name` a value.
    pub fn offers(&self, name: &OsStr) -> bool {
        self.variables.contains_key(name)
    }

    /// The value of a variable that passes and is no secret.
    pub fn plain(&self, name: &str) -> Option<&OsStr> {
        let variable = self.variables.get(OsStr::new(name))?;
        let value = self.values.get(&variable.name)?;
        (variable.passed && variable.class != Class::Secret)
            .then(|| OsStr::from_bytes(value.expose()))
    }

    /// A line for each variable that would have passed, or was named, but is a secret.
    pub fn notices(&self) -> Vec<String> {
        let surprising = self.variables().filter(|variable| {
            let name = &variable.name;
            let known = self.rules.inherit != Inherit::None && class::is_known(name.as_bytes());
            let by_value = variable.reason == SECRET_BY_VALUE || variable.reason == NEVER_BY_VALUE;
            let ordinary_name = || self.rules.class_by_name(name) == Class::Ordinary;
            !variable.passed
                && !self.rules.unset.has(name)
                && (self.rules.pass.exact.contains(name) || known && by_value && ordinary_name())
        });
        let line = |variable: &Variable| {
            let name = variable.name.display();
            match variable.class {
                Class::Secret => {
                    format!("dropped {name}: {}; --secret {name} passes it", variable.reason)
                }
                _ => format!("dropped {name}: {}", variable.reason),
            }
        };
        surprising.map(line).chain(self.warnings.iter().cloned()).collect()
    }

    pub(crate) fn class_of_name(&self, name: &OsStr) -> Class {
        self.rules.class_by_name(name)
    }

    /// Whether `text` holds the value of one of the caller's secrets.
    pub(crate) fn holds_known_secret(&self, text: &[u8]) -> bool {
        self.class_by_value(Class::Ordinary, text) != Class::Ordinary
    }

    fn class_by_value(&self, own: Class, value: &[u8]) -> Class {
        if own == Class::Never || self.never_values.occur_in(value) {
            Class::Never
        } else if self.secret_values.are_copied_in(value) {
            Class::Secret
        } else {
            own
        }
    }

    /// The whole rule, first match first.
    fn judge(&self, name: &OsStr, class: Class) -> Variable {
        let rules = &self.rules;
        let (passed, reason) = match class {
            Class::Never if class::by_name(name.as_bytes()) == class => (false, NEVER_BUILT_IN),
            Class::Never if rules.class_by_name(name) == class => (false, NEVER_CONFIGURED),
            Class::Never => (false, NEVER_BY_VALUE),
            _ if rules.unset.has(name) => (false, "`unset` names it"),
            _ if rules.asks_for(name) => (true, "a flag names it"),
            _ if self.network.mode == NetMode::Allow
                && is_proxy_variable(name)
                && !rules.set.contains_key(name) =>
            {
                (false, "the gateway uses the proxy, outside")
            }
            Class::Secret if rules.selects(name) => (true, "`secrets` selects it"),
            Class::Secret if rules.class_by_name(name) == class => (false, "it is a secret"),
            Class::Secret => (false, SECRET_BY_VALUE),
            _ if rules.set.contains_key(name) => (true, "`env.set` sets it"),
            _ if rules.pass.exact.contains(name) => (true, "`env.pass` names it"),
            Class::Handle => (false, "it points at a host socket or credential file"),
            Class::Ordinary if rules.pass.has(name) => (true, "a glob passes it"),
            Class::Ordinary if name == "PATH" => (true, "PATH always passes"),
            Class::Ordinary => match rules.inherit {
                Inherit::All => (true, "`inherit` is all"),
                Inherit::None => (false, "`inherit` is none"),
                Inherit::Known if class::is_known(name.as_bytes()) => (true, "it is known"),
                Inherit::Known => (false, "it is not on the known list"),
            },
        };
        Variable { name: name.into(), class, passed, reason }
    }

    /// Refuses a request by name that cannot be met.
    fn check_request(&self, policy: &Policy, name: &OsStr) -> Result<(), Error> {
        let rules = &self.rules;
        let variable = self.verdict(name);
        let refuse = |why: &'static str| Err(Error::Variable { name: name.into(), why });
        let set_by_profile = matches!(rules.set.get(name), Some((_, Origin::Profile)));
        let in_profile = match variable.class {
            Class::Never => return Err(Error::Never { name: name.into(), why: variable.reason }),
            _ if rules.unset.has(name) => return Ok(()),
            Class::Secret => rules.selects(name),
            Class::Handle => rules.pass.exact.contains(name) || set_by_profile,
            Class::Ordinary => true,
        };
        if policy.locked && !in_profile && rules.asks_for(name) {
            return Err(policy.refuse_locked(&format!("--env {}", name.display())));
        }
        if variable.class != Class::Secret {
            Ok(())
        } else if !self.variables.contains_key(name) && rules.asks_for(name) {
            refuse("it is not set; export it, or give it a source under [secrets]")
        } else if set_by_profile && !variable.passed {
            refuse("`env.set` gives it, but it is a secret; add it to the profile's `secrets`")
        } else {
            Ok(())
        }
    }

    /// git stops at a `GIT_CONFIG_COUNT` whose keys and values are not all there.
    fn keep_git_config_together(&mut self) {
        const COUNT: &str = "GIT_CONFIG_COUNT";
        let Some(count) = self.values.get(OsStr::new(COUNT)) else { return };
        let count = str::from_utf8(count.expose()).ok().and_then(|text| text.trim().parse().ok());
        let pairs = (0..self.variables.len().min(count.unwrap_or(0)))
            .flat_map(|n| [format!("GIT_CONFIG_KEY_{n}"), format!("GIT_CONFIG_VALUE_{n}")]);
        let group: Vec<OsString> = pairs.chain([COUNT.into()]).map(OsString::from).collect();
        let members = || group.iter().map(|name| self.variables.get(name));
        let may_pass = |member: &Variable| {
            member.passed || member.class == Class::Ordinary && !self.rules.unset.has(&member.name)
        };
        let passed = members().flatten().any(|member| member.passed)
            && members().all(|member| member.is_some_and(may_pass));
        for name in &group {
            if let Some(member) = self.variables.get_mut(name).filter(|own| own.passed != passed) {
                member.passed = passed;
                member.reason = "the GIT_CONFIG_* variables pass or go together";
            }
        }
    }
}

/// A variable's class, leaving aside what other variables hold.
fn own_class(rules: &Rules, name: &OsStr, value: &Secret) -> Class {
    match rules.class_by_name(name) {
        Class::Handle | Class::Ordinary if class::credential_in(value.expose()).is_some() => {
            Class::Secret
        }
        class => class,
    }
}
