//! Builds the new root from the plan's grants, each folder before what is in it.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use plan::{Access, Grant, Plan, Store};
use rustix::fs::{self, AtFlags, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::MountAttrFlags;

use super::mount::{self, NO_DEVICES, NO_EXEC, READ_ONLY};
use super::{copy, place, shadow};
use crate::error::{Error, Step};
use crate::landlock::Rules;
use crate::open::{is_folder, open_path, open_resolved};

struct Root<'a> {
    plan: &'a Plan,
    top: OwnedFd,
    /// The mounts that are not the host's. Only in these is anything ever created.
    ours: Vec<(&'a Grant, OwnedFd)>,
    /// By the writable grant that each lies in.
    pins: BTreeMap<&'a Path, Vec<&'a Path>>,
}

/// Each mount gets its Landlock rule while it is open.
pub(crate) fn build(plan: &Plan, rules: &mut Rules<'_>) -> Result<(), Error> {
    mount::stop_propagation().step("make the mounts private")?;
    let mut root = Root::start(plan).step("mount the new root")?;
    let is_file_shadow = |grant: &&Grant| grant.shadow().is_some_and(|own| !own.is_folder());
    for grant in plan.view.grants().skip(1).filter(|grant| !is_file_shadow(grant)) {
        tracing::debug!(path = %grant.path.display(), access = grant.access.name(), "mounting");
        if let Some(tree) = root.add(grant).step_at("mount", &grant.path)? {
            rules.allow(&grant.path, &tree).step_at("allow", &grant.path)?;
            root.keep(grant, tree);
        }
    }
    // These need `/run`, wherever that comes in the order.
    for grant in plan.view.grants().filter(is_file_shadow) {
        root.add_file_shadow(grant, rules).step_at("mount the private copy of", &grant.path)?;
    }
    root.add_console().step("mount the terminal")?;
    for (grant, tree) in root.ours.iter().filter(|(grant, _)| grant.access == Access::Empty) {
        mount::seal(tree).step_at("make read-only", &grant.path)?;
    }
    mount::pivot(&root.top).step("enter the new root")
}

/// Without namespaces, all that is left to build is what the private home should hold.
pub(crate) fn furnish_home(plan: &Plan) -> Result<(), Error> {
    let path = &plan.home.path;
    let home = open_path(CWD, path).step_at("open", path)?;
    for grant in plan.view.grants() {
        let Ok(inner) = grant.path.strip_prefix(path) else { continue };
        furnish(plan, grant, home.as_fd(), inner).transpose().step_at("create", &grant.path)?;
    }
    Ok(())
}

/// Makes a link or a copy at `path` below `base`. `None` for a grant that is neither.
fn furnish(
    plan: &Plan,
    grant: &Grant,
    base: BorrowedFd<'_>,
    path: &Path,
) -> Option<io::Result<()>> {
    let store =
        Some(&plan.home.store).filter(|_| plan.view.parent_of(&grant.path).access == Access::Home);
    Some(match (&grant.access, store) {
        (Access::Link(text), None) if plan.layers.namespaces => place::fresh_link(base, path, text),
        (Access::Link(text), _) => place::link(base, path, text),
        (Access::Copy(contents), None | Some(Store::Temporary)) => {
            copy::write(base, path, contents)
        }
        (Access::Copy(contents), Some(store)) => {
            copy::update(base, path, contents, matches!(store, Store::Folder(_)))
        }
        _ => return None,
    })
}

/// Tries the calls that [`build`] needs, and returns whether a fresh `/proc` works.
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
    /// The new root goes on top of the old. Paths from "/" still lead through the old one.
    fn start(plan: &'a Plan) -> io::Result<Self> {
        let grant = plan.view.covering(Path::new("/"));
        let old = open_path(CWD, &grant.path)?;
        let mut root =
            Self { plan, top: old.try_clone()?, ours: Vec::new(), pins: plan.view.pins_by_grant() };
        root.top = root.tree_for(grant)?;
        root.attach(grant, &root.top, &old)?;
        root.keep(grant, root.top.try_clone()?);
        Ok(root)
    }

    /// Returns the new mount, if the grant is one.
    fn add(&self, grant: &Grant) -> io::Result<Option<OwnedFd>> {
        let Some((parent, base, path)) = self.our_place(&grant.path) else {
            let tree = self.tree_for(grant)?;
            return self.attach(grant, &tree, &self.inside(&grant.path)?).map(|()| Some(tree));
        };
        if let Some(done) = furnish(self.plan, grant, base, path) {
            return done.map(|()| None);
        }
        if (&grant.access, parent) == (&Access::Scratch, &Access::Empty) {
            return scratch_within(base, path, scratch_mode(&grant.path)).map(Some);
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

    fn add_file_shadow(&self, grant: &Grant, rules: &mut Rules<'_>) -> io::Result<()> {
        let shadow = grant.shadow().ok_or(Errno::INVAL)?;
        let inside = shadow.inside();
        let (_, base, path) = self.our_place(&inside).ok_or(Errno::INVAL)?;
        let [folder, cover] = shadow::install(shadow, &grant.path, base, path)?;
        rules.allow_shadow(folder)?;
        mount::attach(cover, self.inside(&grant.path)?)
    }

    /// If `path` lies in a mount of ours: what that is, the mount, and the way from there.
    fn our_place<'p>(&self, path: &'p Path) -> Option<(&Access, BorrowedFd<'_>, &'p Path)> {
        let parent = self.plan.view.parent_of(path);
        let (_, tree) = self.ours.iter().find(|(own, _)| ptr::eq(*own, parent))?;
        Some((&parent.access, tree.as_fd(), relative(path, &parent.path)))
    }

    fn tree_for(&self, grant: &Grant) -> io::Result<OwnedFd> {
        let path = &grant.path;
        let source = || match self.plan.view.parent_of(path).access {
            Access::Processes => self.inside(path),
            _ => Ok(open_path(CWD, path)?),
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
            Access::Scratch => mount::tmpfs(scratch_mode(path)),
            Access::Home => match self.plan.home.store.path() {
                Some(store) => mount::clone(open_path(CWD, &store)?, NO_DEVICES),
                None => mount::tmpfs(0o700),
            },
            Access::Processes => mount::procfs(),
            Access::Terminals => {
                mount::create("devpts", &[("ptmxmode", "666"), ("mode", "620")], NO_EXEC)
            }
            Access::Hidden => mount::blank(&self.inside(path)?),
            Access::Copy(contents) => copy::mountable(contents),
            Access::List | Access::Link(_) => Err(Errno::INVAL.into()),
        }
    }

    fn attach(&self, grant: &Grant, tree: &OwnedFd, target: &OwnedFd) -> io::Result<()> {
        if grant.access == Access::Write {
            self.pin_below(grant, target)?;
        }
        mount::attach(tree, target)
    }

    fn keep(&mut self, grant: &'a Grant, tree: OwnedFd) {
        if matches!(grant.access, Access::Empty | Access::Scratch | Access::Home) {
            self.ours.push((grant, tree));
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
        let parent = self.plan.view.covering(console);
        let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
        let name = streams
            .into_iter()
            .find_map(|stream| rustix::termios::ttyname(stream, Vec::new()).ok());
        let (Some(name), Some((_, base))) =
            (name, self.ours.iter().find(|(own, _)| own.path == parent.path))
        else {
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

/// A writable view of a new folder below `base`, which costs half as much as a new filesystem.
fn scratch_within(base: BorrowedFd<'_>, path: &Path, mode: u32) -> io::Result<OwnedFd> {
    place::fresh(base, path, true)?;
    fs::chmodat(base, path, Mode::from(mode), AtFlags::empty())?;
    let tree = mount::clone(open_path(base, path)?, NO_DEVICES)?;
    mount::attach_at(&tree, base, path).map(|()| tree)
}

fn scratch_mode(path: &Path) -> u32 {
    if path.starts_with("/run") { 0o700 } else { 0o1777 }
}

fn relative<'p>(path: &'p Path, base: &Path) -> &'p Path {
    path.strip_prefix(base).unwrap_or(path)
}
