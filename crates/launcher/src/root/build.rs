//! Builds the new root from the plan's grants, each folder before what is in it.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::{io, iter};

use plan::internal::{INNER_SOCKET, SHADOWS_INSIDE};
use plan::{Access, Grant, Reason, Store, View};
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::MountAttrFlags;
use sha1_smol::Sha1;

use super::copy::Contents;
use super::mount::{self, NO_DEVICES, NO_EXEC, READ_ONLY};
use super::{copy, place, shadow};
use crate::blueprint::Blueprint;
use crate::error::{Error, Step};
use crate::landlock::Rules;
use crate::open::{is_folder, open_path, open_resolved};

/// The new root, as far as it is built. Each mount gets its Landlock rule while it is open.
pub(crate) struct Root<'a> {
    view: &'a View,
    store: &'a Store,
    top: OwnedFd,
    /// The mounts that are not the host's. Only in these is anything ever created.
    ours: BTreeMap<&'a Path, OwnedFd>,
    /// Where they have a limit, the one filesystem of all temporary folders.
    limited: Option<OwnedFd>,
    /// By the writable grant that each lies in.
    pins: BTreeMap<&'a Path, Vec<&'a Path>>,
}

/// Without namespaces, all that is left to build is what the private home should hold.
pub(crate) fn furnish_home(blueprint: &Blueprint<'_>) -> Result<(), Error> {
    let Blueprint { view, home: path, store, .. } = blueprint;
    let home = open_path(CWD, path).step_at("open", path)?;
    for grant in view.grants() {
        let Ok(inner) = grant.path.strip_prefix(path) else { continue };
        let is_in_home = view.parent_of(&grant.path).access == Access::Home;
        let store = if is_in_home { store } else { &Store::Temporary };
        furnish(grant, Some(store), home.as_fd(), inner)
            .transpose()
            .step_at("create", &grant.path)?;
    }
    Ok(())
}

/// Makes a link or a copy at `path` below `base`, which is new unless it is a home's `store`. `None`
/// for a grant that is neither.
pub(super) fn furnish(
    grant: &Grant,
    store: Option<&Store>,
    base: BorrowedFd<'_>,
    path: &Path,
) -> Option<io::Result<()>> {
    Some(match (&grant.access, store) {
        (Access::Link(text), None) => place::fresh_link(base, path, text),
        (Access::Link(text), _) => place::link(base, path, text),
        (Access::Copy(contents), None | Some(Store::Temporary)) => {
            copy::write(base, path, Contents::of(grant, contents))
        }
        (Access::Copy(contents), Some(store)) => copy::update(
            base,
            path,
            Contents::of(grant, contents),
            matches!(store, Store::Folder(_)),
        ),
        _ => return None,
    })
}

/// Tries the calls that a [`Root`] needs, and returns whether a fresh `/proc` works.
pub(crate) fn rehearse() -> Result<bool, Error> {
    mount::stop_propagation().step("mount")?;
    let top = mount::tmpfs(0o755).step("mount")?;
    mount::attach(&top, open_path(CWD, Path::new("/")).step("mount")?).step("mount")?;
    mount::seal(&top).step("mount")?;
    let has_proc = match mount::procfs().step("mount /proc") {
        Ok(_) => true,
        Err(error) => error.lasting().map(|_| false)?,
    };
    mount::pivot(&top).step("change the root").map(|()| has_proc)
}

impl<'a> Root<'a> {
    /// Builds a foundation's `view`.
    pub(crate) fn begin(
        view: &'a View,
        tmp_bytes: Option<u64>,
        rules: &mut Rules,
    ) -> Result<Self, Error> {
        mount::stop_propagation().step("make the mounts private")?;
        let mut root = Self::start(view, tmp_bytes).step("mount the new root")?;
        rules.allow(view, view.covering(Path::new("/")), &root.top).step("allow the new root")?;
        root.add_all(view.grants().skip(1), rules).map(|()| root)
    }

