//! Decides, for each variable, whether it reaches the child.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;

use super::classifier::Classifier;
use super::rules::Rules;
use super::verdict::{Variable, VariableRule as Rule};
use crate::{Class, Error, Inherit, NetMode, Network, Origin, Policy, Secret, Source, class};

/// With a gateway these would only lead to a proxy that is out of reach.
#[rustfmt::skip]
const PROXY_VARIABLES: &[&str] = &[
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY", "NO_PROXY", "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY", "CARGO_HTTP_PROXY", "PIP_PROXY",
];

/// The verdict on every variable that the caller offers or the policy sets.
pub struct Selection {
    pub(crate) classifier: Arc<Classifier>,
    pub(super) profile: String,
    pub(super) net_mode: NetMode,
    variables: BTreeMap<OsString, Variable>,
    pub(super) values: BTreeMap<OsString, Secret>,
    without_flags: Option<Box<Self>>,
    /// Only for the deprecated `network`.
    pub(crate) released_network: Network,
}

impl Selection {
    /// Judges `caller`'s variables and those that the policy names.
    pub fn new(
        policy: &Policy,
        caller: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let caller = caller.into_iter().filter(|(name, _)| !name.as_bytes().contains(&b'='));
        let caller: Vec<_> = caller.map(|(name, value)| (name, value.into_vec().into())).collect();
        let without_flags = match &policy.locked_env {
            Some(rules) => Some(Box::new(Self::judge_all(policy, rules, caller.clone())?)),
            None => None,
        };
        let mut selection = Self { without_flags, ..Self::judge_all(policy, &policy.env, caller)? };
        crate::locked::check_variables(policy, &selection)?;
        selection.rules().named().try_for_each(|name| selection.check_request(name))?;
        selection.check_sources()?;
        for name in selection.brokered().map(OsString::from).collect::<Vec<_>>() {
            selection.overrule(&name, true, Rule::Brokered);
        }
        if policy.net.mode == NetMode::Host {
            selection.refuse_brokered()?;
        }
        selection.released_network = policy.network(&selection);
        Ok(selection)
    }

    fn judge_all(
        policy: &Policy,
        rules: &Rules,
        caller: Vec<(OsString, Secret)>,
    ) -> Result<Self, Error> {
        let final_rules = rules.for_caller(&caller);
        // A value that is overridden, or repeated under one name, still counts as a secret.
        let set = rules.set.iter().map(|(name, (value, _))| (name.clone(), value.clone()));
        let (set, overridden): (Vec<_>, Vec<_>) =
            set.partition(|(name, _)| final_rules.set.contains_key(name));
        let offered: Vec<_> = set.into_iter().chain(caller).chain(overridden).collect();
        let (classifier, classes) = Classifier::new(final_rules, &offered)?;
        let mut selection = Self {
            classifier: Arc::new(classifier),
            profile: policy.profile.clone(),
            net_mode: policy.net.mode,
            variables: BTreeMap::new(),
            values: BTreeMap::new(),
            without_flags: None,
            released_network: Network::default(),
        };
        for ((name, value), class) in offered.into_iter().zip(classes) {
            if !selection.values.contains_key(&name) {
                selection.variables.insert(name.clone(), selection.judge(&name, class));
                selection.values.insert(name, value);
            }
        }
        // A source takes the place of whatever the caller offers under its name.
        for name in rules.declared.keys() {
            let variable = selection.judge(name, rules.class_by_name(name));
            selection.variables.insert(name.clone(), variable);
            selection.values.remove(name);
        }
        selection.keep_git_config_together();
        Ok(selection)
    }

