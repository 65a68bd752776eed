//! The plan's grants as Landlock rules.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::{io, ptr};

use landlock::{ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath};
use landlock::{Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope};
use plan::{Access, Grant, Layers, Obstacle, View};
use rustix::fs::{CWD, OFlags};
use rustix::io::Errno;

use crate::descriptors;
use crate::error::{Error, Step, checked};
use crate::open::{is_folder, open_path};

/// The newest ABI that adds a right which stockade uses.
const NEWEST_USED: u8 = 9;

/// The highest ABI whose rights the kernel accepts. Some kernels report more than they take.
pub(crate) fn probe() -> Result<Result<u8, Obstacle>, Error> {
    const VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the kernel reads no attributes.
    let reported =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    let reported = match checked(reported).step("ask for Landlock") {
        Ok(abi) => u8::try_from(abi).unwrap_or(u8::MAX),
        Err(error) => {
            return Ok(Err(match error.lasting()?.errno {
                Some(Errno::OPNOTSUPP) => Obstacle::LandlockOff,
                Some(Errno::NOSYS) => Obstacle::NoLandlock,
                _ => Obstacle::LandlockRefused,
            }));
        }
    };
    for abi in (1..=reported).rev() {
        match ruleset(abi).map_err(as_errno).step("start a Landlock ruleset") {
            Ok(_) => return Ok(Ok(abi)),
            Err(error) => drop(error.lasting()?),
        }
    }
    Ok(Err(Obstacle::LandlockRefused))
}

/// A plan's rules, as far as they are made.
pub(crate) struct Rules {
    layers: Layers,
    /// `None` for a plan without Landlock.
    ruleset: Option<RulesetCreated>,
    /// The paths of the grants that have their rule.
    done: BTreeSet<OsString>,
}

impl Rules {
    pub(crate) fn new(layers: Layers) -> Result<Self, Error> {
        let ruleset = (layers.landlock > 0).then(|| ruleset(layers.landlock)).transpose();
        let ruleset = ruleset.map_err(io::Error::other).step("start a Landlock ruleset")?;
        Ok(Self { layers, ruleset, done: BTreeSet::new() })
    }

    /// Makes the rule for a `grant` of `view`, which is open as `file`.
    pub(crate) fn allow(&mut self, view: &View, grant: &Grant, file: impl AsFd) -> io::Result<()> {
        let Some(rights) = self.wanted(view, grant) else { return Ok(()) };
        self.done.insert(grant.path.clone().into());
        self.add(file, rights)
    }

    /// The rights of a grant that still needs a rule.
    fn wanted(&self, view: &View, grant: &Grant) -> Option<BitFlags<AccessFs>> {
        let Layers { landlock: abi, namespaces, .. } = self.layers;
        let rights_of = |grant: &Grant| rights(&grant.access, known(abi), namespaces);
        let (own, parent) = (rights_of(grant), view.parent_of(&grant.path));
        let inherited = !ptr::eq(parent, grant) && rights_of(parent).contains(own);
        (!own.is_empty() && !inherited && !self.done.contains(grant.path.as_os_str()))
            .then_some(own)
    }

    /// Makes the rule for something of ours that is no grant, such as a shadow's folder.
    pub(crate) fn allow_own(&mut self, file: impl AsFd, access: &Access) -> io::Result<()> {
        self.add(file, rights(access, known(self.layers.landlock), true))
    }

    /// Makes the rules that are left.
    pub(crate) fn complete(&mut self, view: &View) -> Result<(), Error> {
        if self.ruleset.is_none() {
            return Ok(());
        }
        for grant in view.grants() {
            let (path, Some(rights)) = (&grant.path, self.wanted(view, grant)) else { continue };
            match open_path(CWD, path) {
                // What cannot be reached needs no rule.
                Err(Errno::NOENT | Errno::ACCESS) => {}
                file => self.add(file.step_at("open", path)?, rights).step_at("allow", path)?,
            }
        }
        Ok(())
    }

