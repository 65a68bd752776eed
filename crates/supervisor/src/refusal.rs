//! Why a command did not run, for programs.

use launcher::Fault;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a refusal is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The command line, or a descriptor or file that it names.
    Usage,
    /// A config file or a profile.
    Config,
    /// A flag or a later file would widen a locked profile.
    Locked,
    /// A variable cannot be passed.
    Variable,
    /// A secret could not be fetched.
    Secret,
    /// The workspace, or another path that was named.
    Path,
    /// This host cannot hold a protection.
    Host,
    /// This host cannot hold a limit.
    Limit,
    /// Another sandbox has the name.
    NameInUse,
    /// No sandbox has the name.
    UnknownName,
    /// The sandbox could not be built or reached.
    Setup,
    /// The command is there, but cannot be run.
    NotExecutable,
    /// The command is not there.
    NotFound,
}

/// An error that knows its kind. It may also be the context of another.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub(crate) kind: Kind,
    /// The cause and the fix, for people.
    pub message: String,
}

impl Kind {
    /// A refusal of this kind.
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { kind: self, message: message.into() }
    }

    fn of(error: &anyhow::Error) -> Self {
        use plan::Error as Plan;
        if let Some(Refusal { kind, .. }) = error.downcast_ref() {
            return *kind;
        }
        match (
            error.downcast_ref(),
            error.downcast_ref(),
            error.downcast_ref().map(launcher::Error::fault),
        ) {
            (Some(error), ..) | (_, Some(Plan::Policy(error)), _) => Self::of_policy(error),
            (_, Some(Plan::Path { .. } | Plan::NoWorkspace(_)), _) => Self::Path,
            (_, Some(Plan::Host(_)), _) => Self::Host,
            (_, Some(Plan::Limit { .. }), _) => Self::Limit,
            (.., Some(Fault::NotExecutable)) => Self::NotExecutable,
            (.., Some(Fault::NotFound)) => Self::NotFound,
            _ => Self::Setup,
        }
    }

    fn of_policy(error: &policy::Error) -> Self {
        use policy::Error::*;
        match error {
            Config { .. } | ConfigSize(_) | ProjectKey { .. } | UnknownProfile(_) => Self::Config,
            Locked { .. } | LockedEarlier { .. } => Self::Locked,
            Never { .. } | Variable { .. } | EnvironmentSize => Self::Variable,
            _ => Self::Usage,
        }
    }
}

impl Refusal {
    /// Any error as one.
    pub fn of(error: &anyhow::Error) -> Self {
        Kind::of(error).because(format!("{error:#}"))
    }

    /// The exit status for it.
    pub fn code(&self) -> u8 {
        (match self.kind {
            Kind::NotExecutable => Fault::NotExecutable,
            Kind::NotFound => Fault::NotFound,
            _ => Fault::Setup,
        }) as u8
    }
}
