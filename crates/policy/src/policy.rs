//! Merges a profile, those that it extends, and the flags.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use crate::environment::Rules;
use crate::profile::{CredentialFiles, Profile};
use crate::{
    Briefing, CheckpointLimits, Config, Error, Flags, Home, Layer, Limits, Network, Protection,
    Selection, Share, Source, Toolchain, User, WorkspaceAccess, locked, toolchain,
};

const DEFAULT_SCAN_LIMIT: usize = 2_000_000;

/// Where a setting was stated. A relative path starts at the current directory in a flag, and
/// at the workspace in a profile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// In a profile.
    #[default]
    Profile,
    /// On the command line.
    Flag,
}

/// A path as the user wrote it.
#[derive(Clone, Debug)]
pub struct PathRule {
    /// It may be relative, or start with `~`.
    pub path: PathBuf,
    /// Where it was written.
    pub origin: Origin,
}

/// Everything that was asked for, before the host is looked at. The fields are those of
/// [`Flags`], with the profile's settings merged in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented on `Flags`")]
pub struct Policy {
    pub profile: String,
    /// A line about the profile, for people.
    pub about: Option<String>,
    /// What the profile puts between the program and its arguments.
    pub args: Vec<String>,
    /// The programs that the profile is for.
    pub commands: Vec<String>,
    /// Its `args`, whatever the program.
    all_args: Vec<String>,
    /// Whether a launch gets a name without being asked to.
    pub named: bool,
    /// Settings that are carried in, one way.
    pub import: Vec<PathBuf>,
    /// JSON files of the home, and the keys that are carried from each into the private home's.
    #[doc(hidden)]
    pub import_keys: BTreeMap<PathBuf, Vec<String>>,
    /// Variables that move one of the agent's folders, and its usual path from the home.
    #[doc(hidden)]
    pub import_from: BTreeMap<String, PathBuf>,
    /// The agent's settings files in a workspace.
    #[doc(hidden)]
    pub project_settings: Vec<PathBuf>,
    /// The agent's own flags that name a further folder to work in.
    #[doc(hidden)]
    pub folder_flags: Vec<String>,
    toolchains: BTreeMap<String, Toolchain>,
    pub caches: bool,
    pub history: bool,
    /// Whether an `https` URL that the command opens reaches the user's browser.
    pub browser: bool,
    pub clipboard: bool,
    /// Whether there must be a checkpoint, or must be none. If neither, an agent at a terminal gets one.
    pub checkpoint: Option<bool>,
    #[doc(hidden)]
    pub checkpoint_limits: CheckpointLimits,
    /// Whether a request is announced on the desktop and in tmux.
    pub notify: bool,
    #[doc(hidden)]
    pub briefing: Briefing,
    /// The paths in `read`, `write` and `sockets` that need not exist.
    #[doc(hidden)]
    pub optional: BTreeSet<PathBuf>,
    /// Those in `read` whose secrets are withheld, as a writable grant's are.
    #[doc(hidden)]
    pub guarded_reads: BTreeSet<PathBuf>,
    /// Those in `write` that were saved, and so win over a profile's `read`.
    #[doc(hidden)]
    pub saved_writes: BTreeSet<PathBuf>,
    /// How many entries of the workspace are searched for secrets and hooks.
    pub scan_limit: usize,
    pub ssh_agent: bool,
    pub sign: bool,
    pub gpu: bool,
    pub locked: bool,
    /// Globs of what `--workspace` and `--home` may name under `locked`.
    pub workspaces: Vec<PathBuf>,
    pub workspace: Option<PathBuf>,
    pub workspace_access: WorkspaceAccess,
    pub read: Vec<PathRule>,
    pub write: Vec<PathRule>,
    pub hide: Vec<PathRule>,
    pub sockets: Vec<PathRule>,
    pub share: BTreeSet<Share>,
    pub reveal: Vec<String>,
    /// Whether files that are nothing but a credential are hidden.
    pub hide_credential_files: bool,
    /// Additions to the table of files that other programs run.
    pub run_outside: Vec<String>,
    /// The files that this profile's private homes share, by their paths from the home. Of one
    /// that has keys here, only those are shared.
    pub login: BTreeMap<PathBuf, Vec<String>>,
    pub home: Home,
    pub home_origin: Origin,
    pub user: Option<User>,
    pub mask: bool,
    pub net: Network,
    pub limits: Limits,
    pub keep_fds: BTreeSet<RawFd>,
    pub require: BTreeSet<Protection>,
    pub waive: BTreeSet<Protection>,
    pub without: Vec<Layer>,
    pub landlock_abi: Option<u8>,
    pub(crate) env: Rules,
    /// Those of a locked profile alone, if flags have changed them.
    pub(crate) locked_env: Option<Rules>,
}

