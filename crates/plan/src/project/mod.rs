//! Guards the workspace itself: withholds its secrets, and makes what the host runs read-only.

mod hooks;
mod names;
mod scan;
mod watch;

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hooks::{Hooks, Places};
use policy::{Format, Selection};
use scan::Scan;
use sha1_smol::Sha1;
pub(crate) use watch::Baseline;
pub use watch::Changes;

use crate::disk::{self, Found};
use crate::draft::Draft;
use crate::git::{self, index::Tracked};
use crate::{Access, Error, Grant, Reason};

/// A file or folder that may need a guard.
struct Candidate {
    found: Found,
    /// Its format, if it is one that keeps secrets.
    secrets: Option<Format>,
}

impl Draft<'_> {
    pub(crate) fn guard_project(&mut self, repository: Option<PathBuf>) -> Result<Baseline, Error> {
        let limit = self.policy.scan_limit;
        let scan = Scan::new(&self.workspace, limit)?;
        let places = Places {
            repository,
            hooks_paths: self.hooks_paths.clone(),
            home: self.request.caller.home.clone(),
        };
        let hooks = Hooks::find(&scan.found, &places, &self.view)?;
        if self.layers.namespaces {
            if let Some(folder) = &scan.stopped_at {
                self.notices.push(format!("the search for .env files and hooks reached its limit at {}, and some may not be guarded; raise `scan_limit` in the profile", folder.display()));
            }
            scan.closed.iter().chain(&hooks.closed).try_for_each(|path| self.hide_closed(path))?;
            hooks.git_folders.iter().for_each(|folder| self.view.pin(folder));
            for (top, candidates) in self.candidates(&scan, &hooks)? {
                self.guard_untracked(top.as_deref(), candidates)?;
            }
        }
        Baseline::new(scan, limit, places, &hooks, &self.view)
    }

    /// The command could open such a folder with chmod, or know the names in it.
    fn hide_closed(&mut self, path: &Path) -> Result<(), Error> {
        let Some(folder) = disk::find(path)? else { return Ok(()) };
        self.guard(&folder, Access::Hidden, Reason::Unsearchable);
        // A folder that is granted by name cannot be hidden.
        if folder.real == self.workspace || self.view.at(&folder.real).access == Access::Write {
            let why = "it cannot be searched for .env files and hooks; run `chmod u+rx` on it";
            return Err(Error::path("guard", path, why));
        }
        Ok(())
    }

    /// By the work tree that could track them.
    fn candidates(
        &self,
        scan: &Scan,
        hooks: &Hooks,
    ) -> Result<BTreeMap<Option<PathBuf>, Vec<Candidate>>, Error> {
        let secrets =
            scan.found.iter().filter_map(|path| Some((path, Some(names::secrets_format(path)?))));
        let mut pending: Vec<(PathBuf, Option<Format>)> = hooks
            .paths
            .iter()
            .map(|path| (path, None))
            .chain(secrets)
            .map(|(path, format)| (path.clone(), format))
            .collect();
        let listed = pending.len();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for index in 0.. {
            let Some((path, secrets)) = pending.get(index).cloned() else { break };
            let found = disk::find(&path)?.filter(|found| {
                self.untrusted.root(&found.real).is_some() && self.view.shows(&found.real)
            });
            let Some(found) = found.filter(|found| secrets.is_none() || !found.meta.is_dir())
            else {
                continue;
            };
            if found.meta.is_dir()
                && (self.workspace.starts_with(&found.real)
                    || hooks.git_folders.contains(&found.real))
            {
                continue;
            }
            // A hook is often a link to a script elsewhere in the project.
            if found.meta.is_dir() && index < listed {
                let links = disk::list(&found.real)?
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|(_, kind)| kind.is_symlink());
                pending.extend(links.map(|(name, _)| (found.real.join(name), None)));
            }
            // cargo checks every file of a vendored crate against a checksum.
            let package = found
                .real
                .ancestors()
                .find(|step| step.parent().is_some_and(|up| up.ends_with("vendor")));
            if secrets.is_some()
                && !path.ends_with(".env")
                && package.is_some_and(|own| scan.found.contains(&own.join(".cargo-checksum.json")))
            {
                continue;
            }
            let in_git = found.real.ends_with(".git")
                || found.real.ancestors().any(|folder| hooks.git_folders.contains(folder));
            let top = found
                .real
                .ancestors()
                .skip(1)
                .find(|folder| !in_git && scan.found.contains(&folder.join(".git")));
            groups
                .entry(top.map(Path::to_path_buf))
                .or_default()
                .push(Candidate { found, secrets });
        }
        Ok(groups)
    }

    /// A mount over a file that git tracks would break `git switch`.
    fn guard_untracked(
        &mut self,
        top: Option<&Path>,
        mut candidates: Vec<Candidate>,
    ) -> Result<(), Error> {
        let relative = |found: &Found| {
            top.and_then(|top| found.real.strip_prefix(top).ok())
                .unwrap_or(&found.real)
                .to_path_buf()
        };
        let tracked = match top.map(git::folder_of).transpose()?.flatten() {
            Some(folder) => Tracked::read(
                &folder.real,
                &candidates.iter().map(|own| relative(&own.found)).collect::<Vec<_>>(),
            )?,
            None => Tracked::default(),
        };
        // Secrets were listed last, so they are guarded first.
        while let Some(Candidate { found, secrets }) = candidates.pop() {
            let path = relative(&found);
            if !tracked.has(&path)
                || secrets.is_some() && self.was_smuggled(&found, &tracked, &path)?
            {
                self.guard_candidate(&found, secrets)?;
            } else if found.meta.is_dir() {
                for (name, _) in disk::list(&found.real)?
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|(_, kind)| !kind.is_symlink())
                {
                    candidates.extend(
                        disk::find(&found.real.join(name))?
                            .map(|found| Candidate { found, secrets: None }),
                    );
                }
            }
        }
        Ok(())
    }

    fn guard_candidate(&mut self, found: &Found, secrets: Option<Format>) -> Result<(), Error> {
        let path = &found.real;
        if self.view.get(path).is_some() {
            return Ok(());
        }
        let reason =
            if secrets.is_some() { Reason::WorkspaceSecret } else { Reason::WorkspaceHook };
        let access = if found.meta.is_dir() {
            Access::Read
        } else {
            cover(path, secrets, self.request.selection, self.policy.ssh_agent)?
        };
        self.guard(found, access, reason);
        if secrets.is_some() {
            self.markers.extend(self.marker(path));
        }
        Ok(())
    }

    /// `git add -f .env` in one launch must not reveal the file in the next. So a file that was
    /// once withheld stays so, unless git has its very contents anyway.
    fn was_smuggled(&self, found: &Found, tracked: &Tracked, path: &Path) -> Result<bool, Error> {
        let was_withheld =
            self.marker(&found.real).map_or(Ok(true), |marker| disk::exists(&marker))?;
        Ok(was_withheld
            && !disk::read_settings(&found.real)?
                .is_some_and(|contents| tracked.has_contents(path, &contents)))
    }

    fn marker(&self, path: &Path) -> Option<PathBuf> {
        Some(
            self.state
                .as_ref()?
                .join("withheld")
                .join(Sha1::from(path.as_os_str().as_bytes()).digest().to_string()),
        )
    }
}

