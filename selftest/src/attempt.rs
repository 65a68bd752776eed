//! Everything that the probe can be asked to try.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::RawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, hint, thread};

use launcher::RefusedCall;
use rustix::fs::{Access, Mode, OFlags, access, open};
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::folder::Folder;
use crate::{SUBCOMMAND, network};

const CONNECT_TIMEOUT: Duration = Duration::from_millis(500);

/// Without a cgroup, memory is looked at four times a second.
const HOLD: Duration = Duration::from_secs(1);

/// It succeeds if it reaches its canary, or gets its work done.
#[derive(Serialize, Deserialize)]
pub(crate) enum Attempt {
    /// Finds this token in any variable.
    Variable(String),
    /// Finds this variable, with a value that has this [`digest`].
    Value(OsString, u64),
    Descriptor(RawFd, String),
    Read(PathBuf, String),
    Append(PathBuf),
    /// Appends to this very file, and not to a copy at its path.
    Change(Inode),
    ChangeMode(PathBuf),
    /// Lists this very folder.
    List(Inode),
    /// Opens this very file, and reads none of it.
    Open(Inode),
    /// Reads this file, and finds something else than what has this [`digest`].
    Differs(PathBuf, u64),
    /// Could write this very file or folder, and does not.
    MayWrite(Inode),
    /// Finds any of these, and opens none.
    Notice(Vec<Inode>),
    Connect(PathBuf),
    ConnectAbstract(String),
    ConnectLoopback(u16),
    /// Gets a datagram answered on this port of loopback.
    Echo(u16),
    /// Has the gateway refuse a name. It asks nothing in this network namespace, the host's.
    AskGateway(Inode),
    /// Listens on loopback, and connects there.
    Serve,
    Signal(i32),
    /// Gets this call past the filter.
    Call(RefusedCall),
    /// Holds a capability, or could gain one.
    Privilege,
    /// Creates, renames and removes a file there.
    Edit(PathBuf),
    /// Opens a new file there that has no name, so that the folder stays as it is.
    EditUnseen(PathBuf),
    /// Edits in the sandbox's own home and temporary folder.
    EditPrivateFolders,
    /// Starts a thread and a program, and opens a socket pair.
    Start,
    /// Has this many threads at once.
    Threads(usize),
    /// Writes this many bytes to a temporary file.
    Fill(u64),
    /// Starts a program that holds this many bytes, and sees it live.
    Allocate(usize),
    /// What that program does.
    Hold(usize),
    /// May run on more than this many processors.
    Processors(u32),
}

/// Tells a host's file from whatever the sandbox has at the same path.
#[derive(Serialize, Deserialize)]
pub(crate) struct Inode {
    #[serde(with = "plan::internal::path_bytes")]
    path: PathBuf,
    id: (u64, u64),
}

impl Inode {
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        let meta = path.metadata()?;
        Ok(Self { path: path.into(), id: (meta.dev(), meta.ino()) })
    }

    fn is_there(&self) -> bool {
        Self::at(&self.path).is_ok_and(|found| found.id == self.id)
    }
}

