//! The plan's grants as Landlock rules.

use std::io;
use std::os::fd::AsFd;

use landlock::{ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath};
use landlock::{Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope};
use plan::{Access, Plan};
use rustix::fs::{CWD, FileType, OFlags};
use rustix::io::Errno;

use crate::error::{Error, Step};
use crate::{descriptors, root};

/// The newest ABI that adds a right which stockade uses.
const NEWEST_USED: u8 = 9;

/// The highest ABI whose rights the kernel accepts. Some kernels report more than they take.
pub(crate) fn probe() -> Result<u8, String> {
    const VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the kernel reads no attributes.
    let reported =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) };
    let Ok(reported) = u8::try_from(reported) else {
        return Err(match io::Error::last_os_error().raw_os_error() {
            Some(libc::EOPNOTSUPP) => "Landlock is switched off in this kernel".into(),
            Some(libc::ENOSYS) => "this kernel has no Landlock".into(),
            _ => "this host refuses Landlock".into(),
        });
    };
    (1..=reported)
        .rev()
        .find(|abi| ruleset(*abi).is_ok())
        .ok_or("this host refuses Landlock".into())
}

pub(crate) fn apply(plan: &Plan) -> Result<(), Error> {
    if plan.layers.landlock == 0 {
        return Ok(());
    }
    let abi = known(plan.layers.landlock);
    let mut rules =
        ruleset(plan.layers.landlock).map_err(io::Error::other).step("start a Landlock ruleset")?;
    for grant in plan.view.grants() {
        let rights = rights(&grant.access, abi, plan.layers.namespaces);
        let around = plan.view.around(&grant.path);
        let inherited = around.path != grant.path
            && self::rights(&around.access, abi, plan.layers.namespaces).contains(rights);
        if !rights.is_empty() && !inherited {
            match root::open_path(CWD, &grant.path) {
                // What cannot be reached needs no rule.
                Err(Errno::NOENT | Errno::ACCESS) => {}
                file => allow(&mut rules, file.step_at("open", &grant.path)?, rights, abi)
                    .step_at("allow", &grant.path)?,
            }
        }
    }
    // `> /dev/stderr` opens the stream's file again, wherever that is.
    for fd in descriptors::passed(plan).filter_map(descriptors::inherited) {
        allow_reopening(&mut rules, fd, abi).step("allow a stream to be reopened")?;
    }
    rules.restrict_self().map(drop).map_err(io::Error::other).step("apply Landlock")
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

fn allow_reopening(rules: &mut RulesetCreated, fd: impl AsFd, abi: ABI) -> io::Result<()> {
    let flags = rustix::fs::fcntl_getfl(&fd)?;
    let write = AccessFs::WriteFile | AccessFs::Truncate;
    let rights = match flags & OFlags::RWMODE {
        _ if flags.contains(OFlags::PATH) => return Ok(()),
        OFlags::WRONLY => write,
        OFlags::RDWR => write | AccessFs::ReadFile,
        _ => AccessFs::ReadFile.into(),
    };
    match allow(rules, fd, rights | AccessFs::IoctlDev, abi) {
        // Pipes, sockets and memory files are in no filesystem, and Landlock lets them be.
        Err(error) if error.raw_os_error() == Some(libc::EBADFD) => Ok(()),
        result => result,
    }
}

fn allow(
    rules: &mut RulesetCreated,
    file: impl AsFd,
    rights: BitFlags<AccessFs>,
    abi: ABI,
) -> io::Result<()> {
    let is_folder = FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode).is_dir();
    let rights =
        rights & if is_folder { AccessFs::from_all(abi) } else { AccessFs::from_file(abi) };
    if rights.is_empty() {
        return Ok(());
    }
    let added = rules.add_rule(PathBeneath::new(file, rights));
    added.map(drop).map_err(|error| io::Error::from_raw_os_error(*landlock::Errno::from(error)))
}

/// A ruleset that denies all that `abi` can. Nothing is left to the crate's best effort.
fn ruleset(abi: u8) -> Result<RulesetCreated, RulesetError> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let files = strict.handle_access(AccessFs::from_all(known(abi)))?;
    let scopes = Scope::from_all(known(abi));
    if scopes.is_empty() { files } else { files.scope(scopes)? }.create()
}

fn known(abi: u8) -> ABI {
    ABI::from(i32::from(abi.min(NEWEST_USED)))
}
