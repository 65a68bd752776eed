//! The files and folders of the workspace that may need a guard, each once however it was reached.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use policy::Format;

use super::record::Record;
use super::repositories::Hooks;
use super::{cover, names};
use crate::error::Error;
use crate::host::{Found, Snapshot, disk, resolve};
use crate::model::View;

pub(super) struct Candidate {
    pub(super) found: Found,
    /// Its format, if it is a file that keeps secrets. Otherwise git or an editor runs it.
    pub(super) secrets: Option<Format>,
    /// Whether it belongs to a git folder, which git never tracks.
    pub(super) is_gits: bool,
}

impl Candidate {
    /// The format in which it is searched for secrets, if it is.
    pub(super) fn format(&self) -> Option<Format> {
        let of_settings = || cover::settings_format(&self.found.real);
        self.secrets.or_else(of_settings).filter(|_| !self.found.meta.is_dir())
    }
}

/// By the top of the work tree that could track them.
pub(super) type ByWorkTree = BTreeMap<Option<PathBuf>, Vec<Candidate>>;

/// `searched` is what the search of the workspace found.
pub(super) fn collect(
    host: &Snapshot<'_>,
    view: &View,
    searched: &BTreeSet<PathBuf>,
    hooks: &Hooks,
    record: &Record,
) -> Result<ByWorkTree, Error> {
    let mut all = BTreeMap::<PathBuf, Candidate>::new();
    // Returns its real path, if it is a folder that is new.
    let mut add = |path: &Path, secrets: Option<Format>| {
        let Some(found) = resolve::find(path)?.filter(|found| {
            let is_too_wide = found.meta.is_dir()
                && (secrets.is_some()
                    || host.workspace.real.starts_with(&found.real)
                    || hooks.git_folders.contains(&found.real));
            !is_too_wide && host.untrusted.root(&found.real).is_some() && view.shows(&found.real)
        }) else {
            return Ok::<_, Error>(None);
        };
        if let Some(known) = all.get_mut(&found.real) {
            known.found.links.extend(found.links);
            return Ok(None);
        }
        let folder = found.meta.is_dir().then(|| found.real.clone());
        let is_gits = found.real.ends_with(".git")
            || found.real.ancestors().any(|step| hooks.git_folders.contains(step));
        all.insert(found.real.clone(), Candidate { found, secrets, is_gits });
        Ok(folder)
    };
    // The first name by which a file is reached decides its format.
    for path in searched.iter().chain(&record.files) {
        names::secrets_format(path).map(|format| add(path, Some(format))).transpose()?;
    }
    for path in hooks.paths.iter().chain(&hooks.absent_work_trees) {
        let Some(folder) = add(path, None)? else { continue };
        // A hook is often a link to a script elsewhere in the project.
        for (name, kind) in disk::list(&folder)?.unwrap_or_default() {
            kind.is_symlink().then(|| add(&folder.join(name), None)).transpose()?;
        }
    }
    for path in &record.files {
        add(path, cover::settings_format(path).is_none().then_some(Format::Dotenv))?;
    }

    let mut groups = ByWorkTree::new();
    for candidate in all.into_values() {
        let top = work_tree_of(&candidate.found.real, searched).filter(|_| !candidate.is_gits);
        groups.entry(top.map(Into::into)).or_default().push(candidate);
    }
    Ok(groups)
}

/// The top of the innermost work tree that holds `path`.
pub(super) fn work_tree_of<'a>(path: &'a Path, searched: &BTreeSet<PathBuf>) -> Option<&'a Path> {
    path.ancestors().skip(1).find(|folder| searched.contains(&folder.join(".git")))
}

/// Whether `file` belongs to a vendored crate, each file of which cargo checks against a checksum.
pub(super) fn is_vendored(file: &Found, searched: &BTreeSet<PathBuf>) -> bool {
    let mut steps = file.real.ancestors();
    let package = steps.find(|step| step.parent().is_some_and(|up| up.ends_with("vendor")));
    !file.real.ends_with(".env")
        && file.links.is_empty()
        && package.is_some_and(|own| searched.contains(&own.join(".cargo-checksum.json")))
}
