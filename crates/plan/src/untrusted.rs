//! The places that a sandbox may have written. No link in them is believed, and no program in
//! them runs unconfined.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use policy::{Home, PathRule};

use crate::disk::{self, Found};
use crate::{Error, Request};

pub(crate) struct Untrusted(BTreeSet<PathBuf>);

impl Untrusted {
    /// The workspace counts even when it is read-only: another profile may write it.
    pub(crate) fn new(request: &Request<'_>, workspace: Option<&Path>) -> Result<Self, Error> {
        let policy = request.policy;
        let home = match &policy.home {
            Home::Folder(path) => Some(PathRule { path: path.clone(), origin: policy.home_origin }),
            _ => None,
        };
        let mut paths: Vec<PathBuf> = request.caller.state.iter().cloned().collect();
        for rule in policy.write.iter().chain(&home) {
            let (start, rest) = request.split_from(workspace, &rule.path, rule.origin)?;
            paths.push(start.join(rest));
        }
        let real = paths.iter().map(|path| Ok(disk::locate(path)?.0));
        real.chain(workspace.map(|path| Ok(path.into()))).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn add(&mut self, folder: &Path) {
        self.0.insert(folder.into());
    }

    /// The outermost untrusted folder that holds `path`.
    pub(crate) fn root<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().filter(|folder| self.0.contains(*folder)).last()
    }

    /// A link on the way to `found` that a sandbox could have planted to reach further.
    pub(crate) fn planted_link<'f>(&self, found: &'f Found) -> Option<&'f Path> {
        let mut links = found.links.iter().map(|(at, _)| at.as_path());
        links.find(|at| self.root(at).is_some_and(|root| !found.real.starts_with(root)))
    }

    pub(crate) fn refuse_planted_link(&self, found: &Found) -> Result<(), Error> {
        let Some(link) = self.planted_link(found) else { return Ok(()) };
        let why = format!(
            "a sandbox could have planted this link; if you mean {}, name that",
            found.real.display()
        );
        Err(Error::path("follow", link, why))
    }

    /// Whether a sandbox could have chosen what `found` is.
    pub(crate) fn controls(&self, found: &Found) -> bool {
        self.root(&found.real).is_some() || self.planted_link(found).is_some()
    }
}