    /// Adds the rest, and enters it. Returns the inner socket, if there is one.
    pub(crate) fn finish(
        self,
        blueprint: &Blueprint<'_>,
        rules: &mut Rules,
        await_shadows: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Option<OwnedFd>, Error> {
        let (Self { view: built, top, ours, limited, .. }, view) = (self, &*blueprint.view);
        let mut root =
            Root { view, store: &blueprint.store, top, ours, limited, pins: view.pins_by_grant() };
        let is_new = |grant: &&Grant| built.covering(&grant.path).path != grant.path;
        let is_file_shadow = |grant: &&Grant| grant.shadow().is_some_and(|own| !own.is_folder());
        let mut new = view.grants().filter(is_new).filter(|own| !is_file_shadow(own)).peekable();
        root.add_all(iter::from_fn(|| new.next_if(|own| own.shadow().is_none())), rules)?;
        await_shadows()?;
        root.add_all(new, rules)?;
        // These need `/run`, wherever that comes in the order.
        for grant in view.grants().filter(is_file_shadow) {
            root.add_file_shadow(grant, rules).step_at("mount the private copy of", &grant.path)?;
        }
        for folder in blueprint.waiting.iter().map(Path::new) {
            root.add_waiting(folder, rules).step_at("create", folder)?;
        }
        let place = root.our_place(INNER_SOCKET.as_ref());
        let place =
            place.filter(|(access, ..)| blueprint.has_inner_socket && **access == Access::Empty);
        let socket = place.map(|(_, base, path)| listen(base, path, rules)).transpose();
        let socket = socket.step("make the socket for `stockade why`")?;
        root.add_console().step("mount the terminal")?;
        for (path, tree) in
            root.ours.iter().filter(|(path, _)| view.covering(path).access == Access::Empty)
        {
            mount::seal(tree).step_at("make read-only", path)?;
        }
        mount::pivot(&root.top).step("enter the new root").map(|()| socket)
    }

    /// The new root goes on top of the old. Paths from "/" still lead through the old one.
    fn start(view: &'a View, tmp_bytes: Option<u64>) -> io::Result<Self> {
        let grant = view.covering(Path::new("/"));
        let (old, store) = (open_path(CWD, &grant.path)?, &Store::Temporary);
        let (top, ours, pins) = (old.try_clone()?, BTreeMap::new(), view.pins_by_grant());
        // Only an attached mount can be cloned. Between the two roots, it goes with the old one.
        let limited = tmp_bytes.map(mount::limited_tmpfs).transpose()?;
        limited.iter().try_for_each(|tree| mount::attach(tree, &old))?;
        let mut root = Self { view, store, top, ours, limited, pins };
        root.top = root.tree_for(grant)?;
        root.attach(grant, &root.top, &old)?;
        root.keep(grant, root.top.try_clone()?);
        Ok(root)
    }

    fn add_all(
        &mut self,
        grants: impl Iterator<Item = &'a Grant>,
        rules: &mut Rules,
    ) -> Result<(), Error> {
        for grant in grants {
            tracing::debug!(path = %grant.path.display(), access = grant.access.name(), "mounting");
            if let Some(tree) = self.add(grant).step_at("mount", &grant.path)? {
                rules.allow(self.view, grant, &tree).step_at("allow", &grant.path)?;
                self.keep(grant, tree);
            }
        }
        Ok(())
    }

    /// Returns the new mount, if the grant is one.
    fn add(&self, grant: &Grant) -> io::Result<Option<OwnedFd>> {
        let Some((parent, base, path)) = self.our_place(&grant.path) else {
            return again_if_replaced(|| {
                // Programs that edit `/etc` make private drafts there, which soon go.
                let may_go = (&grant.access, grant.reason) == (&Access::Hidden, Reason::RootOnly);
                let target = match self.inside(&grant.path) {
                    Err(error) if may_go && error.kind() == io::ErrorKind::NotFound => {
                        return Ok(None);
                    }
                    target => target?,
                };
                let tree = match grant.access {
                    Access::Hidden => self.blank(&target)?,
                    _ => self.tree_for(grant)?,
                };
                self.attach(grant, &tree, &target).map(|()| Some(tree))
            });
        };
        let store = Some(self.store).filter(|_| *parent == Access::Home);
        // Launches that share a home each have their own, and the home's file stays as it is.
        let is_mounted = store.is_some() && grant.reason == Reason::Briefing;
        if let Some(done) = (!is_mounted).then(|| furnish(grant, store, base, path)).flatten() {
            return done.map(|()| None);
        }
        if let Some(lower) = grant.underlay() {
            return self.add_underlaid(grant, lower, &place::folder(base, path)?).map(Some);
        }
        if (&grant.access, parent) == (&Access::Scratch, &Access::Empty) && self.limited.is_none() {
            let tree = scratch_within(base, path, scratch_mode(&grant.path))?;
            return mount::attach_at(&tree, base, path).map(|()| Some(tree));
        }
        let tree = self.tree_for(grant)?;
        match (parent, is_folder(&tree)?) {
            (Access::Home, true) => self.attach(grant, &tree, &place::folder(base, path)?)?,
            (Access::Home, false) => self.attach(grant, &tree, &place::file(base, path)?)?,
            (_, is_folder) => {
                place::fresh(base, path, is_folder)?;
                match grant.access {
                    Access::Write => self.attach(grant, &tree, &open_path(base, path)?)?,
                    _ => mount::attach_at(&tree, base, path)?,
                }
            }
        }
        Ok(Some(tree))
    }

    /// The temporary folder goes on `target` first, since an overlay is made of attached mounts.
    fn add_underlaid(&self, grant: &Grant, lower: &Path, target: &OwnedFd) -> io::Result<OwnedFd> {
        let scratch = self.temporary(&grant.path, 0o700)?;
        mount::attach(&scratch, target)?;
        let tree = mount::overlay(&open_path(CWD, lower)?, &scratch).map_err(|cause| {
            io::Error::other(format!(
                "{cause}; this host cannot overlay {}, so drop --caches",
                lower.display()
            ))
        })?;
        mount::attach(&tree, &scratch).map(|()| tree)
    }

    fn add_file_shadow(&self, grant: &Grant, rules: &mut Rules) -> io::Result<()> {
        let shadow = grant.shadow().ok_or(Errno::INVAL)?;
        let inside = shadow.inside();
        let (_, base, path) = self.our_place(&inside).ok_or(Errno::INVAL)?;
        let [folder, cover] = shadow::install(shadow, &grant.path, base, path)?;
        rules.allow_own(folder, &Access::Write)?;
        again_if_replaced(|| mount::attach(&cover, self.inside(&grant.path)?))
    }

    fn add_waiting(&self, folder: &Path, rules: &mut Rules) -> io::Result<()> {
        let (_, base, path) = self.our_place(folder).ok_or(Errno::INVAL)?;
        place::fresh(base, path, true)?;
        rules.allow_own(open_path(base, path)?, &Access::Write)
    }

    /// If `path` lies in a mount of ours: what that is, the mount, and the way from there.
    fn our_place<'p>(&self, path: &'p Path) -> Option<(&Access, BorrowedFd<'_>, &'p Path)> {
        let parent = self.view.parent_of(path);
        let tree = self.ours.get(&*parent.path)?;
        Some((&parent.access, tree.as_fd(), relative(path, &parent.path)))
    }