    /// Every verdict, by name.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.values()
    }

    /// The verdict on `name`, or the one that it would get if it were set to something harmless.
    pub fn verdict(&self, name: &OsStr) -> Variable {
        let known = self.variables.get(name).cloned();
        known.unwrap_or_else(|| self.judge(name, self.rules().class_by_name(name)))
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

    /// The verdicts of a locked profile alone, if flags have a say in these.
    pub fn without_flags(&self) -> Option<&Self> {
        self.without_flags.as_deref()
    }

    /// A line for each variable that would have passed, or was named, but does not arrive.
    pub fn notices(&self) -> Vec<String> {
        let rules = self.rules();
        let surprising = self.variables().filter(|variable| {
            let name = &variable.name;
            let known = rules.inherit != Inherit::None && class::is_known(name.as_bytes());
            let by_value = matches!(variable.rule, Rule::SecretByValue | Rule::NeverByValue);
            let ordinary_name = || rules.class_by_name(name) == Class::Ordinary;
            !variable.passed
                && !rules.unset.has(name)
                && (rules.pass.exact.contains(name) || known && by_value && ordinary_name())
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
        surprising.map(line).chain(self.unbrokered_notices()).collect()
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.classifier.rules
    }

    /// The whole rule, first match first.
    fn judge(&self, name: &OsStr, class: Class) -> Variable {
        let rules = self.rules();
        let is_proxy = || PROXY_VARIABLES.iter().any(|own| name.eq_ignore_ascii_case(own));
        let (passed, rule) = match class {
            Class::Never if class::by_name(name.as_bytes()) == class => (false, Rule::NeverBuiltIn),
            Class::Never if rules.class_by_name(name) == class => (false, Rule::NeverConfigured),
            Class::Never => (false, Rule::NeverByValue),
            _ if rules.unset.has(name) => (false, Rule::Unset),
            _ if rules.asks_for(name) => (true, Rule::NamedByFlag),
            _ if self.net_mode == NetMode::Allow && is_proxy() && !rules.set.contains_key(name) => {
                (false, Rule::Proxy)
            }
            Class::Secret if rules.selects(name) => (true, Rule::SecretSelected),
            Class::Secret if rules.withheld.has(name) => (false, Rule::Withheld),
            Class::Secret if rules.class_by_name(name) == class => (false, Rule::SecretByName),
            Class::Secret => (false, Rule::SecretByValue),
            _ if rules.set.contains_key(name) => (true, Rule::SetByProfile),
            _ if rules.pass.exact.contains(name) => (true, Rule::NamedByProfile),
            Class::Handle => (false, Rule::Handle),
            Class::Ordinary if rules.withheld.has(name) && name != "PATH" => {
                (false, Rule::Withheld)
            }
            Class::Ordinary if rules.pass.has(name) || rules.asked_globs.has(name) => {
                (true, Rule::Glob)
            }
            Class::Ordinary if name == "PATH" => (true, Rule::SearchPath),
            Class::Ordinary => match rules.inherit {
                Inherit::All => (true, Rule::InheritAll),
                Inherit::None => (false, Rule::InheritNone),
                Inherit::Known if class::is_known(name.as_bytes()) => (true, Rule::Known),
                Inherit::Known => (false, Rule::Unknown),
            },
        };
        Variable::new(name, class, passed, rule)
    }

    fn overrule(&mut self, name: &OsStr, passed: bool, rule: Rule) {
        if let Some(variable) = self.variables.get_mut(name) {
            *variable = Variable::new(name, variable.class, passed, rule);
        }
    }

    /// Refuses a request by name that cannot be met.
    fn check_request(&self, name: &OsStr) -> Result<(), Error> {
        let (rules, variable) = (self.rules(), self.verdict(name));
        let refuse = |why: &'static str| Err(Error::Variable { name: name.into(), why });
        let set_by_profile = matches!(rules.set.get(name), Some((_, Origin::Profile)));
        match variable.class {
            Class::Never => Err(Error::Never { name: name.into(), why: variable.reason }),
            _ if rules.unset.has(name) => Ok(()),
            Class::Secret if !self.offers(name) && rules.asks_for(name) => {
                let is_value = class::credential_in(name.as_bytes()).is_some()
                    || self.classifier.find_in(name.as_bytes(), true).is_some();
                if is_value {
                    return Err(Error::ValueForName);
                }
                refuse("it is not set; export it, or give it a source under [secrets]")
            }
            Class::Secret if set_by_profile && !variable.passed => {
                refuse("`env.set` gives it, but it is a secret; add it to the profile's `secrets`")
            }
            _ => Ok(()),
        }
    }

    fn check_sources(&self) -> Result<(), Error> {
        let is_never = |name: &String| self.verdict(name.as_ref()).class == Class::Never;
        let mut sources = self.sources();
        match sources.find(|(_, source)| matches!(source, Source::Env(from) if is_never(from))) {
            Some((name, _)) => Err(Error::Never {
                name: name.into(),
                why: "its source is a variable on the `never` list",
            }),
            None => Ok(()),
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
            let is_excluded = matches!(member.rule, Rule::Unset | Rule::Withheld);
            member.passed || member.class == Class::Ordinary && !is_excluded
        };
        let passed = members().flatten().any(|member| member.passed)
            && members().all(|member| member.is_some_and(may_pass));
        for name in &group {
            if self.variables.get(name).is_some_and(|member| member.passed != passed) {
                self.overrule(name, passed, Rule::GitConfigGroup);
            }
        }
    }
}
