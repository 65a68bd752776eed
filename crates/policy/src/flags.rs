//! The flags that shape a policy. Every subcommand that plans a launch takes them.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::os::fd::RawFd;
use std::path::PathBuf;

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::{HostRule, Inherit, Layer, Limits, NetMode, Protection, Share, User};

/// The policy flags of one command line.
#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(about = None, long_about = None, next_help_heading = "Policy")]
#[non_exhaustive]
pub struct Flags {
    /// Profile to use [default: the one that lists the command, else `default`]
    #[arg(short, long, value_name = "NAME")]
    pub profile: Option<String>,
    // Before `config`, which takes the values away.
    #[command(flatten)]
    pub(crate) later_configs: LaterConfigs,
    /// Config file to read in place of your own; repeat it to add more
    #[arg(long, value_name = "FILE", action = ArgAction::Append)]
    pub config: Option<PathBuf>,
    /// The project [default: the enclosing git work tree, else the current directory]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Show a file or folder, read-only
    #[arg(long, value_name = "PATH")]
    pub read: Vec<PathBuf>,
    /// Show a file or folder, writable
    #[arg(long, value_name = "PATH")]
    pub write: Vec<PathBuf>,
    /// Hide a path or glob; wins over every grant
    #[arg(long, value_name = "PATH")]
    pub hide: Vec<PathBuf>,
    /// Show this key's real value in the workspace's .env and settings files; globs allowed
    #[arg(long, value_name = "KEY")]
    pub reveal: Vec<String>,
    /// Show one Unix socket
    #[arg(long, value_name = "PATH")]
    pub socket: Vec<PathBuf>,
    /// Without namespaces, open these folders of the host; for a container that holds nothing else
    #[arg(
        long,
        value_name = "tmp,shm,pts,names",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    pub share: Vec<Share>,
    /// Show the ssh agent, known hosts and ssh settings; never keys
    #[arg(long)]
    pub ssh_agent: bool,
    /// Let git sign with your ssh agent's key, which can then be used for nothing else
    #[arg(long)]
    pub sign: bool,
    /// Show the GPU devices
    #[arg(long)]
    pub gpu: bool,
    /// Let your package caches show through; nothing written inside reaches them
    #[arg(long)]
    pub caches: bool,
    /// Copy in this project's claude or codex transcripts, so that one can be resumed
    #[arg(long)]
    pub history: bool,
    /// Let the command paste an image from your clipboard, and never text
    #[arg(long)]
    pub clipboard: bool,
    /// Copy what the command can write first, for `stockade diff` and `stockade undo` [default: for
    /// an agent at a terminal]
    #[arg(long, overrides_with = "no_checkpoint")]
    pub checkpoint: bool,
    /// Take no such copy
    #[arg(long)]
    pub no_checkpoint: bool,
    /// Which launches share the private home
    #[arg(long, value_name = "workspace|profile|temporary|DIR")]
    pub home: Option<PathBuf>,
    /// Run the command as this user (for a root caller)
    #[arg(long, value_name = "UID[:GID]")]
    pub user: Option<User>,
    /// Which ordinary variables pass [default: known]
    #[arg(long, value_name = "none|known|all", hide_possible_values = true)]
    pub inherit: Option<Inherit>,
    /// Pass a variable (or a glob of ordinary ones), or set one
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub env: Vec<OsString>,
    /// The caller's own variables that `--env-fd` repeats. They pass if they are ordinary.
    #[arg(skip)]
    #[doc(hidden)]
    pub repeated_env: Vec<OsString>,
    /// Drop a variable or glob; wins over everything that would pass it
    #[arg(long, value_name = "NAME")]
    pub unset: Vec<OsString>,
    /// Deliver a secret
    #[arg(long, value_name = "NAME")]
    pub secret: Vec<OsString>,
    /// Read a JSON object of secrets from this descriptor, as if they were exported
    #[arg(long, value_name = "N")]
    pub secrets_fd: Option<RawFd>,
    /// Replace secrets' values in stdout and stderr
    #[arg(long)]
    pub mask: bool,
    /// Share the host's network, have none, or reach only allowed hosts [default: host]
    #[arg(long, value_name = "host|none|allow", hide_possible_values = true)]
    pub net: Option<NetMode>,
    /// Reach a name, *.suffix, *, @registries, @github or @public, on ports 80 and 443 unless one is
    /// given; selects --net allow
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<HostRule>,
    /// Never reach this host; wins over --allow-host
    #[arg(long, value_name = "HOST[:PORT]")]
    pub deny_host: Vec<HostRule>,
    /// Reach this port of the host's loopback
    #[arg(long, value_name = "PORT")]
    pub host_port: Vec<NonZeroU16>,
    /// Let the host's loopback reach this port inside
    #[arg(long, value_name = "PORT")]
    pub publish: Vec<NonZeroU16>,
    /// Keep a descriptor open; every other one above 2 is closed
    #[arg(long, value_name = "N", value_parser = value_parser!(RawFd).range(0..))]
    pub keep_fd: Vec<RawFd>,
    /// Refuse to start without these protections
    #[arg(long, value_name = "PROTECTION,...", value_delimiter = ',')]
    pub require: Vec<Protection>,
    /// Accept the loss of these protections, in silence
    #[arg(long, value_name = "PROTECTION,...", value_delimiter = ',', hide_possible_values = true)]
    pub waive: Vec<Protection>,
    /// Act as if the host lacked a layer; waives nothing
    #[arg(long, value_name = "LAYER", value_delimiter = ',')]
    pub without: Vec<Layer>,
    /// Act as if the host's Landlock ABI were at most N
    #[arg(long, value_name = "N")]
    pub landlock_abi: Option<u8>,
    /// Time, memory and the like.
    #[command(flatten)]
    pub limits: Limits,
}

impl Flags {
    /// Every file that `--config` names, in order.
    pub fn configs(&self) -> impl Iterator<Item = &PathBuf> {
        self.config.iter().chain(&self.later_configs.0)
    }
}

/// The values of `--config` after the first. The public field has room for only one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LaterConfigs(Vec<PathBuf>);

impl FromArgMatches for LaterConfigs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.get_many("config").into_iter().flatten().skip(1).cloned().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl Args for LaterConfigs {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
