//! One path of the sandbox, and what stands there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use policy::Format;
use serde::{Deserialize, Serialize};

use super::shadow::Shadow;

/// What the command finds at a path, and below it until a longer path says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Grant {
    /// The real path, the same inside and outside.
    #[serde(with = "super::path_bytes")]
    pub path: PathBuf,
    /// What stands there.
    pub access: Access,
    /// The rule that put it there.
    pub reason: Reason,
    pub(crate) stand_in: StandIn,
}

/// What stands in for a file or folder of the host, besides its [`Access`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct StandIn {
    /// With one, the command has that in place of a read-only file, folder or copy.
    pub(crate) shadow: Option<Arc<Shadow>>,
    pub(crate) redaction: Option<Redaction>,
    /// A copy that can be run.
    pub(crate) is_program: bool,
    /// The host's folder that shows through a temporary one.
    pub(crate) underlay: Option<OsString>,
    /// The host's file that shows here, if it has another path there.
    pub(crate) source: Option<OsString>,
}

/// How a copy is made of whatever file the host has at a path.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Redaction {
    pub(crate) format: Format,
    /// Globs of the keys whose values stay.
    pub(crate) revealed: Vec<String>,
}

impl Grant {
    pub(crate) fn new(path: impl Into<PathBuf>, access: Access, reason: Reason) -> Self {
        Self { path: path.into(), access, reason, stand_in: StandIn::default() }
    }

    /// The private, writable copy that the command has at this path, if it has one.
    #[doc(hidden)]
    pub fn shadow(&self) -> Option<&Shadow> {
        self.stand_in.shadow.as_deref()
    }

    /// Whether a copy gets the execute bit.
    #[doc(hidden)]
    pub fn is_program(&self) -> bool {
        self.stand_in.is_program
    }

    /// The host's folder that shows through this temporary one, if any does.
    #[doc(hidden)]
    pub fn underlay(&self) -> Option<&Path> {
        self.stand_in.underlay.as_deref().map(Path::new)
    }

    /// The host's path of what shows here.
    #[doc(hidden)]
    pub fn source(&self) -> &Path {
        self.stand_in.source.as_deref().map_or(&self.path, Path::new)
    }

    /// The word for its access in `explain`.
    pub fn access_name(&self) -> &'static str {
        if self.shadow().is_some() || self.underlay().is_some() {
            "copy"
        } else {
            self.access.name()
        }
    }
}

/// What stands at a granted path.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Access {
    /// The host's file or folder, read-only.
    Read,
    /// The host's file or folder, writable.
    Write,
    /// The host's socket.
    Socket,
    /// The host's device.
    Device,
    /// The names in the host's folder, and no contents.
    List,
    /// An empty, read-only folder that only leads to longer paths.
    Empty,
    /// An empty, writable folder that is gone at exit.
    Scratch,
    /// The private home.
    Home,
    /// A `/proc` that shows only the sandbox.
    Processes,
    /// A `/dev/pts` of the sandbox's own.
    Terminals,
    /// Something that cannot be opened.
    Hidden,
    /// A file with these contents, in place of the host's.
    Copy(#[serde(with = "serde_bytes")] Vec<u8>),
    /// A link with this text.
    Link(#[serde(with = "super::path_bytes")] PathBuf),
}

impl Access {
    /// Whether the host's own files show here.
    pub fn is_host(&self) -> bool {
        matches!(self, Self::Read | Self::Write | Self::Socket | Self::Device)
    }

    /// The word for it in `explain`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Socket => "socket",
            Self::Device => "device",
            Self::List => "list",
            Self::Empty => "empty",
            Self::Scratch | Self::Home | Self::Processes | Self::Terminals => "private",
            Self::Hidden => "hidden",
            Self::Copy(_) => "copy",
            Self::Link(_) => "link",
        }
    }
}

/// The rule behind a grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "`describe` says what each one is")]
pub enum Reason {
    System,
    Temporary,
    Home,
    Workspace,
    Flag,
    Profile,
    Program,
    Link,
    Daemon,
    RootOnly,
    Config,
    State,
    Secret,
    Gateway,
    Credential,
    Settings,
    Repository,
    WorkspaceSecret,
    WorkspaceHook,
    Unsearchable,
    WorkspaceCredential,
    Staging,
    BesideWorkspace,
    OtherWorkTree,
    Shared,
    Log,
    Named,
    Cache,
    BrokenVenv,
    Briefing,
    OwnProgram,
    Saved,
}

impl Reason {
    /// A few words for people.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::WorkspaceHook => "git or your editor runs it outside the sandbox",
            _ => self.describe(),
        }
    }

    /// A few words for `explain --json`. Programs compare these, so they never change.
    pub fn describe(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Temporary => "temporary files",
            Self::Home => "the private home",
            Self::Workspace => "the workspace",
            Self::Flag => "a flag",
            Self::Profile => "the profile",
            Self::Saved => "saved by `stockade allow`",
            Self::Program => "a program's installation",
            Self::Link => "on the way to a grant",
            Self::Daemon => "a host daemon's sockets",
            Self::RootOnly => "only root may use it",
            Self::Config => "stockade's configuration",
            Self::Secret => "a secret's file",
            Self::Credential => "a credential beside a toolchain",
            Self::Settings => "your settings, less their credentials",
            Self::Repository => "the workspace's repository",
            Self::WorkspaceSecret => "its secrets are withheld",
            Self::WorkspaceHook => "the host runs it",
            Self::Unsearchable => "it could not be searched for secrets",
            Self::WorkspaceCredential => "it is nothing but a credential",
            Self::Staging => "it keeps git from staging a copy",
            Self::BesideWorkspace => {
                "only the workspace is shown in this folder, and nothing can be made beside it"
            }
            Self::OtherWorkTree => "it keeps git from pruning a work tree that is out of view",
            Self::Shared => "`share` opens it",
            Self::Log => "stockade's log",
            Self::Named => "one of your settings or variables names it",
            Self::Cache => "your package cache; what is written here is gone at exit",
            Self::BrokenVenv => "its interpreter is out of view, and a repair would delete it",
            Self::Briefing => "it tells the agent of the sandbox",
            Self::OwnProgram => "stockade itself, for `why` and `ask`",
            Self::Gateway => "for the gateway",
            Self::State => "other sandboxes' homes",
        }
    }

    /// Whether the user asked for the grant, so that it must be met or refused.
    pub(crate) fn is_explicit(self) -> bool {
        matches!(self, Self::Workspace | Self::Flag | Self::Profile | Self::Saved)
    }
}

impl From<policy::Origin> for Reason {
    fn from(origin: policy::Origin) -> Self {
        match origin {
            policy::Origin::Flag => Self::Flag,
            policy::Origin::Profile => Self::Profile,
        }
    }
}
