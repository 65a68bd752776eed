//! What a stage returns, and its own grants laid over the view while it works.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::host::{Found, Snapshot, disk, resolve};
use crate::model::{Access, Effect, Grant, Reason, Restriction, View};

/// What a stage adds to the plan.
#[derive(Debug, Default)]
pub(crate) struct Shown {
    pub(crate) grants: Vec<Grant>,
    /// The credentials that those grants would otherwise bring with them.
    pub(crate) restrictions: Vec<Restriction>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    /// Settings of git's that win over every file, each as `KEY=VALUE`.
    pub(crate) git_overrides: Vec<String>,
    /// The files of certificates that the caller's settings name.
    pub(crate) authorities: Vec<PathBuf>,
    pub(crate) notices: Vec<String>,
    /// Empty folders to create, by which later launches know what has been said.
    pub(crate) markers: Vec<PathBuf>,
}

impl Shown {
    /// Puts a stage's grants in `view`, and keeps the rest of what it returned.
    pub(crate) fn absorb(&mut self, stage: Self, view: &mut View) {
        stage.grants.into_iter().for_each(|grant| view.insert(grant));
        self.restrictions.extend(stage.restrictions);
        self.variables.extend(stage.variables);
        self.git_overrides.extend(stage.git_overrides);
        self.authorities.extend(stage.authorities);
        for notice in stage.notices {
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
        self.markers.extend(stage.markers);
    }
}

/// Each stage makes its own, and it does not outlive the stage.
pub(super) struct Overlay<'a> {
    pub(super) host: &'a Snapshot<'a>,
    earlier: &'a View,
    own: View,
    /// The paths of its grants, in the order in which they were made.
    order: Vec<PathBuf>,
    /// All but the grants.
    pub(super) shown: Shown,
}

impl<'a> Overlay<'a> {
    pub(super) fn new(host: &'a Snapshot<'a>, earlier: &'a View) -> Self {
        let own = View::with_root(earlier.covering(Path::new("/")).clone());
        Self { host, earlier, own, order: Vec::new(), shown: Shown::default() }
    }

    pub(super) fn finish(self) -> Shown {
        let root = self.earlier.covering(Path::new("/"));
        Shown {
            grants: self.own.into_grants().filter(|grant| grant != root).collect(),
            ..self.shown
        }
    }

    pub(super) fn covering(&self, path: &Path) -> &Grant {
        let (own, earlier) = (self.own.covering(path), self.earlier.covering(path));
        if own.path.as_os_str().len() >= earlier.path.as_os_str().len() { own } else { earlier }
    }

    /// Whether the host's `path` is visible.
    pub(super) fn shows(&self, path: &Path) -> bool {
        self.covering(path).access.is_host()
    }

    /// The grant at exactly `path`.
    pub(super) fn get(&self, path: &Path) -> Option<&Grant> {
        Some(self.covering(path)).filter(|grant| grant.path.as_os_str() == path.as_os_str())
    }

    pub(super) fn set(&mut self, path: impl Into<PathBuf>, access: Access, reason: Reason) {
        self.insert(Grant::new(path, access, reason));
    }

    pub(super) fn insert(&mut self, grant: Grant) {
        self.order.push(grant.path.clone());
        self.own.insert(grant);
    }

    /// For what the launch can do without. If a mount is dead or a disk fails there, all that
    /// `work` has granted is taken back, since it may not have covered the credentials in it.
    pub(super) fn optionally(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let before = self.order.len();
        match work(self) {
            Err(Error::Disk { path, cause }) if disk::is_broken(&cause) => {
                for path in self.order.split_off(before) {
                    self.own.remove(&path);
                }
                self.tell_once(format!("left out {}: {cause}", path.display()))
            }
            result => result,
        }
    }

    /// For something that the user may well leave as it is.
    pub(super) fn tell_once(&mut self, notice: String) -> Result<(), Error> {
        let name = self.host.stored_name(&[], [notice.as_ref(), self.host.workspace.real.as_ref()]);
        let marker = self.host.usable_state().map(|state| state.join("told/v1").join(name));
        let is_told = marker.as_deref().map(disk::exists).transpose()? == Some(true);
        if !is_told && !self.shown.notices.contains(&notice) {
            self.shown.notices.push(notice);
            self.shown.markers.extend(marker);
        }
        Ok(())
    }

    pub(super) fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.shown.variables.push((name.into(), value.into()));
    }

    pub(super) fn cover(&mut self, found: &Found, access: Access, reason: Reason) {
        let is_program = found.is_program() && matches!(access, Access::Copy(_));
        let mut restriction = found.restricted(Effect::Cover(access), reason);
        restriction.stand_in.is_program = is_program;
        self.shown.restrictions.push(restriction);
    }

    /// Makes the name by which `found` was reached work inside too.
    pub(super) fn add_links(&mut self, found: &Found) {
        for (at, text) in &found.links {
            if self.get(at).is_none() {
                self.set(at, Access::Link(text.clone()), Reason::Link);
            }
        }
    }

    /// Shows `path` read-only if it exists, unless the way there is not to be believed or it
    /// would open one of the places that the sandbox has its own of. Returns whether it shows.
    pub(super) fn show(&mut self, path: &Path, reason: Reason) -> Result<bool, Error> {
        let Some(found) = resolve::find(path)? else { return Ok(false) };
        let (real, is_plain) = (&found.real, found.meta.is_dir() || found.meta.is_file());
        if !is_plain || self.host.untrusted.planted_link(&found).is_some() {
            return Ok(false);
        }
        if !self.shows(real) {
            let is_private = |grant: &Grant| matches!(grant.access, Access::Scratch | Access::Home);
            let private = self.get(real).is_some() || self.earlier.below(real).any(is_private);
            let kernels = real.starts_with("/proc") || real.starts_with("/dev");
            if private || kernels || self.host.holds_home(real) {
                return Ok(false);
            }
            self.set(real, Access::Read, reason);
        }
        self.add_links(&found);
        Ok(true)
    }
}
