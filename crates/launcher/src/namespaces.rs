//! Entering namespaces, and the little set-up that they need.

use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::{fs, io};

use nix::sched::CloneFlags;
use plan::{Layers, Plan};
use rustix::fs::{Mode, OFlags, open, openat};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, getpid};

use crate::channel::{Channel, Message};
use crate::error::{Error, Step, checked};
use crate::{descriptors, process};

pub(crate) const BASIC: libc::c_int = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWIPC;

/// A process has a new PID namespace only by birth, and that takes a user namespace.
const BY_BIRTH: libc::c_int = libc::CLONE_NEWUSER | libc::CLONE_NEWPID;

/// Those that init is made in. It makes the others itself, while the parent goes on planning.
pub(crate) fn first_flags(layers: Layers) -> libc::c_int {
    flags(layers) & BY_BIRTH
}

pub(crate) fn enter_the_rest(layers: Layers) -> Result<(), Error> {
    enter(flags(layers) & !BY_BIRTH)
}

fn enter(flags: libc::c_int) -> Result<(), Error> {
    nix::sched::unshare(CloneFlags::from_bits_retain(flags))
        .map_err(|cause| process::creation_failure(cause.into()))
}

fn flags(layers: Layers) -> libc::c_int {
    let wanted = [
        (layers.namespaces, BASIC),
        (layers.pid_namespace, libc::CLONE_NEWPID),
        (layers.net_namespace, libc::CLONE_NEWNET),
    ];
    wanted.into_iter().filter(|(on, _)| *on).fold(0, |all, (_, flag)| all | flag)
}

/// Moves this very process into the plan's namespaces.
pub(crate) fn unshare(plan: &Plan) -> Result<(), Error> {
    process::await_one_thread()?;
    let enter = || enter(flags(plan.layers));
    if !plan.account.switched {
        enter()?;
        return map_own_id(plan.account.uid, plan.account.gid);
    }
    // Only a process that stays outside may map more than one id.
    let ((ours, theirs), us) = (Channel::pair()?, getpid());
    let helper = process::fork(0, || {
        let mapped = descriptors::close_all_but([theirs.as_raw_fd()])
            .and_then(|()| theirs.receive())
            .and_then(|_| map_every_id(us));
        theirs.send(&mapped.map_or_else(Message::Failed, |()| Message::Go)).ok();
    })?;
    drop(theirs);
    let mapped = enter().and_then(|()| ours.send(&Message::Ready)).and_then(|()| ours.expect_go());
    drop(ours);
    process::wait(helper).ok();
    mapped
}

/// The user keeps their own ids; nobody else's exist inside.
pub(crate) fn map_own_id(uid: u32, gid: u32) -> Result<(), Error> {
    let (users, groups) = (format!("{uid} {uid} 1"), format!("{gid} {gid} 1"));
    write("/proc/self", [("uid_map", &users), ("setgroups", "deny"), ("gid_map", &groups)])
}

/// For `--user`: the root is built with root's rights, and then handed to that user.
pub(crate) fn map_every_id(pid: Pid) -> Result<(), Error> {
    for file in ["uid_map", "gid_map"] {
        let ours = fs::read_to_string(format!("/proc/self/{file}")).step("read our id map")?;
        let ranges = ours.lines().filter_map(|line| {
            let mut numbers = line.split_whitespace();
            let (first, count) = (numbers.next()?, numbers.nth(1)?);
            Some(format!("{first} {first} {count}\n"))
        });
        write(&format!("/proc/{pid}"), [(file, &ranges.collect::<String>())])?;
    }
    Ok(())
}

fn write<const N: usize>(process: &str, files: [(&str, &str); N]) -> Result<(), Error> {
    let path = Path::new(process);
    let folder = open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).step_at("open", path)?;
    files.into_iter().try_for_each(|(name, text)| {
        openat(&folder, name, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())
            .and_then(|file| rustix::io::write(file, text.as_bytes()).map(drop))
            .step_at("write", &path.join(name))
    })
}

/// Numbers the next process in this PID namespace `pid`. Launches that share a home then differ in
/// the pids that they write into lock files there. Where `/proc/sys` is read-only, they do not.
pub(crate) fn number_processes_from(pid: Pid) {
    write("/proc/sys/kernel", [("ns_last_pid", &(pid.as_raw_pid() - 1).max(1).to_string())]).ok();
}

pub(crate) fn raise_loopback() -> Result<(), Error> {
    configure(b"lo", libc::SIOCSIFFLAGS, &(libc::IFF_UP as u16).to_ne_bytes())
        .step("bring up the loopback interface")
}

/// On the loopback interface, an address and its mask make the whole block local.
pub(crate) fn add_to_loopback((address, mask): (Ipv4Addr, Ipv4Addr)) -> Result<(), Error> {
    [(libc::SIOCSIFADDR, address), (libc::SIOCSIFNETMASK, mask)].into_iter().try_for_each(
        |(request, address)| {
            let sockaddr =
                [&(libc::AF_INET as u16).to_ne_bytes()[..], &[0, 0], &address.octets()].concat();
            configure(b"lo:1", request, &sockaddr).step("add the gateway's addresses")
        },
    )
}

/// A `struct ifreq` is an interface's name, and then one value.
fn configure(interface: &[u8], request: libc::c_ulong, value: &[u8]) -> io::Result<()> {
    let socket = rustix::net::socket_with(
        AddressFamily::INET,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    let mut ifreq = [0_u8; size_of::<libc::ifreq>()];
    ifreq[..interface.len()].copy_from_slice(interface);
    ifreq[libc::IFNAMSIZ..][..value.len()].copy_from_slice(value);
    // SAFETY: each request used here reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), request as _, ifreq.as_mut_ptr()) }).map(drop)
}
