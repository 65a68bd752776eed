//! What is decided about one variable, and by which rule.

use std::ffi::{OsStr, OsString};

use crate::Class;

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
    pub rule: VariableRule,
    /// That rule in words, for people.
    pub reason: &'static str,
}

impl Variable {
    pub(super) fn new(name: &OsStr, class: Class, passed: bool, rule: VariableRule) -> Self {
        Self { name: name.into(), class, passed, rule, reason: rule.describe() }
    }
}

/// A rule that passes or withholds a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "`describe` says what each one is")]
pub enum VariableRule {
    NeverBuiltIn,
    NeverConfigured,
    NeverByValue,
    Unset,
    NamedByFlag,
    Proxy,
    SecretSelected,
    SecretByName,
    SecretByValue,
    SetByProfile,
    NamedByProfile,
    Handle,
    Glob,
    SearchPath,
    InheritAll,
    InheritNone,
    Known,
    Unknown,
    GitConfigGroup,
    Brokered,
    Withheld,
}

impl VariableRule {
    fn describe(self) -> &'static str {
        match self {
            Self::NeverBuiltIn => "it is on the built-in `never` list",
            Self::NeverConfigured => "it is on the config's `never` list",
            Self::NeverByValue => "it holds the value of a variable on the `never` list",
            Self::Unset => "`unset` names it",
            Self::Withheld => "`env.withhold` has it, and nothing asks for it by name",
            Self::NamedByFlag => "a flag names it",
            Self::Proxy => "the gateway uses the proxy, outside",
            Self::SecretSelected => "`secrets` selects it",
            Self::SecretByName => "it is a secret",
            Self::SecretByValue => "its value holds a credential",
            Self::SetByProfile => "`env.set` sets it",
            Self::NamedByProfile => "`env.pass` names it",
            Self::Handle => "it points at a host socket or credential file",
            Self::Glob => "a glob passes it",
            Self::SearchPath => "PATH always passes",
            Self::InheritAll => "`inherit` is all",
            Self::InheritNone => "`inherit` is none",
            Self::Known => "it is known",
            Self::Unknown => "it is not on the known list",
            Self::GitConfigGroup => "the GIT_CONFIG_* variables pass or go together",
            Self::Brokered => "a placeholder; the broker has the value",
        }
    }
}