impl Policy {
    /// The policy for `program`, the command's first word.
    pub fn new(config: &Config, flags: &Flags, program: Option<&OsStr>) -> Result<Self, Error> {
        let program = program.and_then(|path| Path::new(path).file_name()).unwrap_or_default();
        let name = match &flags.profile {
            Some(name) => name,
            None => config.profile_for(program)?,
        };
        let mut policy = Self::of_profile(config, name)?;
        let secrets =
            locked::check_later_files(config, name, flags.profile.is_none().then_some(program))?;
        policy.env.secret_variables.extend(secrets);
        config.additions().iter().try_for_each(|addition| addition.add_to(&mut policy))?;
        policy.args = policy.args_for(program).into();
        if policy.locked {
            locked::check_settings(&policy, flags)?;
            let lists = [&flags.env, &flags.repeated_env, &flags.unset, &flags.secret];
            let changes_env = flags.inherit.is_some() || lists.iter().any(|list| !list.is_empty());
            policy.locked_env = changes_env.then(|| policy.env.clone());
        }
        policy.add_flags(flags.clone())?;
        match policy.require.intersection(&policy.waive).next() {
            Some(both) => Err(Error::RequiredAndWaived(*both)),
            None => Ok(policy),
        }
    }

    pub(crate) fn of_profile(config: &Config, name: &str) -> Result<Self, Error> {
        let mut policy = Self { profile: name.into(), env: Rules::new(config), ..Self::default() };
        (policy.scan_limit, policy.notify) = (DEFAULT_SCAN_LIMIT, true);
        policy.checkpoint_limits = config.checkpoint_limits();
        config.tables(name)?.into_iter().try_for_each(|table| policy.add_table(table))?;
        Ok(policy)
    }

    /// What the profile puts between `program` and its arguments. `stockade run -p codex -- sh`
    /// gets codex's sandbox, but not its flags.
    pub fn args_for(&self, program: &OsStr) -> &[String] {
        if self.is_for(program) { &self.all_args } else { &[] }
    }

    /// Whether `commands` lists this program.
    #[doc(hidden)]
    pub fn is_for(&self, program: &OsStr) -> bool {
        let name = Path::new(program).file_name().unwrap_or_default();
        self.commands.iter().any(|own| name == own.as_str())
    }

    /// Takes these variables for secrets, whatever their names and values look like.
    pub fn class_as_secrets(&mut self, names: impl Iterator<Item = OsString> + Clone) {
        for rules in [&mut self.env].into_iter().chain(&mut self.locked_env) {
            rules.secret_variables.extend(names.clone());
        }
    }

    /// The network that the command gets: `net`, and the hosts that its base URLs name.
    pub fn network(&self, selection: &Selection) -> Network {
        let mut network = self.net.clone();
        network.allow.extend(selection.base_urls().filter_map(|url| url.host));
        network
    }

    /// The built-in toolchains, and the profile's.
    #[doc(hidden)]
    pub fn toolchains(&self) -> impl Iterator<Item = &Toolchain> {
        toolchain::BUILT_IN.iter().chain(self.toolchains.values())
    }

