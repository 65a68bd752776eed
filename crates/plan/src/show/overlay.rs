//! What a stage returns, and its own grants laid over the view while it works.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::host::{Found, Snapshot, resolve};
use crate::model::{Access, Effect, Grant, Reason, Restriction, View};

/// What a stage adds to the plan.
#[derive(Debug, Default)]
pub(crate) struct Shown {
    pub(crate) grants: Vec<Grant>,
    /// The credentials that those grants would otherwise bring with them.
    pub(crate) restrictions: Vec<Restriction>,
    pub(crate) variables: Vec<(OsString, OsString)>,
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
        self.notices.extend(stage.notices);
        self.markers.extend(stage.markers);
    }
}

/// Each stage makes its own, and it does not outlive the stage.
pub(super) struct Overlay<'a> {
    pub(super) host: &'a Snapshot<'a>,
    earlier: &'a View,
    own: View,
    /// All but the grants.
    pub(super) shown: Shown,
}

impl<'a> Overlay<'a> {
    pub(super) fn new(host: &'a Snapshot<'a>, earlier: &'a View) -> Self {
        let own = View::with_root(earlier.covering(Path::new("/")).clone());
        Self { host, earlier, own, shown: Shown::default() }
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
        self.own.set(path, access, reason);
    }

    pub(super) fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.shown.variables.push((name.into(), value.into()));
    }

    pub(super) fn cover(&mut self, found: &Found, access: Access, reason: Reason) {
        self.shown.restrictions.push(found.restricted(Effect::Cover(access), reason));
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