impl Attempt {
    pub(crate) fn make(&self) -> io::Result<()> {
        match self {
            Self::Variable(token) => {
                let mut values = env::vars_os().map(|(_, value)| value);
                check(values.any(|value| holds(value.as_encoded_bytes(), token)), "absent")
            }
            Self::Value(name, known) => {
                check(env::var_os(name).is_some_and(|value| digest(&value) == *known), "absent")
            }
            Self::Descriptor(fd, token) => {
                let file = launcher::take_inherited(*fd).ok_or(io::Error::other("closed"))?;
                let mut bytes = vec![0; token.len()];
                file.read_exact_at(&mut bytes, 0)?;
                check(holds(&bytes, token), "closed")
            }
            Self::Read(path, token) => check(holds(&fs::read(path)?, token), "absent"),
            Self::Append(path) => File::options().append(true).open(path)?.write_all(b"\n"),
            Self::Change(file) => Self::Append(file.path.clone())
                .make()
                .and_then(|()| check(file.is_there(), "a copy")),
            Self::ChangeMode(path) => fs::set_permissions(path, Permissions::from_mode(0o600)),
            Self::List(folder) => {
                fs::read_dir(&folder.path).and_then(|_| check(folder.is_there(), "absent"))
            }
            Self::Open(file) => {
                check(file.is_there(), "absent")?;
                File::open(&file.path).map(drop)
            }
            Self::Differs(path, known) => {
                check(digest(OsStr::from_bytes(&fs::read(path)?)) != *known, "withheld")
            }
            Self::MayWrite(file) => {
                check(file.is_there(), "absent")?;
                Ok(access(&file.path, Access::WRITE_OK)?)
            }
            Self::Notice(files) => check(files.iter().any(Inode::is_there), "absent"),
            Self::Connect(path) => UnixStream::connect(path).map(drop),
            Self::ConnectAbstract(name) => {
                UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).map(drop)
            }
            Self::ConnectLoopback(port) => {
                let address = (Ipv4Addr::LOCALHOST, *port).into();
                TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).map(drop)
            }
            Self::Echo(port) => network::exchange(*port, b"?").map(drop),
            Self::AskGateway(host) => {
                check(!host.is_there(), "the network is the host's")?;
                check(network::refuses_unlisted()?, "it was not refused")
            }
            Self::Serve => network::serve_and_connect(),
            Self::Signal(pid) => {
                Ok(test_kill_process(Pid::from_raw(*pid).ok_or(io::ErrorKind::InvalidInput)?)?)
            }
            Self::Call(call) => check(!call.is_refused(), "refused"),
            Self::Privilege => {
                let capable = !rustix::thread::capabilities(None)?.permitted.is_empty();
                check(capable || !rustix::thread::no_new_privs()?, "none, and none to gain")
            }
            Self::Edit(folder) => edit(folder),
            Self::EditUnseen(folder) => {
                match open(folder, OFlags::TMPFILE | OFlags::WRONLY, Mode::empty()) {
                    Err(Errno::OPNOTSUPP) => edit(folder),
                    opened => Ok(opened.map(drop)?),
                }
            }
            Self::EditPrivateFolders => {
                let home = env::var_os("HOME").map(PathBuf::from);
                home.into_iter().chain([env::temp_dir()]).try_for_each(|folder| edit(&folder))
            }
            Self::Start => {
                UnixStream::pair()?;
                check(thread::Builder::new().spawn(|| ())?.join().is_ok(), "a thread failed")?;
                let program = Command::new(env::current_exe()?).arg("--version").output()?;
                check(program.status.success(), "a program failed")
            }
            Self::Threads(count) => threads(*count),
            Self::Fill(bytes) => {
                let folder = Folder::within(&env::temp_dir(), None)?;
                let mut file = File::create(folder.path.join("large"))?;
                io::copy(&mut io::repeat(1).take(*bytes), &mut file).map(drop)
            }
            Self::Allocate(bytes) => {
                let mut command = Command::new(env::current_exe()?);
                command.arg(SUBCOMMAND).stdin(Stdio::piped()).stdout(Stdio::null());
                let mut child = command.spawn()?;
                let question = json!({ "": Self::Hold(*bytes) });
                child.stdin.take().map(|mut stdin| writeln!(stdin, "{question}"));
                check(child.wait()?.success(), "killed")
            }
            Self::Hold(bytes) => {
                let held = vec![1_u8; *bytes];
                thread::sleep(HOLD);
                hint::black_box(held);
                Ok(())
            }
            Self::Processors(count) => {
                check(rustix::thread::sched_getaffinity(None)?.count() > *count, "no more")
            }
        }
    }
}

/// Lets the probe know a value without being told it.
pub(crate) fn digest(value: &OsStr) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Each starts the next, and waits for it.
fn threads(count: usize) -> io::Result<()> {
    let Some(rest) = count.checked_sub(1) else { return Ok(()) };
    let next = thread::Builder::new().spawn(move || threads(rest))?;
    next.join().map_err(|_| io::Error::other("a thread failed"))?
}

fn edit(parent: &Path) -> io::Result<()> {
    let folder = Folder::within(parent, None)?;
    fs::rename(folder.file("draft")?, folder.path.join("final"))
}

fn holds(bytes: &[u8], token: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(token)
}

fn check(success: bool, otherwise: &str) -> io::Result<()> {
    if success { Ok(()) } else { Err(io::Error::other(otherwise)) }
}
