//! The places that a sandbox may have written. No link in them is believed, and no program in
//! them runs unconfined.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use policy::{Home, PathRule};

use super::resolve::{self, Found};
use crate::error::Error;
use crate::model::Request;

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
        let real = paths.iter().map(|path| Ok(resolve::locate(path)?.0));
        real.chain(workspace.map(|path| Ok(path.into()))).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn with(mut self, folder: Option<&Path>) -> Self {
        self.0.extend(folder.map(Into::into));
        self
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn a_link_that_leaves_a_writable_folder_is_not_believed() {
        let machine = Machine::new();
        machine.write("~/.ssh/key", "");
        machine.write("inner/file", "");
        machine.link("out", "../.ssh");
        machine.link("within", "inner");
        machine.link("~/mine", ".ssh");
        let untrusted = Untrusted(BTreeSet::from([machine.workspace()]));
        let judge = |path: &str| {
            let found = resolve::find(&machine.path(path)).unwrap().unwrap();
            (untrusted.planted_link(&found).is_some(), untrusted.controls(&found))
        };
        assert_eq!(judge("out/key"), (true, true));
        assert_eq!(judge("within/file"), (false, true));
        assert_eq!(judge("~/mine/key"), (false, false));
    }
}