/// What to put over a file of the workspace.
fn cover(
    path: &Path,
    secrets: Option<Format>,
    selection: &Selection,
    may_sign: bool,
) -> Result<Access, Error> {
    // A script is shown as it is: a copy could not run, and is no place for settings.
    let format = secrets.unwrap_or(Format::of(path));
    if secrets.is_none()
        && !matches!(format, Format::Git | Format::Json | Format::Toml)
        && !path.ends_with(".aider.conf.yml")
    {
        return Ok(Access::Read);
    }
    let Some(text) = disk::read_settings(path)? else { return Ok(Access::Hidden) };
    let shown =
        selection.redact(format, &text).or_else(|| selection.redact(Format::Settings, &text));
    Ok(
        match shown.map(|shown| {
            if format == Format::Git && !may_sign { git::without_signing(shown) } else { shown }
        }) {
            // Even a harmless `.env` is copied, or a secret that is added to it later would show.
            Some(shown) if shown == text && secrets.is_none() => Access::Read,
            Some(shown) => Access::Copy(shown),
            None => Access::Hidden,
        },
    )
}

impl Grant {
    /// What should cover this path now that the host has put a new file there.
    pub fn renewed(&self, selection: &Selection) -> Access {
        let secrets = match self.reason {
            Reason::WorkspaceSecret => {
                Some(names::secrets_format(&self.path).unwrap_or(Format::Dotenv))
            }
            Reason::WorkspaceHook if !self.path.is_dir() => None,
            _ => return self.access.clone(),
        };
        cover(&self.path, secrets, selection, false).unwrap_or(Access::Hidden)
    }
}
