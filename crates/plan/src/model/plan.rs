//! The plan.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use policy::{Network, Protection};

use super::baseline::Baseline;
use super::cache::{Cache, Presumed};
use super::caller::Account;
use super::home::PrivateHome;
use super::layers::Layers;
use super::limits::HeldLimits;
use super::shadow::ShadowStore;
use super::view::View;

/// Everything that a launch will do. `run` applies it and `explain` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The profile's name.
    pub profile: String,
    /// What the profile says of itself.
    pub about: Option<String>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Where it starts.
    pub cwd: PathBuf,
    /// Who it runs as.
    pub account: Account,
    /// The project's folder.
    pub workspace: PathBuf,
    /// The private home.
    pub home: PrivateHome,
    /// Without namespaces, a folder that the launcher makes for the temporary grants.
    pub temporary: Option<PathBuf>,
    /// The filesystem.
    pub view: View,
    /// The files that git or an editor runs, as they are at launch.
    pub(crate) baseline: Baseline,
    /// Empty folders that the launcher creates, by which later launches know what was withheld.
    pub markers: Vec<PathBuf>,
    /// Those that are out of date.
    #[doc(hidden)]
    pub caches: Vec<Cache>,
    /// What [`Self::confirm`] has to check.
    pub(crate) presumed: Option<Presumed>,
    /// Where the shadows in `view` are kept.
    #[doc(hidden)]
    pub shadows: Option<ShadowStore>,
    /// stockade's own folder, if something can be kept there.
    #[doc(hidden)]
    pub state: Option<PathBuf>,
    /// Whether the command can reach its supervisor.
    #[doc(hidden)]
    pub has_inner_socket: bool,
    /// Folders that the launcher makes and gives a Landlock rule, for grants that come later.
    #[doc(hidden)]
    pub waiting: Vec<PathBuf>,
    /// What later launches must not trust, and have not been told of yet.
    #[doc(hidden)]
    pub newly_writable: Vec<PathBuf>,
    /// Files that are nothing but a credential, and stay readable. Only a survey finds them all.
    pub readable_credentials: Vec<PathBuf>,
    /// The sandbox's own variables. A later one wins.
    pub variables: Vec<(OsString, OsString)>,
    /// The descriptors above 2 that stay open.
    pub keep_fds: BTreeSet<RawFd>,
    /// The network.
    pub net: Network,
    /// The certificates that the broker trusts, as PEM.
    pub trusted_roots: Vec<u8>,
    /// What `--sign` signs with.
    #[doc(hidden)]
    pub signer: Option<Signer>,
    /// The layers in use.
    pub layers: Layers,
    /// Time, memory and the like.
    pub limits: HeldLimits,
    /// How each protection stands.
    pub protections: Vec<(Protection, State)>,
    /// Whether the command takes over this process.
    pub exec: bool,
    /// What the user should be told, a line each.
    pub notices: Vec<String>,
}

/// One key of the user's ssh agent.
#[derive(Clone, Debug)]
pub struct Signer {
    /// The agent's socket.
    pub agent: PathBuf,
    /// The public key, in the agent's own encoding.
    pub key: Vec<u8>,
}

/// How a protection stands in a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// It is held.
    Held,
    /// The policy does not ask for it.
    Shared,
    /// It cannot be held, for this reason.
    Lost(String),
}

impl Plan {
    /// What to write to [`ShadowStore::originals`] before the command starts.
    #[doc(hidden)]
    pub fn originals(&self) -> Option<&[u8]> {
        self.baseline.originals.to_store.as_deref()
    }

    /// The git folder of the workspace, which lies outside a linked work tree.
    #[doc(hidden)]
    pub fn git_folder(&self) -> Option<&Path> {
        self.baseline.places.repository.as_ref().map(|(folder, _)| folder.as_path())
    }

    /// The protections that were wanted and cannot be held.
    pub fn missing(&self) -> Vec<Protection> {
        let lost = self.protections.iter().filter(|(_, state)| matches!(state, State::Lost(_)));
        lost.map(|(protection, _)| *protection).collect()
    }
}