    fn tree_for(&self, grant: &Grant) -> io::Result<OwnedFd> {
        let path = &grant.path;
        let source = || match self.view.parent_of(path).access {
            Access::Processes => self.inside(path),
            _ => Ok(open_path(CWD, grant.source())?),
        };
        let devices = if path.starts_with("/dev") { MountAttrFlags::empty() } else { NO_DEVICES };
        if let Some(shadow) = grant.shadow() {
            return shadow::folder(shadow);
        }
        match &grant.access {
            Access::Write => mount::clone(source()?, devices),
            // A read-only mount stops chmod, but not a connect or a write to a device.
            Access::Read | Access::Socket => mount::clone(source()?, READ_ONLY | devices),
            Access::Device => mount::clone(source()?, READ_ONLY | NO_EXEC),
            Access::Empty => mount::tmpfs(0o755),
            Access::Scratch => self.temporary(path, scratch_mode(path)),
            Access::Home => match self.store.path() {
                Some(store) => mount::clone(open_path(CWD, &store)?, NO_DEVICES),
                None => self.temporary(path, 0o700),
            },
            Access::Processes => mount::procfs(),
            Access::Terminals => {
                mount::create("devpts", &[("ptmxmode", "666"), ("mode", "620")], NO_EXEC)
            }
            Access::Hidden => self.blank(&self.inside(path)?),
            Access::Copy(contents) => match self.our_place(&copy::place_for(path)) {
                Some((Access::Empty, base, place)) => {
                    copy::mountable_at(base, place, Contents::of(grant, contents))
                }
                _ => copy::mountable(Contents::of(grant, contents)),
            },
            Access::List | Access::Link(_) => Err(Errno::INVAL.into()),
        }
    }

    /// As `mount::blank`, but hidden folders share one closed folder, which costs less than a filesystem each.
    fn blank(&self, target: &OwnedFd) -> io::Result<OwnedFd> {
        match self.our_place(&Path::new(SHADOWS_INSIDE).join("closed")) {
            Some((Access::Empty, base, path)) if is_folder(target)? => {
                folder_within(base, path, 0, READ_ONLY)
            }
            _ => mount::blank(target),
        }
    }

