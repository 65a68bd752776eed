//! Mounts as descriptors: each is made or cloned first, and attached afterwards.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags};
use rustix::mount::{MoveMountFlags, OpenTreeFlags, UnmountFlags};
use rustix::process;

use crate::error::checked;
use crate::open::{is_folder, open_path};

pub(super) const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
pub(super) const NO_DEVICES: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NODEV;
pub(super) const NO_EXEC: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOEXEC;
const NO_SETUID: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID;

/// A new filesystem. An option with an empty value is a flag.
pub(super) fn create(
    kind: &str,
    options: &[(&str, &str)],
    flags: MountAttrFlags,
) -> io::Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for (key, value) in options {
        match *value {
            "" => mount::fsconfig_set_flag(&context, *key)?,
            _ => mount::fsconfig_set_string(&context, *key, *value)?,
        }
    }
    mount::fsconfig_create(&context)?;
    Ok(mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags | NO_SETUID)?)
}

pub(super) fn tmpfs(mode: u32) -> io::Result<OwnedFd> {
    create("tmpfs", &[("mode", &format!("{mode:o}"))], NO_DEVICES)
}

/// One that holds at most `bytes`, and a file for each KiB of them.
pub(super) fn limited_tmpfs(bytes: u64) -> io::Result<OwnedFd> {
    let (size, files) = (bytes.to_string(), (bytes / 1024).to_string());
    create("tmpfs", &[("size", &size), ("nr_inodes", &files)], NO_DEVICES)
}

/// One through which `lower` shows, and which keeps what is written in the empty folder `scratch`.
pub(super) fn overlay(lower: &OwnedFd, scratch: &OwnedFd) -> io::Result<OwnedFd> {
    let name = |folder: &OwnedFd| format!("/proc/self/fd/{}", folder.as_raw_fd());
    let [upper, work] = ["upper", "work"].map(|own| {
        rustix::fs::mkdirat(scratch, own, Mode::from(0o755))
            .map(|()| format!("{}/{own}", name(scratch)))
    });
    let options = [
        ("lowerdir", &*name(lower)),
        ("upperdir", &upper?),
        ("workdir", &work?),
        ("userxattr", ""),
    ];
    create("overlay", &options, NO_DEVICES)
}

pub(super) fn procfs() -> io::Result<OwnedFd> {
    create("proc", &[], NO_DEVICES | NO_EXEC)
}

/// Something that cannot be opened, of the right type to cover `target`.
pub(super) fn blank(target: &OwnedFd) -> io::Result<OwnedFd> {
    if is_folder(target)? {
        create("tmpfs", &[("mode", "0")], READ_ONLY | NO_DEVICES)
    } else {
        clone(open_path(CWD, Path::new("/dev/null"))?, READ_ONLY | NO_DEVICES)
    }
}

/// A copy of the tree at `source`, with `flags` on every mount in it.
pub(super) fn clone(source: impl AsFd, flags: MountAttrFlags) -> io::Result<OwnedFd> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let tree = mount::open_tree(
        source,
        "",
        how | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE,
    )?;
    restrict(&tree, flags | NO_SETUID, libc::AT_RECURSIVE)?;
    Ok(tree)
}

/// Makes one mount read-only, and leaves those on it as they are.
pub(super) fn seal(tree: &OwnedFd) -> io::Result<()> {
    restrict(tree, READ_ONLY, 0)
}

/// Undoes `seal`.
pub(super) fn unseal(tree: &OwnedFd) -> io::Result<()> {
    change(tree, MountAttrFlags::empty(), READ_ONLY, 0)
}

/// A writable copy of the one mount at `source`, without those on it.
pub(super) fn unsealed(source: impl AsFd) -> io::Result<OwnedFd> {
    let how = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    let tree = mount::open_tree(source, "", how | OpenTreeFlags::AT_EMPTY_PATH)?;
    unseal(&tree).map(|()| tree)
}

fn restrict(tree: &OwnedFd, flags: MountAttrFlags, depth: libc::c_int) -> io::Result<()> {
    change(tree, flags, MountAttrFlags::empty(), depth)
}

fn change(
    tree: &OwnedFd,
    set: MountAttrFlags,
    clear: MountAttrFlags,
    depth: libc::c_int,
) -> io::Result<()> {
    let (attr_set, attr_clr) = (set.bits().into(), clear.bits().into());
    let change = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let (fd, how, size) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | depth, size_of_val(&change));
    // SAFETY: the path is a C string, `change` has the size given, and both outlive the call.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), how, &raw const change, size)
    })
    .map(drop)
}

/// Puts `tree` on top of whatever is at `target`.
pub(super) fn attach(tree: impl AsFd, target: impl AsFd) -> io::Result<()> {
    let by_descriptor =
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(mount::move_mount(tree, "", target, "", by_descriptor)?)
}

/// As `attach`, at a path that we have just made.
pub(super) fn attach_at(tree: impl AsFd, base: impl AsFd, path: &Path) -> io::Result<()> {
    Ok(mount::move_mount(tree, "", base, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Undoes `attach`, and changes the working directory.
pub(super) fn detach(tree: &OwnedFd) -> io::Result<()> {
    process::fchdir(tree)?;
    Ok(mount::unmount(".", UnmountFlags::DETACH)?)
}

/// Otherwise a later mount on the host would appear inside, with none of our flags.
pub(super) fn stop_propagation() -> io::Result<()> {
    Ok(mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

/// Makes `root` the root, and lets go of the host's.
pub(super) fn pivot(root: &OwnedFd) -> io::Result<()> {
    process::fchdir(root)?;
    // This stacks the old root on the new one, where "." then names it.
    process::pivot_root(".", ".")?;
    Ok(mount::unmount(".", UnmountFlags::DETACH)?)
}
