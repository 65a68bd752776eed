//! The paths that the user named: the workspace, `read`, `write`, `sockets` and `hide`.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use policy::{Origin, PathRule, WorkspaceAccess};

use crate::disk::{self, Found};
use crate::draft::Draft;
use crate::glob::Globs;
use crate::{Access, Error, Reason};

const MAX_PATHS: usize = 10_000;

impl Draft<'_> {
    pub(crate) fn add_explicit(&mut self, workspace: &Found) -> Result<(), Error> {
        let policy = self.policy;
        let lists = [
            (&policy.write, Access::Write),
            (&policy.read, Access::Read),
            (&policy.sockets, Access::Socket),
        ];
        if lists.iter().map(|(rules, _)| rules.len()).sum::<usize>() + policy.hide.len() > MAX_PATHS
        {
            let problem =
                format!("more than {MAX_PATHS} paths are named; name their folders instead");
            return Err(Error::Host(problem));
        }
        let access = match policy.workspace_access {
            WorkspaceAccess::Write => Access::Write,
            WorkspaceAccess::Read => Access::Read,
        };
        self.grant(workspace, access, Reason::Workspace)?;

        for (rules, access) in lists {
            for rule in rules {
                let found = self.find_granted(rule)?;
                self.untrusted.refuse_planted_link(&found)?;
                self.grant(&found, access.clone(), rule.origin.into())?;
            }
        }
        Ok(())
    }

    fn find_granted(&self, rule: &PathRule) -> Result<Found, Error> {
        let path = self.absolute(&rule.path, rule.origin)?;
        let why = "it does not exist, or is closed to you; create it, or drop the grant";
        disk::find(&path)?.ok_or_else(|| Error::path("grant", &path, why))
    }

    pub(crate) fn grant(
        &mut self,
        found: &Found,
        access: Access,
        reason: Reason,
    ) -> Result<(), Error> {
        let (path, kind) = (&found.real, found.meta.file_type());
        let refuse = |why: &str| Err(Error::path("grant", path, why));
        let device = kind.is_char_device() || kind.is_block_device();
        let access = match access {
            Access::Socket if !kind.is_socket() => {
                return refuse("it is no socket; use --read or --write");
            }
            Access::Socket if self.layers.refuse_unix_sockets => {
                return refuse(
                    "without namespaces, this Landlock cannot open one socket alone; `--waive sockets` opens them all",
                );
            }
            Access::Read | Access::Write if kind.is_socket() => {
                return refuse("it is a socket; use --socket");
            }
            _ if path.ancestors().take(2).any(|step| step == "/run/user") => {
                return refuse("it holds the session's sockets; name one with --socket");
            }
            _ if path.starts_with("/proc") => {
                return refuse("the sandbox has a /proc already; drop the grant");
            }
            Access::Read if device && self.layers.landlock == 0 => {
                return refuse("without Landlock a device cannot be made read-only; use --write");
            }
            Access::Write if device => Access::Device,
            access => access,
        };
        // At the same path, `read` wins over `write`, and both over a built-in grant.
        match self.view.get(path).filter(|grant| grant.reason.is_explicit()) {
            Some(earlier) if access == Access::Read => self.view.set(path, access, earlier.reason),
            Some(_) => {}
            None => self.view.set(path, access, reason),
        }
        self.add_links(found);
        Ok(())
    }

    /// `hide` comes last, and wins even over longer paths.
    pub(crate) fn add_hidden(&mut self) -> Result<(), Error> {
        let mut globs = Globs::default();
        let enclosing = self.enclosing_projects()?;
        for rule in &self.policy.hide {
            let (start, rest) = self.split(&rule.path, rule.origin)?;
            if rest.as_os_str().as_encoded_bytes().starts_with(b"$") {
                return Err(Error::path(
                    "hide",
                    rest,
                    "variables are not expanded; use ~, or ./$ for that name",
                ));
            }
            let from_workspace =
                rule.origin == Origin::Profile && rest.is_relative() && start == self.workspace;
            let start = &start.to_path_buf();
            for project in enclosing.iter().filter(|_| from_workspace && !rest.starts_with("**")) {
                globs.add(project, rest, rule.origin)?;
                self.hide(&project.join(rest), rule.origin.into())?;
            }
            let is_glob = globs.add(start, rest, rule.origin)?;
            // A name such as `[id].tsx` is a path as well as a glob.
            let path = start.join(rest);
            if !self.hide(&path, rule.origin.into())? && !is_glob && rule.origin == Origin::Flag {
                self.notices.push(format!("nothing to hide at {}", path.display()));
            }
        }
        for (path, origin) in globs.expand(&self.view)? {
            self.hide(&path, origin.into())?;
        }
        // A narrower rule holds at the next launch only if its path is still there.
        let narrower = self
            .view
            .grants()
            .filter(|grant| grant.reason.is_explicit() && grant.access != Access::Write);
        for path in narrower.map(|grant| grant.path.clone()).collect::<Vec<_>>() {
            self.view.pin(&path);
        }
        Ok(())
    }

    /// A `git init` in a subfolder, or a narrower `--workspace`, moves the start of a profile's
    /// relative paths. What they hide from the projects around it stays hidden.
    fn enclosing_projects(&self) -> Result<Vec<PathBuf>, Error> {
        let mut projects = Vec::new();
        for folder in
            self.workspace.ancestors().skip(1).take_while(|folder| !self.holds_home(folder))
        {
            let current = self.request.caller.cwd.as_deref() == Some(folder);
            if !self.policy.hide.is_empty() && (current || disk::exists(&folder.join(".git"))?) {
                projects.push(folder.into());
            }
        }
        Ok(projects)
    }

    /// Returns whether there was anything at `path`.
    pub(crate) fn hide(&mut self, path: &Path, reason: Reason) -> Result<bool, Error> {
        let found = match disk::find(path)? {
            Some(found) => found,
            // The command could open a closed folder of its own with chmod, so hide that.
            None => match disk::locate(path)?.1.filter(disk::is_closed) {
                Some(closed) => closed,
                None => return Ok(false),
            },
        };
        if self.workspace.starts_with(&found.real) {
            let why = "the workspace is in it; hide something narrower, or drop the rule";
            return Err(Error::path("hide", path, why));
        }
        // An empty copy takes the place of one that an earlier launch left in the private home.
        let names = found.links.iter().map(|(at, _)| at).chain([&found.real]);
        let copies =
            names.flat_map(|name| self.view.get(name).into_iter().chain(self.view.below(name)));
        let copies = copies.filter(|grant| {
            grant.reason == Reason::Settings && matches!(grant.access, Access::Copy(_))
        });
        let copies: Vec<PathBuf> = copies
            .map(|grant| grant.path.clone())
            .filter(|path| !self.view.around(path).access.is_host())
            .collect();
        if self.view.at(&found.real).access != Access::Hidden {
            self.view.remove_below(&found.real);
            self.view.remove(&found.real);
            if self.view.shows(&found.real) || self.view.at(&found.real).access == Access::Processes
            {
                self.view.set(&found.real, Access::Hidden, reason);
            }
        }
        copies
            .iter()
            .for_each(|path| self.view.set(path, Access::Copy(Vec::new()), Reason::Settings));
        self.pin(&found);
        Ok(true)
    }
}
