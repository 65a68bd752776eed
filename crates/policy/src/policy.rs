//! Merges a profile, those that it extends, and the flags.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use crate::environment::Rules;
use crate::profile::{CredentialFiles, Profile};
use crate::{
    Config, Error, Flags, Home, Layer, Network, Protection, Selection, Source, User,
    WorkspaceAccess, locked,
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
    /// Settings that are carried in, one way.
    pub import: Vec<PathBuf>,
    /// How many entries of the workspace are searched for secrets and hooks.
    pub scan_limit: usize,
    pub ssh_agent: bool,
    pub gpu: bool,
    pub locked: bool,
    pub workspace: Option<PathBuf>,
    pub workspace_access: WorkspaceAccess,
    pub read: Vec<PathRule>,
    pub write: Vec<PathRule>,
    pub hide: Vec<PathRule>,
    pub sockets: Vec<PathRule>,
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
        let mut policy = Self { profile: name.into(), env: Rules::new(config), ..Self::default() };
        policy.scan_limit = DEFAULT_SCAN_LIMIT;
        let mut is_its_command = false;
        for table in config.tables(name)? {
            is_its_command |= table.commands.iter().any(|own| program == own.get_ref().as_str());
            policy.add_table(table)?;
        }
        // `stockade run -p codex -- sh` gets codex's sandbox, but not its flags.
        if !is_its_command {
            policy.args.clear();
        }
        if policy.locked {
            locked::check_settings(&policy, flags)?;
            let lists = [&flags.env, &flags.unset, &flags.secret];
            let changes_env = flags.inherit.is_some() || lists.iter().any(|list| !list.is_empty());
            policy.locked_env = changes_env.then(|| policy.env.clone());
        }
        policy.add_flags(flags.clone())?;
        match policy.require.intersection(&policy.waive).next() {
            Some(both) => Err(Error::RequiredAndWaived(*both)),
            None => Ok(policy),
        }
    }

    /// The network that the command gets: `net`, and the hosts that its base URLs name.
    pub fn network(&self, selection: &Selection) -> Network {
        let mut network = self.net.clone();
        network.allow.extend(selection.base_urls().filter_map(|url| url.host));
        network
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

    fn add_table(&mut self, table: Profile) -> Result<(), Error> {
        self.about = table.about.or(self.about.take());
        self.args.extend(table.args);
        self.import.extend(table.import);
        self.scan_limit = table.scan_limit.unwrap_or(self.scan_limit);
        self.ssh_agent = table.ssh_agent.unwrap_or(self.ssh_agent);
        self.gpu = table.gpu.unwrap_or(self.gpu);
        self.locked |= table.locked;
        self.workspace_access = table.workspace.unwrap_or(self.workspace_access);
        self.add_paths([table.read, table.write, table.hide, table.sockets], Origin::Profile);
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
        self.require.extend(table.require);
        self.waive.extend(table.waive);
        self.env.add_table(table.env, table.secrets)
    }

    fn add_flags(&mut self, flags: Flags) -> Result<(), Error> {
        self.env.add_flags(&flags)?;
        self.net.add_flags(&flags)?;
        self.workspace = flags.workspace;
        self.add_paths([flags.read, flags.write, flags.hide, flags.socket], Origin::Flag);
        if let Some(home) = flags.home {
            self.set_home(home.into());
            self.home_origin = Origin::Flag;
        }
        self.reveal.extend(flags.reveal);
        self.ssh_agent |= flags.ssh_agent;
        self.gpu |= flags.gpu;
        self.mask |= flags.mask;
        self.user = flags.user.or(self.user);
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
