//! A plan in the making, and the few ways in which a step may add to its view.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use policy::{Origin, Policy};

use crate::disk::{self, Found};
use crate::untrusted::Untrusted;
use crate::{Access, Account, Error, Layers, Reason, Request, View};

pub(crate) struct Draft<'a> {
    pub(crate) request: &'a Request<'a>,
    pub(crate) policy: &'a Policy,
    pub(crate) layers: Layers,
    pub(crate) account: Account,
    /// The real path of the caller's home.
    pub(crate) real_home: Option<PathBuf>,
    pub(crate) workspace: PathBuf,
    pub(crate) view: View,
    pub(crate) untrusted: Untrusted,
    /// stockade's own folder, if it can be written.
    pub(crate) state: Option<PathBuf>,
    /// `core.hooksPath` from the user's git settings.
    pub(crate) hooks_paths: Vec<PathBuf>,
    pub(crate) markers: Vec<PathBuf>,
    pub(crate) variables: Vec<(OsString, OsString)>,
    pub(crate) notices: Vec<String>,
}

impl Draft<'_> {
    /// Where a relative path starts, and the rest of it.
    pub(crate) fn split<'p>(
        &self,
        path: &'p Path,
        origin: Origin,
    ) -> Result<(&Path, &'p Path), Error> {
        self.request.split_from(Some(&self.workspace), path, origin)
    }

    pub(crate) fn absolute(&self, path: &Path, origin: Origin) -> Result<PathBuf, Error> {
        self.split(path, origin).map(|(start, rest)| start.join(rest))
    }

    /// Makes the name by which `found` was reached work inside too.
    pub(crate) fn add_links(&mut self, found: &Found) {
        for (at, text) in &found.links {
            if self.view.get(at).is_none() {
                self.view.set(at, Access::Link(text.clone()), Reason::Link);
            }
        }
    }

    /// Shows `path` read-only if it exists, unless the way there is not to be believed or it
    /// would open one of the places that the sandbox has its own of. Returns where it is.
    pub(crate) fn show(&mut self, path: &Path, reason: Reason) -> Result<Option<Found>, Error> {
        let Some(found) = disk::find(path)? else { return Ok(None) };
        let plain = found.meta.is_dir() || found.meta.is_file();
        if !plain || self.untrusted.planted_link(&found).is_some() {
            return Ok(None);
        }
        if !self.view.shows(&found.real) {
            let private = self.view.get(&found.real).is_some()
                || self
                    .view
                    .below(&found.real)
                    .any(|grant| matches!(grant.access, Access::Scratch | Access::Home));
            let kernels = found.real.starts_with("/proc") || found.real.starts_with("/dev");
            if private || kernels || self.holds_home(&found.real) {
                return Ok(None);
            }
            self.view.set(&found.real, Access::Read, reason);
        }
        self.add_links(&found);
        Ok(Some(found))
    }

    /// Narrows `found` to `access` if it is visible, unless the user granted that very path.
    pub(crate) fn guard(&mut self, found: &Found, access: Access, reason: Reason) {
        let path = &found.real;
        let granted = self
            .view
            .get(path)
            .is_some_and(|grant| grant.reason.is_explicit() || !grant.access.is_host());
        let narrows = access != Access::Read || self.view.at(path).access == Access::Write;
        if !granted && narrows && self.view.shows(path) {
            let leads_on = access == Access::Hidden && self.view.below(path).next().is_some();
            self.view.set(path, if leads_on { Access::Empty } else { access }, reason);
            self.pin(found);
        }
    }

    /// Keeps `found` where the next launch will look for it.
    pub(crate) fn pin(&mut self, found: &Found) {
        self.view.pin(&found.real);
        found.links.iter().for_each(|(at, _)| self.view.pin(at));
    }

    /// Whether `path` is the root, the caller's home or one of its parents.
    pub(crate) fn holds_home(&self, path: &Path) -> bool {
        self.real_home.as_deref().unwrap_or(Path::new("/")).starts_with(path)
    }

    pub(crate) fn set_variable(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.push((name.into(), value.into()));
    }
}
