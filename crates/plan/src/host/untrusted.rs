//! The places that a sandbox may have written, in this launch or an earlier one. No link in them is
//! believed, and no program in them runs unconfined.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use policy::{Home, PathRule};

use super::resolve::{self, Found};
use super::{disk, workspace};
use crate::error::Error;
use crate::model::Request;

/// The file in the state folder that lists what earlier launches could write. Each path ends in a
/// NUL byte.
pub const REMEMBERED: &str = "writable/v1";

/// Every launch shows these, so a link to them gains nothing.
const SYSTEM: &[&str] = &["/usr", "/opt", "/nix/store", "/gnu/store"];

#[derive(Default)]
pub(crate) struct Untrusted {
    current: BTreeSet<PathBuf>,
    remembered: BTreeSet<PathBuf>,
    home: Option<PathBuf>,
}

/// The paths in the text of [`REMEMBERED`].
pub fn remembered_in(text: &[u8]) -> impl Iterator<Item = &Path> {
    let paths = text.split(|byte| *byte == 0).map(|path| Path::new(OsStr::from_bytes(path)));
    paths.filter(|path| path.is_absolute())
}

impl Untrusted {
    /// The workspace counts even when it is read-only: another profile may write it. `home` and
    /// `state` are real paths.
    pub(crate) fn new(
        request: &Request<'_>,
        workspace: Option<&Path>,
        home: Option<&Path>,
        state: Option<&Path>,
    ) -> Result<Self, Error> {
        let policy = request.policy;
        let named_home = match &policy.home {
            Home::Folder(path) => Some(PathRule { path: path.clone(), origin: policy.home_origin }),
            _ => None,
        };
        let mut current: BTreeSet<PathBuf> =
            state.into_iter().chain(workspace).map(Into::into).collect();
        let guarded = policy.read.iter().filter(|rule| policy.guarded_reads.contains(&rule.path));
        for rule in policy.write.iter().chain(guarded).chain(&named_home) {
            let (start, rest) = request.split_from(workspace, &rule.path, rule.origin)?;
            current.insert(resolve::locate(&start.join(rest))?.0);
        }
        let list = state.map(|state| disk::read(&state.join(REMEMBERED), u64::MAX)).transpose()?;
        let list = list.flatten().unwrap_or_default();
        let mut remembered: BTreeSet<PathBuf> = remembered_in(&list).map(Into::into).collect();
        // A narrower --workspace must not make the rest of a locked profile's project trusted.
        if policy.locked && policy.workspace.is_some() && policy.workspaces.is_empty() {
            remembered.extend(workspace::default(request.caller, home).ok());
        }
        Ok(Self { current, remembered, home: home.map(Into::into) })
    }

    pub(crate) fn with(mut self, folder: Option<&Path>) -> Self {
        self.current.extend(folder.map(Into::into));
        self
    }

    pub(crate) fn is_in_this_launch(&self, path: &Path) -> bool {
        outermost(&self.current, path).is_some()
    }

    /// The outermost folder above `path` that an earlier launch could write.
    pub(crate) fn remembered_root<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        outermost(&self.remembered, path)
    }

    pub(crate) fn remembers(&self, folder: &Path) -> bool {
        self.remembered.contains(folder)
    }

    /// A link on the way to `found` that a sandbox could have planted to see more.
    pub(crate) fn planted_link<'f>(&self, found: &'f Found) -> Option<&'f Path> {
        self.link_leading_out(found, SYSTEM.iter().any(|folder| found.real.starts_with(folder)))
    }

    /// With `is_in_view`, what `found` is could be read anyway.
    fn link_leading_out<'f>(&self, found: &'f Found, is_in_view: bool) -> Option<&'f Path> {
        let real = &found.real;
        found.links.iter().map(|(at, _)| at.as_path()).find(|at| {
            match outermost(&self.current, at) {
                Some(root) => !real.starts_with(root),
                None if is_in_view => false,
                None => at.ancestors().skip(1).filter(|root| self.remembered.contains(*root)).any(
                    |root| {
                        // `.venv/share -> ..` stays in its project, and would show all of that.
                        let is_project =
                            self.home.as_ref().is_none_or(|home| !home.starts_with(root));
                        let limit = at.parent().filter(|_| is_project && found.meta.is_dir());
                        !real.starts_with(limit.unwrap_or(root))
                    },
                ),
            }
        })
    }

    /// For a path that the user named.
    pub(crate) fn refuse_planted_link(&self, found: &Found) -> Result<(), Error> {
        self.link_leading_out(found, false).map_or(Ok(()), |link| Err(refusal(link, found)))
    }

    /// A link on the way to `found` that a sandbox could have made, wherever it leads.
    pub(crate) fn any_link<'f>(&self, found: &'f Found) -> Option<&'f Path> {
        found
            .links
            .iter()
            .map(|(at, _)| at.as_path())
            .find(|at| at.parent().is_some_and(|up| self.holds(up)))
    }

    /// Whether `found` is this launch's own, or a link that is not believed leads to it.
    pub(crate) fn controls(&self, found: &Found) -> bool {
        self.is_in_this_launch(&found.real) || self.planted_link(found).is_some()
    }

    /// Whether any sandbox could have chosen what `found` is.
    pub(crate) fn has_tainted(&self, found: &Found) -> bool {
        self.holds(&found.real) || self.any_link(found).is_some()
    }

    fn holds(&self, path: &Path) -> bool {
        self.is_in_this_launch(path) || self.remembered_root(path).is_some()
    }
}

pub(crate) fn refusal(link: &Path, found: &Found) -> Error {
    let why = format!(
        "a sandbox could have planted this link; if you mean {}, name that",
        found.real.display()
    );
    Error::path("follow", link, why)
}

fn outermost<'p>(roots: &BTreeSet<PathBuf>, path: &'p Path) -> Option<&'p Path> {
    path.ancestors().filter(|folder| roots.contains(*folder)).last()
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
        let untrusted = Untrusted::default().with(Some(&machine.workspace()));
        let judge = |path: &str| {
            let found = resolve::find(&machine.path(path)).unwrap().unwrap();
            (untrusted.planted_link(&found).is_some(), untrusted.controls(&found))
        };
        assert_eq!(judge("out/key"), (true, true));
        assert_eq!(judge("within/file"), (false, true));
        assert_eq!(judge("~/mine/key"), (false, false));
    }

    #[test]
    fn nor_is_one_in_a_folder_that_an_earlier_launch_could_write() {
        let machine = Machine::new();
        ["~/.ssh/key", "venv/lib/a"].iter().for_each(|path| machine.write(path, ""));
        let remembered = BTreeSet::from([machine.workspace()]);
        let untrusted = Untrusted { remembered, ..Untrusted::default() };
        for (name, text, is_planted) in [
            ("share", "../../.ssh", true),
            ("include", "..", true),
            ("lib64", "lib", false),
            ("bin", "/usr", false),
        ] {
            machine.link(&format!("venv/{name}"), text);
            let found = resolve::find(&machine.path("venv").join(name)).unwrap().unwrap();
            assert_eq!(untrusted.controls(&found), is_planted, "{name}");
            assert!(untrusted.has_tainted(&found));
        }
    }
}
