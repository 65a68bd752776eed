//! Gathers what every subcommand starts from: the config files, the policy and the caller.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use plan::{Caller, Request};
use policy::{Class, Config, Flags, Policy, Selection};

const SYSTEM_CONFIG: &str = "/etc/stockade/config.toml";

/// A policy, and the verdicts on the caller's variables.
pub struct Session<'a> {
    /// What was asked for.
    pub policy: Policy,
    /// The verdict on each variable.
    pub selection: Selection,
    caller: Caller,
    config_files: Vec<PathBuf>,
    command: &'a [OsString],
}

impl<'a> Session<'a> {
    /// Reads the config files. `command` may choose the profile.
    pub fn new(flags: &Flags, command: &'a [OsString]) -> Result<Self> {
        let caller = Caller::current();
        let (config, config_files) = load_config(flags.config.as_deref(), &caller)?;
        let policy = Policy::new(&config, flags, command.first().map(OsString::as_os_str))?;
        let selection = Selection::new(&policy, env::vars_os())?;
        tracing::debug!(profile = policy.profile, files = ?config_files, "policy");
        Ok(Self { policy, selection, caller, config_files, command })
    }

    /// The caller's own values of those `names` that are set and hold no credential.
    pub fn callers(&self, names: &[&str]) -> Vec<(OsString, OsString)> {
        let harmless = |name: &&&str| {
            matches!(self.selection.verdict(name.as_ref()).class, Class::Ordinary | Class::Handle)
        };
        names
            .iter()
            .filter(harmless)
            .filter_map(|name| Some((name.into(), env::var_os(name)?)))
            .collect()
    }

    /// What to plan.
    pub fn request(&self) -> Request<'_> {
        let mut request = Request::new(&self.policy, &self.selection, &self.caller);
        request.command = self.command;
        request.config_files = &self.config_files;
        request
    }
}

/// The system's file, then the user's or the one that is `named` in its place.
pub fn load_config(named: Option<&Path>, caller: &Caller) -> Result<(Config, Vec<PathBuf>)> {
    let (mut config, mut files) = (Config::default(), Vec::new());
    for path in
        [Some(Path::new(SYSTEM_CONFIG)), named.or(caller.config.as_deref())].into_iter().flatten()
    {
        let bytes = match read(path) {
            Err(error) if named != Some(path) && is_absent(path, &error, caller) => continue,
            result => result.with_context(|| {
                format!(
                    "cannot read the config file {} (create it, or name another with --config)",
                    path.display()
                )
            })?,
        };
        config.add(path, bytes)?;
        files.push(path.into());
    }
    Ok((config, files))
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(Config::MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A broken link or an unreadable file is not absent: its rules would be off in silence. A home
/// that is somebody else's holds no config of ours.
fn is_absent(path: &Path, error: &io::Error, caller: &Caller) -> bool {
    match error.kind() {
        io::ErrorKind::NotFound => {
            !path.ancestors().take(2).any(|step| step.is_symlink() && !step.exists())
        }
        io::ErrorKind::NotADirectory => true,
        io::ErrorKind::PermissionDenied => {
            let closed = |home: &Path| path.starts_with(home) && home.join(".").metadata().is_err();
            caller.home.as_deref().is_some_and(closed)
        }
        _ => false,
    }
}
