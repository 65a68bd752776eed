//! Follows a path as the kernel would, and notes each link on the way.

use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Access, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::disk::{self, entry, optional};
use crate::error::Error;
use crate::model::{Effect, Reason, Restriction};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// What is on the host at the end of a path.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    /// The path with no link in it.
    pub(crate) real: PathBuf,
    pub(crate) meta: Metadata,
    /// The place and the text of each link on the way.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
}

impl Found {
    pub(crate) fn is_program(&self) -> bool {
        disk::is_program(&self.meta)
    }

    /// Whether it is a folder that the caller cannot enter.
    pub(crate) fn is_closed(&self) -> bool {
        self.meta.is_dir() && rustix::fs::access(&self.real, Access::EXEC_OK).is_err()
    }

    pub(crate) fn restricted(&self, effect: Effect, reason: Reason) -> Restriction {
        let links = self.links.iter().map(|(at, _)| at.clone()).collect();
        Restriction { links, ..Restriction::new(&self.real, effect, reason) }
    }
}

/// `path` is absolute. `None` if nothing is there, or the way is closed to the caller.
pub(crate) fn find(path: &Path) -> Result<Option<Found>, Error> {
    find_in(Path::new("/"), path)
}

/// As `find`, from a folder whose path is known to hold no link.
pub(crate) fn find_in(folder: &Path, path: &Path) -> Result<Option<Found>, Error> {
    let (mut real, mut rest, mut links) = (folder.to_path_buf(), path.to_path_buf(), Vec::new());
    'restart: loop {
        if let Some(meta) = find_without_links(&rest)? {
            let real = rest.components().collect();
            return Ok(meta.map(|meta| Found { real, meta, links }));
        }
        let mut parts = rest.components();
        let mut last = None;
        while let Some(part) = parts.next() {
            last = None;
            match part {
                Component::RootDir => real = "/".into(),
                Component::ParentDir => drop(real.pop()),
                Component::CurDir | Component::Prefix(_) => {}
                Component::Normal(name) => {
                    real.push(name);
                    let Some(meta) = entry(&real)? else { return Ok(None) };
                    if !meta.is_symlink() {
                        last = Some(meta);
                        continue;
                    }
                    let text = optional(&real, fs::read_link(&real))?;
                    let Some(text) = text.filter(|_| links.len() < MAX_LINKS) else {
                        return Ok(None);
                    };
                    rest = text.components().chain(parts).collect();
                    links.push((real.clone(), text));
                    real.pop();
                    continue 'restart;
                }
            }
        }
        let meta = if last.is_some() { last } else { entry(&real)? };
        return Ok(meta.map(|meta| Found { real, meta, links }));
    }
}

/// Most long paths hold no link, and for those one call says what is there. `None` for a path that
/// must be walked.
fn find_without_links(path: &Path) -> Result<Option<Option<Metadata>>, Error> {
    let is_long = path.as_os_str().as_bytes().iter().filter(|byte| **byte == b'/').count() > 2;
    if !is_long || !path.is_absolute() {
        return Ok(None);
    }
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    match rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOENT) => Ok(Some(None)),
        Ok(file) if !path.components().any(|part| part == Component::ParentDir) => {
            optional(path, File::from(file).metadata()).map(Some)
        }
        _ => Ok(None),
    }
}

/// The real path that `path` has, or would have once created.
pub(crate) fn locate(path: &Path) -> Result<(PathBuf, Option<Found>), Error> {
    for ancestor in path.ancestors() {
        if let (Some(found), Ok(rest)) = (find(ancestor)?, path.strip_prefix(ancestor)) {
            return Ok((found.real.components().chain(rest.components()).collect(), Some(found)));
        }
    }
    Ok((path.into(), None))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Machine;

    #[test]
    fn each_link_is_noted_and_a_loop_leads_nowhere() {
        let machine = Machine::new();
        machine.write("a/b/file", "");
        machine.link("near", "a/b");
        machine.link("far", "near/../b/file");
        machine.link("loop", "loop");
        let found = find(&machine.path("far")).unwrap().unwrap();
        assert_eq!(found.real, machine.path("a/b/file"));
        let links: Vec<_> = found.links.into_iter().map(|(at, _)| at).collect();
        assert_eq!(links, [machine.path("far"), machine.path("near")]);
        assert!(find(&machine.path("loop")).unwrap().is_none());
        assert_eq!(locate(&machine.path("near/new/x")).unwrap().0, machine.path("a/b/new/x"));
    }
}
