//! Rewrites a view for a host without namespaces. There, nothing can be put in a path's place,
//! and a Landlock rule covers all that is below it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process;
use std::time::UNIX_EPOCH;

use crate::draft::Draft;
use crate::host::absolute_variable;
use crate::{Access, Error, Grant, PrivateHome, Reason, View, disk};

impl Draft<'_> {
    /// Moves the private folders to real places, and returns the folder that the launcher must
    /// make for the temporary ones. `why` says why there are no namespaces.
    pub(crate) fn flatten(&mut self, home: &mut PrivateHome, why: &str) -> Result<PathBuf, Error> {
        let temporary = self.temporary_folder()?;
        let store = home.store.path().unwrap_or_else(|| temporary.join("home"));
        let mut flat = View::new();
        for grant in self.view.grants() {
            let around = self.view.around(&grant.path);
            if grant.access.is_host() {
                self.carve(&mut flat, &grant.path, grant)?;
            }
            if around.access.is_host() && !self.is_enforced(grant, around) {
                self.notices.extend(unenforced(grant, why)?);
            }
            // What would have shown through the private home is linked into it.
            if let (Access::Home, Ok(inner)) = (&around.access, grant.path.strip_prefix(&home.path))
            {
                let access = match &grant.access {
                    Access::Copy(_) => grant.access.clone(),
                    _ => Access::Link(grant.path.clone()),
                };
                flat.set(store.join(inner), access, grant.reason);
            }
        }
        if self.view.at(&home.path).access == Access::Home {
            flat.set(&store, Access::Home, Reason::Home);
            self.set_variable("HOME", &store);
            home.path = store;
        }
        for name in ["tmp", "run"] {
            flat.set(temporary.join(name), Access::Scratch, Reason::Temporary);
        }
        self.view = flat;
        Ok(temporary)
    }

    fn is_enforced(&self, grant: &Grant, around: &Grant) -> bool {
        match (&grant.access, &around.access) {
            (Access::Read, Access::Read) | (Access::Write | Access::Socket | Access::Device, _) => {
                true
            }
            (_, Access::Read) => is_carved(grant),
            _ => false,
        }
    }

    /// Grants `path`, or where something in it must stay out of view, each other entry of it.
    fn carve(&self, flat: &mut View, path: &Path, grant: &Grant) -> Result<(), Error> {
        let mut holes = self.view.below(path).filter(|hole| is_carved(hole)).peekable();
        if grant.access != Access::Read || holes.peek().is_none() {
            flat.set(path, grant.access.clone(), grant.reason);
            return Ok(());
        }
        if holes.all(|hole| hole.reason == Reason::RootOnly) {
            flat.set(path, Access::List, grant.reason);
        }
        for (name, kind) in disk::list(path)?.unwrap_or_default() {
            let entry = path.join(name);
            if !kind.is_symlink() && self.view.get(&entry).is_none() {
                self.carve(flat, &entry, grant)?;
            }
        }
        Ok(())
    }

    fn temporary_folder(&self) -> Result<PathBuf, Error> {
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
        for base in absolute_variable("TMPDIR").into_iter().chain(usual) {
            let usable = disk::find(&base)?.filter(|base| {
                let open = !self.account.switched || base.meta.mode() & 0o001 != 0;
                let litter = base.real.starts_with(&self.workspace);
                base.meta.is_dir() && disk::is_writable(&base.real) && open && !litter
            });
            if let Some(base) = usable {
                let unique = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
                let uid = self.request.caller.uid;
                return Ok(base.real.join(format!("stockade-{uid}-{}-{unique:x}", process::id())));
            }
        }
        Err(Error::Host("there is no writable temporary folder; set TMPDIR to one".into()))
    }
}

/// Whether a read-only grant around this one is taken apart to leave it out.
fn is_carved(grant: &Grant) -> bool {
    let opaque =
        matches!(grant.access, Access::Empty | Access::Scratch | Access::Home | Access::Hidden);
    opaque && !grant.reason.is_explicit()
}

/// The refusal or the notice for a grant that is narrower than the one around it.
fn unenforced(grant: &Grant, why: &str) -> Result<Option<String>, Error> {
    let verb = if grant.access == Access::Read { "keep read-only" } else { "hide" };
    let error = Error::path(verb, &grant.path, format!("{why}; see `stockade doctor`"));
    match grant.reason {
        reason if reason.is_explicit() || reason == Reason::Secret => Err(error),
        Reason::Config | Reason::State | Reason::Home | Reason::RootOnly => {
            Ok(Some(error.to_string()))
        }
        // A protection speaks for the rest.
        _ => Ok(None),
    }
}
