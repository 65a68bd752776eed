//! The files and folders that may need a guard, each once however it was reached.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use policy::Format;

use super::record::Record;
use super::repositories::{Hooks, Role};
use super::{cover, credentials};
use crate::error::Error;
use crate::host::{Found, Snapshot, disk, resolve};
use crate::model::{Search, View, names};

pub(super) struct Candidate {
    pub(super) found: Found,
    pub(super) kind: Kind,
}

/// The command can add a name for a file by a link, so where there are two, the greater counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    /// A program on the host runs it.
    Run,
    /// It is covered only if it holds a token, as a copy of a config may.
    Backup,
    /// Settings with tokens among them, such as `.npmrc`.
    Mixed,
    /// A file that a git config includes.
    Included,
    /// A repository's own config.
    Config,
    Reflog,
    /// git follows it, and nothing needs to write it.
    Fixed,
    Dotenv,
    Credential,
}

impl Candidate {
    /// The format in which it is searched for secrets, if it is.
    pub(super) fn format(&self) -> Option<Format> {
        let path = &self.found.real;
        let by_name = || names::secrets_format(path).or_else(|| cover::settings_format(path));
        match self.kind {
            _ if self.found.meta.is_dir() => None,
            Kind::Backup => by_name().or_else(|| cover::format_of_original(path)).or(Some(
                if path.file_name()?.as_bytes().starts_with(b"config") {
                    Format::Git
                } else {
                    Format::Prose
                },
            )),
            Kind::Run => by_name(),
            Kind::Mixed => by_name().or(Some(Format::Settings)),
            Kind::Included => by_name().or(Some(Format::Git)),
            Kind::Config => Some(Format::Git),
            Kind::Reflog => Some(Format::Prose),
            Kind::Dotenv => Some(Format::Dotenv),
            Kind::Fixed | Kind::Credential => None,
        }
    }

    /// Whether it is guarded for what it holds, more than for what it would run.
    pub(super) fn is_secret(&self) -> bool {
        !matches!(self.kind, Kind::Run | Kind::Included | Kind::Config | Kind::Fixed)
    }
}

/// By their real paths.
pub(super) type Candidates = BTreeMap<PathBuf, Candidate>;

/// `credentials` are the files to hide.
pub(super) fn collect(
    host: &Snapshot<'_>,
    view: &View,
    search: &Search,
    hooks: &Hooks,
    record: &Record,
    credentials: &[PathBuf],
) -> Result<Candidates, Error> {
    let mut all = Candidates::new();
    // With `is_last_resort`, it does not change what is known of a file already.
    let mut add = |path: &Path, kind: Kind, is_last_resort: bool| {
        let found = resolve::find(path)?.filter(|found| {
            let is_too_wide = found.meta.is_dir()
                && match kind {
                    Kind::Run => {
                        hooks.git_folders.contains(&found.real)
                            || host.workspace.real.starts_with(&found.real)
                    }
                    _ => true,
                };
            !is_too_wide && host.untrusted.is_in_this_launch(&found.real) && view.shows(&found.real)
        });
        match found.map(|found| (all.get_mut(&found.real), found)) {
            Some((Some(known), found)) => {
                known.found.links.extend(found.links);
                known.kind = match (known.kind, kind) {
                    (first, _) if is_last_resort => first,
                    (Kind::Run, Kind::Backup) | (Kind::Backup, Kind::Run) => Kind::Mixed,
                    (first, _) => first.max(kind),
                };
            }
            Some((None, found)) => _ = all.insert(found.real.clone(), Candidate { found, kind }),
            None => {}
        }
        Ok::<_, Error>(())
    };
    for path in search.found.iter().chain(&record.files) {
        match names::secrets_format(path) {
            Some(Format::Dotenv) => add(path, Kind::Dotenv, false)?,
            Some(_) => add(path, Kind::Mixed, false)?,
            None => {}
        }
    }
    for (path, role) in &hooks.paths {
        let kind = match role {
            Role::Config(_) if is_repositorys_own(path, hooks) => Kind::Config,
            Role::Config(_) => Kind::Included,
            Role::Pointer { can_go: false } => Kind::Fixed,
            Role::Hooks | Role::Script | Role::Setting => Kind::Run,
            Role::Backup => Kind::Backup,
            _ => continue,
        };
        add(path, kind, false)?;
        // A hook is often a link to a script elsewhere in the project.
        let entries = (*role == Role::Setting).then(|| disk::list(path)).transpose()?.flatten();
        for (name, _) in entries.into_iter().flatten().filter(|(_, kind)| kind.is_symlink()) {
            add(&path.join(name), Kind::Run, false)?;
        }
    }
    hooks.token_files.iter().try_for_each(|file| add(file, Kind::Backup, false))?;
    credentials::reflogs(&hooks.logs)?.iter().try_for_each(|log| add(log, Kind::Reflog, false))?;
    credentials.iter().try_for_each(|file| add(file, Kind::Credential, false))?;
    // What was withheld stays so, even if nothing leads to it any more.
    for path in &record.files {
        let kind = match credentials::judge(path)? {
            Some(_) if host.policy.hide_credential_files => Kind::Credential,
            Some(_) => continue,
            None if is_gits(path) && path.iter().any(|name| name == "logs") => Kind::Reflog,
            None if is_gits(path) => Kind::Included,
            None if cover::settings_format(path).is_some() => Kind::Run,
            None => Kind::Dotenv,
        };
        add(path, kind, true)?;
    }
    Ok(all)
}

/// Whether it is a git folder's `config` or `config.worktree`.
pub(super) fn is_repositorys_own(config: &Path, hooks: &Hooks) -> bool {
    config.parent().is_some_and(|folder| hooks.git_folders.contains(folder))
        && (config.ends_with("config") || config.ends_with("config.worktree"))
}

/// git tracks nothing with `.git` in its path.
pub(super) fn is_gits(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

/// The top of the innermost work tree that could track `path`.
pub(super) fn work_tree_of<'a>(
    path: &'a Path,
    tops: &BTreeMap<PathBuf, PathBuf>,
) -> Option<&'a Path> {
    path.ancestors()
        .skip(1)
        .find(|folder| tops.contains_key(*folder))
        .filter(|top| !is_gits(path.strip_prefix(top).unwrap_or(path)))
}

/// Whether `file` belongs to a vendored crate, each file of which cargo checks against a checksum.
pub(super) fn is_vendored(file: &Found, searched: &BTreeSet<PathBuf>) -> bool {
    let mut steps = file.real.ancestors();
    let package = steps.find(|step| step.parent().is_some_and(|up| up.ends_with("vendor")));
    !file.real.ends_with(".env")
        && file.links.is_empty()
        && package.is_some_and(|own| searched.contains(&own.join(".cargo-checksum.json")))
}
