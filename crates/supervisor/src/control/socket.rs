//! The control socket. Whoever reaches it can run commands in the sandbox.
//!
//! Hiding a socket file is not enough: without namespaces, an old Landlock lets a sandbox connect to
//! any. So this one has no name. Its file is deleted, and is left only as a descriptor of the
//! supervisor's, at `/proc/PID/fd/N`. To follow that link takes the right to trace the supervisor,
//! which the kernel denies from any Landlock domain and from any user namespace that the supervisor
//! is not in, and every sandbox is in one or the other.
//!
//! A sandbox that may write the state folder could catch the file in the moment that it has a name.
//! So a client must also show a key, which it can read only through `/proc` too.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::process;

use rustix::fs::{AtFlags, MemfdFlags, Mode, OFlags, memfd_create, openat, unlinkat};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};

/// Its name for that moment. No sandbox's name starts with a dot.
const PASSING_NAME: &str = ".socket";
const BACKLOG: i32 = 1024;

pub(super) type Key = [u8; 16];

pub(super) struct ControlSocket {
    pub(super) listener: OwnedFd,
    pub(super) key: Key,
    file: OwnedFd,
    key_file: File,
}

/// Where a client finds one.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(super) struct Address {
    pub(super) pid: u32,
    socket: RawFd,
    key: RawFd,
}

impl ControlSocket {
    /// For the sandbox `id`. The caller holds the lock of `folder`.
    pub(super) fn new(folder: &File, id: &str) -> io::Result<Self> {
        let mut key = Key::default();
        getrandom(&mut key, GetRandomFlags::empty())?;
        let mut key_file = File::from(memfd_create(format!("stockade-{id}"), MemfdFlags::CLOEXEC)?);
        key_file.write_all(&key)?;

        let listener = socket()?;
        unlinkat(folder, PASSING_NAME, AtFlags::empty()).ok();
        // The folder's own path may be too long for a socket's address.
        net::bind(
            &listener,
            &SocketAddrUnix::new(format!("/proc/self/fd/{}/{PASSING_NAME}", folder.as_raw_fd()))?,
        )?;
        let file = openat(
            folder,
            PASSING_NAME,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        );
        unlinkat(folder, PASSING_NAME, AtFlags::empty())?;
        net::listen(&listener, BACKLOG)?;
        Ok(Self { listener, key, file: file?, key_file })
    }

    pub(super) fn address(&self) -> Address {
        Address {
            pid: process::id(),
            socket: self.file.as_raw_fd(),
            key: self.key_file.as_raw_fd(),
        }
    }
}

impl Address {
    /// Fails unless that process is the supervisor of the sandbox `id`.
    pub(super) fn connect(self, id: &str) -> io::Result<(OwnedFd, Key)> {
        let path = |fd| format!("/proc/{}/fd/{fd}", self.pid);
        if fs::read_link(path(self.key))?.as_os_str() != &*format!("/memfd:stockade-{id} (deleted)")
        {
            return Err(io::ErrorKind::NotFound.into());
        }
        let (socket, mut key) = (socket()?, Key::default());
        File::open(path(self.key))?.read_exact(&mut key)?;
        net::connect(&socket, &SocketAddrUnix::new(path(self.socket))?)?;
        Ok((socket, key))
    }
}

fn socket() -> io::Result<OwnedFd> {
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}
