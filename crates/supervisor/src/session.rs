//! Gathers what every subcommand starts from: the config files, the policy and the caller.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plan::{Caller, Request};
use policy::{Class, Config, Flags, Policy, Selection, Stored};

use crate::project::Project;
use crate::refusal::Kind;
use crate::secrets_fd;

const SYSTEM_CONFIG: &str = "/etc/stockade/config.toml";

/// How often `--config` may be given.
const MAX_NAMED: usize = 16;

/// A policy, and the verdicts on the caller's variables.
pub struct Session<'a> {
    /// What was asked for.
    pub policy: Policy,
    /// The verdict on each variable.
    pub selection: Selection,
    caller: Caller,
    config_files: Vec<PathBuf>,
    notices: Vec<String>,
    command: &'a [OsString],
    /// The values of `--secrets-fd`.
    offered: Stored,
}

impl<'a> Session<'a> {
    /// Reads the config files. `command` may choose the profile.
    pub fn new(flags: &Flags, command: &'a [OsString]) -> Result<Self> {
        Self::with_offered(
            flags,
            command,
            flags.secrets_fd.map(secrets_fd::read).transpose()?.unwrap_or_default(),
        )
    }

    /// The same caller and command, with other flags.
    pub fn with_flags(&self, flags: &Flags) -> Result<Self> {
        Self::with_offered(flags, self.command, self.offered.clone())
    }

    fn with_offered(flags: &Flags, command: &'a [OsString], offered: Stored) -> Result<Self> {
        let caller = Caller::current();
        let (mut config, config_files) = load_config(flags.configs(), &caller)?;
        // If there is no workspace, the plan says so.
        let project = Project::find(&caller, flags.workspace.as_deref()).ok();
        let notice = project.map(|own| own.add_to(&mut config, &caller)).transpose()?;
        let notices = config.notices().into_iter().chain(notice.flatten()).collect();
        let mut policy = Policy::new(&config, flags, command.first().map(OsString::as_os_str))?;
        policy.class_as_secrets(offered.keys().cloned());
        let selection = Selection::new(&policy, variables(&offered))?;
        tracing::debug!(profile = policy.profile, files = ?config_files, "policy");
        Ok(Self { policy, selection, caller, config_files, notices, command, offered })
    }

    /// All that the caller offers. Of two with one name, the first counts.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        variables(&self.offered)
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
        (request.is_supervised, request.is_named) = (true, self.policy.named);
        (request.config_files, request.notices) = (&self.config_files, &self.notices);
        request
    }
}

fn variables(offered: &Stored) -> impl Iterator<Item = (OsString, OsString)> {
    let offered = offered
        .iter()
        .map(|(name, value)| (name.clone(), OsStr::from_bytes(value.expose()).into()));
    offered.chain(env::vars_os())
}

/// The system's file, then the user's or those that are `named` in its place.
pub fn load_config<'a>(
    named: impl IntoIterator<Item = &'a PathBuf>,
    caller: &Caller,
) -> Result<(Config, Vec<PathBuf>)> {
    let named: Vec<&Path> = named.into_iter().map(PathBuf::as_path).collect();
    ensure!(
        named.len() <= MAX_NAMED,
        Kind::Usage
            .because(format!("--config is given more than {MAX_NAMED} times; merge some files"))
    );
    let (mut config, mut files) = (Config::default(), Vec::new());
    let usual = [Path::new(SYSTEM_CONFIG)]
        .into_iter()
        .chain(caller.config.as_deref().filter(|_| named.is_empty()));
    for (place, path) in usual.chain(named.iter().copied()).enumerate() {
        let Some(bytes) = read_config(path, caller, !named.contains(&path))? else { continue };
        // The user's file, or the first in its place, may add to what the system's has locked.
        if place < 2 {
            config.add(path, bytes)?
        } else {
            config.add_below_locks(path, bytes)?
        }
        files.push(path.into());
    }
    Ok((config, files))
}

/// `None` if it `is_optional`, and absent.
pub(crate) fn read_config(
    path: &Path,
    caller: &Caller,
    is_optional: bool,
) -> Result<Option<Vec<u8>>> {
    match read(path) {
        Err(error) if is_optional && is_absent(path, &error, caller) => Ok(None),
        result => result.map(Some).with_context(|| {
            let fix = match is_optional {
                true => "make it a file that you may read, or remove it",
                false => "name a file that you may read",
            };
            Kind::Config.because(format!("cannot read the config file {} ({fix})", path.display()))
        }),
    }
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
