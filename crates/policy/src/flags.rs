//! The flags that shape a policy. Every subcommand that plans a launch takes them.

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::os::fd::RawFd;
use std::path::PathBuf;

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::{HostRule, Inherit, Layer, Limits, NetMode, Protection, Share, User};

// The headings of `--help`.
const PROFILE: &str = "Profile and project";
const FILES: &str = "Files";
const VARIABLES: &str = "Variables and secrets";
const TOOLS: &str = "Your tools";
const UNDO: &str = "Undo";
const NETWORK: &str = "Network";
const SERVICES: &str = "Services and containers";

/// The policy flags of one command line.
#[derive(Args, Clone, Debug, Default, PartialEq)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Flags {
    /// The named set of settings to use [default: the one for that agent, else `default`]
    #[arg(short, long, value_name = "NAME", help_heading = PROFILE)]
    pub profile: Option<String>,
    // Before `config`, which takes the values away.
    #[command(flatten)]
    pub(crate) later_configs: LaterConfigs,
    /// Config file to read in place of your own; repeat it to add more
    #[arg(long, value_name = "FILE", action = ArgAction::Append, help_heading = PROFILE)]
    pub config: Option<PathBuf>,
    /// The project's folder, which the command may change [default: the git work tree around you, else
    /// the current folder]
    #[arg(long, value_name = "DIR", help_heading = PROFILE)]
    pub workspace: Option<PathBuf>,
    /// Show a file or folder, read-only
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    pub read: Vec<PathBuf>,
    /// Show a file or folder, writable
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    pub write: Vec<PathBuf>,
    /// Hide a path or glob, whatever else would show it
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    pub hide: Vec<PathBuf>,
    /// Show this key's real value in the project's .env and settings files; globs allowed
    #[arg(long, value_name = "KEY", help_heading = FILES)]
    pub reveal: Vec<String>,
    /// Show one Unix socket
    #[arg(long, value_name = "PATH", help_heading = FILES)]
    pub socket: Vec<PathBuf>,
    /// The command gets a home folder of its own: one per workspace, one per profile, a new one each
    /// time, or DIR [default: workspace]
    #[arg(long, value_name = "workspace|profile|temporary|DIR", help_heading = FILES)]
    pub home: Option<PathBuf>,
    /// Which variables pass that hold no secret: none, those that common tools use, or all [default:
    /// known]
    #[arg(long, value_name = "none|known|all", hide_possible_values = true, help_heading = VARIABLES)]
    pub inherit: Option<Inherit>,
    /// Pass a variable, or set one; a glob passes no secret
    #[arg(short, long, value_name = "NAME[=VALUE]", help_heading = VARIABLES)]
    pub env: Vec<OsString>,
    /// The caller's own variables that `--env-fd` repeats. They pass if they are ordinary.
    #[arg(skip)]
    #[doc(hidden)]
    pub repeated_env: Vec<OsString>,
    /// Drop a variable or glob; wins over everything that would pass it
    #[arg(long, value_name = "NAME", help_heading = VARIABLES)]
    pub unset: Vec<OsString>,
    /// Pass a secret: a variable such as GH_TOKEN, or one under [secrets] in your config
    #[arg(long, value_name = "NAME", help_heading = VARIABLES)]
    pub secret: Vec<OsString>,
    /// Read a JSON object of secrets from this descriptor, as if they were exported
    #[arg(long, value_name = "N", help_heading = VARIABLES)]
    pub secrets_fd: Option<RawFd>,
    /// Replace secrets' values in stdout and stderr
    #[arg(long, help_heading = VARIABLES)]
    pub mask: bool,
    /// Show the ssh agent, known hosts and ssh settings; never keys
    #[arg(long, help_heading = TOOLS)]
    pub ssh_agent: bool,
    /// Let git sign with your ssh agent's key, which can then be used for nothing else
    #[arg(long, help_heading = TOOLS)]
    pub sign: bool,
    /// Show the GPU devices
    #[arg(long, help_heading = TOOLS)]
    pub gpu: bool,
    /// Let your package caches show through; nothing written inside reaches them
    #[arg(long, help_heading = TOOLS)]
    pub caches: bool,
    /// Copy in this project's claude or codex transcripts, so that one can be resumed
    #[arg(long, help_heading = TOOLS)]
    pub history: bool,
    /// Let the command paste an image from your clipboard, and never text
    #[arg(long, help_heading = TOOLS)]
    pub clipboard: bool,
    /// Copy what the command can write first, for `stockade diff` and `stockade undo` [default: for
    /// an agent at a terminal]
    #[arg(long, overrides_with = "no_checkpoint", help_heading = UNDO)]
    pub checkpoint: bool,
    /// Take no such copy
    #[arg(long, help_heading = UNDO)]
    pub no_checkpoint: bool,
    /// Share the host's network, have none, or reach only allowed hosts [default: host]
    #[arg(long, value_name = "host|none|allow", hide_possible_values = true, help_heading = NETWORK)]
    pub net: Option<NetMode>,
    /// Reach a name, *.suffix, *, @registries, @github or @public, on ports 80 and 443 unless one is
    /// given; selects --net allow
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    pub allow_host: Vec<HostRule>,
    /// Never reach this host; wins over --allow-host
    #[arg(long, value_name = "HOST[:PORT]", help_heading = NETWORK)]
    pub deny_host: Vec<HostRule>,
    /// Under --net none or allow, reach this port of the host's localhost
    #[arg(long, value_name = "PORT", help_heading = NETWORK, value_parser = port)]
    pub host_port: Vec<NonZeroU16>,
    /// Under --net none or allow, let the host's localhost reach this port inside
    #[arg(long, value_name = "PORT", help_heading = NETWORK, value_parser = port)]
    pub publish: Vec<NonZeroU16>,
    /// Run the command as this user (for a root caller)
    #[arg(long, value_name = "UID[:GID]", help_heading = SERVICES)]
    pub user: Option<User>,
    /// Where `doctor` finds no namespaces, as in Docker: open these of the host's folders
    #[arg(
        long,
        value_name = "tmp,shm,pts,names",
        value_delimiter = ',',
        hide_possible_values = true, help_heading = SERVICES)]
    pub share: Vec<Share>,
    /// Keep a file descriptor open; every other one above 2 is closed
    #[arg(long, value_name = "N", value_parser = value_parser!(RawFd).range(0..), help_heading = SERVICES)]
    pub keep_fd: Vec<RawFd>,
    /// Refuse to start if this host cannot give these protections
    #[arg(long, value_name = "PROTECTION,...", value_delimiter = ',', help_heading = SERVICES)]
    pub require: Vec<Protection>,
    /// Start, and say nothing, even if this host cannot give these protections
    #[arg(long, value_name = "PROTECTION,...", value_delimiter = ',', hide_possible_values = true, help_heading = SERVICES)]
    pub waive: Vec<Protection>,
    /// For testing: act as if the kernel lacked these features
    #[arg(long, value_name = "LAYER", value_delimiter = ',', help_heading = SERVICES)]
    pub without: Vec<Layer>,
    /// For testing: act as if the kernel's Landlock, which limits file access, were at most version N
    #[arg(long, value_name = "N", help_heading = SERVICES)]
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

fn port(text: &str) -> Result<NonZeroU16, &'static str> {
    text.parse()
        .map_err(|_| "expected one port from 1 to 65535, which is the same inside and outside")
}
