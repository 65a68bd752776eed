//! Adds a path to a running sandbox. Init has let go of the host's files, so a helper builds the path
//! with all its guards in a root of its own, and init moves the finished mounts into place.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use plan::internal::{Addition, SHADOWS_INSIDE};
use plan::{Access, Grant, View};
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, RenameFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::MountAttrFlags;

use super::build::{Root, furnish, relative};
use super::{mount, place, shadow};
use crate::blueprint::Blueprint;
use crate::error::{Error, Step};
use crate::landlock::Rules;
use crate::open::{is_folder, open_path, open_resolved};

/// In the helper, which has mounts of its own: a root that holds only the addition.
pub(crate) fn stage(addition: &Addition, rules: &mut Rules) -> Result<OwnedFd, Error> {
    let blueprint = Blueprint::of_view(addition.alone());
    Root::begin(&blueprint.view.only_root(), None, rules)?.finish(&blueprint, rules, || Ok(()))?;
    copy_of(CWD, Path::new("/")).step("copy the new mounts")
}

/// In init. The path appears, or becomes writable, in the last step.
pub(crate) fn graft(addition: &Addition, staged: &OwnedFd) -> io::Result<()> {
    let (view, top) = (&addition.view, &*addition.top);
    keep_out_of_reach(view, staged)?;
    if let Some([from, to]) = &addition.spare {
        let (root, [from, to]) =
            (mount::unsealed(open_path(CWD, Path::new("/"))?)?, [from, to].map(from_root));
        fs::renameat_with(&root, from, &root, to, RenameFlags::NOREPLACE)?;
    }
    let within = || view.grants().filter(|own| own.path.starts_with(top));
    within().try_for_each(|grant| add_shadow_folder(view, grant, staged))?;
    for grant in &addition.beside {
        in_our_mount(view, &grant.path, |base, path| {
            furnish(grant, Some(&plan::Store::Temporary), base, path).unwrap_or(Ok(()))
        })?;
    }
    let bring = |path: &Path| {
        mount::attach(copy_of(staged.as_fd(), from_root(path))?, open_entry(CWD, path)?)
    };
    if addition.is_upgrade {
        let mut guards = within().skip(1).filter(|own| view.parent_of(&own.path).path == top);
        guards.try_for_each(|guard| bring(&guard.path))?;
        return mount::unseal(&open_path(CWD, top)?);
    }
    if !view.parent_of(top).access.is_host() {
        let make = if is_folder(open_path(staged.as_fd(), from_root(top))?)? {
            place::folder
        } else {
            place::file
        };
        in_our_mount(view, top, |base, path| make(base, path).map(drop))?;
    }
    bring(top)
}

/// The staged root must stay mounted, since it holds the pins. No guard in it is ever renewed, so it
/// goes in a folder that nobody may enter.
fn keep_out_of_reach(view: &View, staged: &OwnedFd) -> io::Result<()> {
    let folder = Path::new(SHADOWS_INSIDE).join("staged");
    let place = folder.join(fs::fstat(staged)?.st_dev.to_string());
    in_our_mount(view, &place, |base, path| {
        place::fresh(base, path, true)?;
        Ok(fs::chmodat(base, path.parent().unwrap_or(path), Mode::empty(), AtFlags::empty())?)
    })?;
    mount::attach(staged, open_path(CWD, &place)?)
}

/// As `shadow::install`, if `grant` is the shadow of a file.
fn add_shadow_folder(view: &View, grant: &Grant, staged: &OwnedFd) -> io::Result<()> {
    let Some(own) = grant.shadow().filter(|own| !own.is_folder()) else { return Ok(()) };
    let inside = own.inside();
    in_our_mount(view, &inside, |base, path| {
        place::fresh(base, path, true)?;
        let text = own.is_linked().then(|| shadow::file_in(&inside, &grant.path));
        text.map_or(Ok(()), |text| place::link(base, &shadow::link_beside(path), &text))
    })?;
    mount::attach(copy_of(staged.as_fd(), from_root(&inside))?, open_path(CWD, &inside)?)
}

/// Calls `make` with the mount of ours that `path` lies in, made writable, and the way from there.
fn in_our_mount(
    view: &View,
    path: &Path,
    make: impl FnOnce(BorrowedFd<'_>, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let parent = view.parent_of(path);
    if !matches!(parent.access, Access::Empty | Access::Scratch | Access::Home) {
        return Err(Errno::ROFS.into());
    }
    make(mount::unsealed(open_path(CWD, &parent.path)?)?.as_fd(), relative(path, &parent.path))
}

fn copy_of(base: BorrowedFd<'_>, path: &Path) -> io::Result<OwnedFd> {
    mount::clone(open_entry(base, path)?, MountAttrFlags::empty())
}

/// Some shadows are a link that is mounted.
fn open_entry(base: BorrowedFd<'_>, path: &Path) -> Result<OwnedFd, Errno> {
    open_resolved(base, path, OFlags::PATH | OFlags::NOFOLLOW, ResolveFlags::NO_SYMLINKS)
}

fn from_root(path: &(impl AsRef<Path> + ?Sized)) -> &Path {
    relative(path.as_ref(), Path::new("/"))
}
