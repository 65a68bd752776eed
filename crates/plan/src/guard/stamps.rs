//! The state of all that is run outside, and of all that lies below it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::repositories::{Hooks, MAX_STEPS, Role};
use super::shadows::is_sample;
use crate::host::{Found, disk, resolve};
use crate::model::names::is_skipped;
use crate::model::{Access, Gap, Reason, Stamp, View};

#[derive(Default)]
pub(super) struct Stamps {
    /// What the command can write, or reach another file by, under the path that names it.
    pub(super) writable: BTreeMap<PathBuf, Found>,
    /// What it cannot, by the real path.
    pub(super) guarded: BTreeMap<PathBuf, Stamp>,
    pub(super) gaps: Vec<Gap>,
    /// The folders that were entered, by their real paths: links may lead in a circle.
    entered: BTreeSet<PathBuf>,
}

impl Stamps {
    pub(super) fn of(hooks: &Hooks, view: &View) -> Self {
        let (mut stamps, mut steps) = (Self::default(), 0);
        // Level by level, so that one huge folder cannot keep the check from the other hooks.
        let is_run_whole = |role: &Role| matches!(role, Role::Hooks | Role::Setting);
        let run = hooks.paths.iter().filter(|(_, role)| **role != Role::Backup);
        let mut pending: VecDeque<_> =
            run.map(|(path, role)| (path.clone(), is_run_whole(role))).collect();
        while let Some((path, may_enter)) = pending.pop_front() {
            match stamps.add(&path, may_enter, view) {
                Ok(within) if steps + within.len() > MAX_STEPS => {
                    stamps.gaps.push(Gap::TooManyGitFiles(path))
                }
                Ok(within) => {
                    steps += within.len();
                    pending.extend(within);
                }
                Err(gap) => stamps.gaps.push(gap),
            }
        }
        stamps
    }

    /// Returns the entries of a folder, each with whether it may be entered in turn.
    fn add(
        &mut self,
        path: &Path,
        may_enter: bool,
        view: &View,
    ) -> Result<Vec<(PathBuf, bool)>, Gap> {
        let Some(found) = resolve::find(path)? else { return Ok(Vec::new()) };
        let (real, meta) = (&found.real, &found.meta);
        let is_writable = |path: &Path| view.covering(path).access == Access::Write;
        let is_guard = |reason| matches!(reason, Reason::WorkspaceHook | Reason::WorkspaceSecret);
        if view.get(real).is_some_and(|grant| is_guard(grant.reason))
            && is_writable(real.parent().unwrap_or(real))
        {
            self.guarded.insert(real.clone(), identity(meta));
        }
        let mut within = Vec::new();
        let enters = meta.is_dir() && may_enter && view.shows(real);
        if enters && self.entered.insert(real.clone()) {
            let entries = match disk::list(real)?.filter(|_| !found.is_closed()) {
                None if is_writable(real) => return Err(Gap::Closed(path.into())),
                entries => entries.unwrap_or_default().into_iter(),
            };
            // A hook in a guarded folder may be a link to a file that is not.
            let matters = entries.filter(|(name, kind)| {
                (kind.is_symlink() || is_writable(real)) && !is_sample(name)
            });
            within.extend(matters.map(|(name, _)| (path.join(&name), !is_skipped(&name))));
        }
        if is_writable(real) && !enters || found.links.iter().any(|(at, _)| is_writable(at)) {
            self.writable.insert(path.into(), found);
        }
        Ok(within)
    }
}

/// A folder's own times change with any entry, and each of those has its stamp.
pub(super) fn stamp(found: &Found) -> Stamp {
    if found.meta.is_dir() { identity(&found.meta) } else { Stamp::of(&found.meta) }
}

/// An inode's number can be used again, but not with the same time of birth.
fn identity(meta: &Metadata) -> Stamp {
    let birth = meta.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let nanoseconds = birth.unwrap_or_default().as_nanos().cast_signed();
    Stamp { inode: meta.ino(), nanoseconds, size: 0 }
}