    /// The file of every declared secret, selected or not.
    pub fn secret_files(&self) -> impl Iterator<Item = &Path> {
        self.env.declared.values().filter_map(|declared| match &declared.source {
            Source::File(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// The refusal of `flag` under a locked profile.
    pub fn refuse_locked(&self, flag: &str) -> Error {
        Error::Locked { flag: flag.into(), profile: self.profile.clone() }
    }

    pub(crate) fn add_table(&mut self, table: Profile) -> Result<(), Error> {
        self.about = table.about.or(self.about.take());
        self.commands.extend(table.commands.into_iter().map(|name| name.into_inner()));
        self.all_args.extend(table.args);
        self.named = table.named.unwrap_or(self.named);
        self.import.extend(table.import);
        for (file, keys) in table.import_keys {
            self.import_keys.entry(file.0).or_default().extend(keys);
        }
        self.import_from.extend(table.import_from.into_iter().map(|(name, usual)| (name, usual.0)));
        self.project_settings.extend(table.project_settings);
        self.folder_flags.extend(table.folder_flags);
        self.toolchains.extend(table.toolchains);
        self.caches = table.caches.unwrap_or(self.caches);
        self.history = table.history.unwrap_or(self.history);
        self.browser = table.browser.unwrap_or(self.browser);
        self.clipboard = table.clipboard.unwrap_or(self.clipboard);
        self.checkpoint = table.checkpoint.or(self.checkpoint);
        self.notify = table.notify.unwrap_or(self.notify);
        table.briefing.into_iter().for_each(|briefing| self.briefing = briefing);
        self.scan_limit = table.scan_limit.unwrap_or(self.scan_limit);
        self.ssh_agent = table.ssh_agent.unwrap_or(self.ssh_agent);
        self.sign = table.sign.unwrap_or(self.sign);
        self.gpu = table.gpu.unwrap_or(self.gpu);
        self.locked |= table.locked;
        self.workspaces.extend(table.workspaces);
        self.workspace_access = table.workspace.unwrap_or(self.workspace_access);
        self.add_paths([table.read, table.write, table.hide, table.sockets], Origin::Profile);
        self.share.extend(table.share);
        self.reveal.extend(table.reveal);
        if let Some(choice) = table.credential_files {
            self.hide_credential_files = choice == CredentialFiles::Hide;
        }
        self.run_outside.extend(table.run_outside.into_iter().map(|path| path.0));
        table.home.into_iter().for_each(|home| self.set_home(home));
        self.login.extend(table.login.into_iter().map(|(file, keys)| (file.0, keys)));
        self.mask = table.mask.unwrap_or(self.mask);
        self.user = table.user.or(self.user);
        self.net.add_table(&table.net);
        self.env.broker = table.net.broker.unwrap_or(self.env.broker);
        self.env.providers.extend(table.net.keys.into_iter().map(|(name, own)| (name.into(), own)));
        self.limits = table.limits.or(self.limits);
        self.require.extend(table.require);
        self.waive.extend(table.waive);
        self.env.add_table(table.env, table.secrets)
    }

    fn add_flags(&mut self, flags: Flags) -> Result<(), Error> {
        self.env.add_flags(&flags)?;
        self.net.add_flags(&flags)?;
        self.workspace = flags.workspace;
        self.add_paths([flags.read, flags.write, flags.hide, flags.socket], Origin::Flag);
        // To repeat the profile's own is not to name one of `workspaces`.
        let is_new = |home: &Home| self.workspaces.is_empty() || *home != self.home;
        if let Some(home) = flags.home.map(Home::from).filter(is_new) {
            self.set_home(home);
            self.home_origin = Origin::Flag;
        }
        self.share.extend(flags.share);
        self.reveal.extend(flags.reveal);
        self.ssh_agent |= flags.ssh_agent;
        self.sign |= flags.sign;
        self.gpu |= flags.gpu;
        self.caches |= flags.caches;
        self.history |= flags.history;
        self.clipboard |= flags.clipboard;
        if flags.checkpoint || flags.no_checkpoint {
            self.checkpoint = Some(flags.checkpoint);
        }
        self.mask |= flags.mask;
        self.user = flags.user.or(self.user);
        self.limits = flags.limits.or(self.limits);
        self.keep_fds.extend(flags.keep_fd);
        self.require.extend(flags.require);
        self.waive.extend(flags.waive);
        self.without = flags.without;
        self.landlock_abi = flags.landlock_abi;
        Ok(())
    }

    /// Whoever chooses a home says in full who shares it.
    fn set_home(&mut self, home: Home) {
        self.home = home;
        self.login.clear();
    }

    fn add_paths(&mut self, paths: [Vec<PathBuf>; 4], origin: Origin) {
        let lists = [&mut self.read, &mut self.write, &mut self.hide, &mut self.sockets];
        for (list, paths) in lists.into_iter().zip(paths) {
            list.extend(paths.into_iter().map(|path| PathRule { path, origin }));
        }
    }
}