    /// An empty, writable folder for the grant at `path`.
    fn temporary(&self, path: &Path, mode: u32) -> io::Result<OwnedFd> {
        let Some(limited) = &self.limited else { return mount::tmpfs(mode) };
        let name = Sha1::from(path.as_os_str().as_bytes()).digest().to_string();
        scratch_within(limited.as_fd(), name.as_ref(), mode)
    }

    fn attach(&self, grant: &Grant, tree: &OwnedFd, target: &OwnedFd) -> io::Result<()> {
        if grant.access == Access::Write {
            self.pin_below(grant, target)?;
        }
        mount::attach(tree, target)
    }

    fn keep(&mut self, grant: &'a Grant, tree: OwnedFd) {
        if matches!(grant.access, Access::Empty | Access::Scratch | Access::Home) {
            self.ours.insert(&grant.path, tree);
        }
    }

    /// The kernel will not rename or remove a mount point, even one that is only so in a mount
    /// that is covered. So pins go in a copy that the real mount then covers, and no mount
    /// boundary appears in the way of `rename` and `link`.
    fn pin_below(&self, grant: &Grant, target: &OwnedFd) -> io::Result<()> {
        let Some(pins) = self.pins.get(&*grant.path) else { return Ok(()) };
        let covered = mount::clone(open_path(CWD, &grant.path)?, READ_ONLY)?;
        mount::attach(&covered, target)?;
        let open = |base: BorrowedFd<'_>, path: &Path| {
            open_resolved(base, path, OFlags::PATH | OFlags::NOFOLLOW, ResolveFlags::NO_SYMLINKS)
        };
        for pin in pins.iter().rev() {
            // From the host's tree: a clone from the copy would repeat the pins below this one.
            let tree = mount::clone(open(CWD, pin)?, READ_ONLY)?;
            mount::attach(tree, open(covered.as_fd(), relative(pin, &grant.path))?)?;
        }
        Ok(())
    }

    /// The caller's terminal is not in our `/dev/pts`. `ttyname` finds it here instead.
    fn add_console(&self) -> io::Result<()> {
        let console = Path::new("/dev/console");
        let parent = self.view.covering(console);
        let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
        let name = streams
            .into_iter()
            .find_map(|stream| rustix::termios::ttyname(stream, Vec::new()).ok());
        let (Some(name), Some(base)) = (name, self.ours.get(&*parent.path)) else {
            return Ok(());
        };
        let terminal = open_path(CWD, Path::new(std::ffi::OsStr::from_bytes(name.as_bytes())))?;
        let target = place::file(base.as_fd(), relative(console, &parent.path))?;
        mount::attach(mount::clone(terminal, READ_ONLY | NO_EXEC)?, target)
    }

    fn inside(&self, path: &Path) -> io::Result<OwnedFd> {
        Ok(open_path(self.top.as_fd(), relative(path, Path::new("/")))?)
    }
}

/// A listener at `path` below `base`. It changes the working directory.
fn listen(base: BorrowedFd<'_>, path: &Path, rules: &mut Rules) -> io::Result<OwnedFd> {
    place::fresh(base, path.parent().unwrap_or(path), true)?;
    rustix::process::fchdir(base)?;
    let listener = UnixListener::bind(path)?;
    rules.allow_own(open_path(base, path)?, &Access::Socket).map(|()| listener.into())
}

/// The host may rename another file onto one that we have opened, which can then take no mount.
fn again_if_replaced<T>(mount: impl Fn() -> io::Result<T>) -> io::Result<T> {
    const ATTEMPTS: usize = 16;
    let is_gone = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    (1..ATTEMPTS)
        .map(|_| mount())
        .find(|own| !own.as_ref().is_err_and(is_gone))
        .unwrap_or_else(mount)
}

fn scratch_within(base: BorrowedFd<'_>, path: &Path, mode: u32) -> io::Result<OwnedFd> {
    folder_within(base, path, mode, MountAttrFlags::empty())
}

/// A mount of a new folder below `base`, which costs half as much as a new filesystem.
fn folder_within(
    base: BorrowedFd<'_>,
    path: &Path,
    mode: u32,
    flags: MountAttrFlags,
) -> io::Result<OwnedFd> {
    place::fresh(base, path, true)?;
    fs::chmodat(base, path, Mode::from(mode), AtFlags::empty())?;
    mount::clone(open_path(base, path)?, flags | NO_DEVICES)
}

fn scratch_mode(path: &Path) -> u32 {
    if path.starts_with("/run") { 0o700 } else { 0o1777 }
}

pub(super) fn relative<'p>(path: &'p Path, base: &Path) -> &'p Path {
    path.strip_prefix(base).unwrap_or(path)
}