    /// `> /dev/stderr` opens the stream's file again, wherever that is.
    pub(crate) fn allow_streams(&mut self, kept: &BTreeSet<RawFd>) -> Result<(), Error> {
        let mut streams = descriptors::passed(kept).filter_map(descriptors::inherited);
        streams.try_for_each(|fd| self.allow_reopening(fd)).step("allow a stream to be reopened")
    }

    /// The kernel's ruleset, to which later rules are added too. `None` without Landlock.
    pub(crate) fn descriptor(&self) -> Result<Option<OwnedFd>, Error> {
        let copy = |ruleset: &RulesetCreated| {
            Option::from(ruleset.try_clone()?).ok_or(io::Error::from(Errno::BADF))
        };
        self.ruleset.as_ref().map(copy).transpose().step("copy the Landlock ruleset")
    }

    fn allow_reopening(&mut self, fd: impl AsFd) -> io::Result<()> {
        let flags = rustix::fs::fcntl_getfl(&fd)?;
        let write = AccessFs::WriteFile | AccessFs::Truncate;
        let rights = match flags & OFlags::RWMODE {
            _ if flags.contains(OFlags::PATH) => return Ok(()),
            OFlags::WRONLY => write,
            OFlags::RDWR => write | AccessFs::ReadFile,
            _ => AccessFs::ReadFile.into(),
        };
        match self.add(fd, rights | AccessFs::IoctlDev) {
            // Pipes, sockets and memory files are in no filesystem, and Landlock lets them be.
            Err(error) if error.raw_os_error() == Some(libc::EBADFD) => Ok(()),
            result => result,
        }
    }

    fn add(&mut self, file: impl AsFd, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let Some(ruleset) = &mut self.ruleset else { return Ok(()) };
        let abi = known(self.layers.landlock);
        let possible =
            if is_folder(&file)? { AccessFs::from_all(abi) } else { AccessFs::from_file(abi) };
        if !rights.intersects(possible) {
            return Ok(());
        }
        let added = ruleset.add_rule(PathBeneath::new(file, rights & possible));
        added.map(drop).map_err(as_errno)
    }
}

/// Confines this process to `ruleset`, whichever process made its rules.
pub(crate) fn apply(ruleset: Option<&OwnedFd>) -> Result<(), Error> {
    let Some(ruleset) = ruleset else { return Ok(()) };
    // SAFETY: this call takes only numbers.
    let applied =
        unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) };
    checked(applied).map(drop).step("apply Landlock")
}

fn rights(access: &Access, abi: ABI, namespaces: bool) -> BitFlags<AccessFs> {
    use AccessFs::{
        IoctlDev, MakeBlock, MakeChar, ReadDir, ReadFile, ResolveUnix, Truncate, WriteFile,
    };
    match access {
        Access::Read | Access::Copy(_) => AccessFs::from_read(abi),
        // The sandbox's own sockets need no right, and a folder's grant must not open the host's.
        Access::Write | Access::Scratch | Access::Home => {
            AccessFs::from_all(abi) & !(ResolveUnix | MakeBlock | MakeChar)
        }
        Access::Device | Access::Terminals | Access::Processes => {
            ReadDir | ReadFile | WriteFile | Truncate | IoctlDev
        }
        Access::Socket => ResolveUnix.into(),
        Access::List => ReadDir.into(),
        Access::Empty if namespaces => ReadDir.into(),
        Access::Empty | Access::Hidden | Access::Link(_) => BitFlags::EMPTY,
    }
}

/// A ruleset that denies all that `abi` can. Nothing is left to the crate's best effort.
fn ruleset(abi: u8) -> Result<RulesetCreated, RulesetError> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let files = strict.handle_access(AccessFs::from_all(known(abi)))?;
    let scopes = Scope::from_all(known(abi));
    if scopes.is_empty() { files } else { files.scope(scopes)? }.create()
}

fn as_errno(error: RulesetError) -> io::Error {
    io::Error::from_raw_os_error(*landlock::Errno::from(error))
}

fn known(abi: u8) -> ABI {
    ABI::from(i32::from(abi.min(NEWEST_USED)))
}
