//! The system calls that are refused. All others are allowed, ptrace included: the sandbox limits
//! what can be reached, not how programs work.

use libc::*;
use plan::Layers;

/// Calls from this number up are newer than this table, or belong to the x32 ABI.
pub(super) const FIRST_UNKNOWN: u32 = 470;

const SYS_OPEN_TREE_ATTR: c_long = 467;

/// Refused with ENOSYS, so that programs fall back as they would on an older kernel.
#[rustfmt::skip]
const ABSENT: &[c_long] = &[
    // Its flags are in memory, where a filter cannot see them. EPERM would break threads.
    SYS_clone3,
    // It does its work without system calls, and so without this filter.
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register,
    // The new mount calls.
    SYS_open_tree, SYS_move_mount, SYS_fsopen, SYS_fsconfig, SYS_fsmount, SYS_fspick,
    SYS_mount_setattr, SYS_OPEN_TREE_ATTR,
    // The kernel's keyrings are the caller's, in any namespace.
    SYS_add_key, SYS_request_key, SYS_keyctl,
];

/// Refused with EPERM.
#[rustfmt::skip]
const FORBIDDEN: &[c_long] = &[
    // These change or leave the view of the filesystem.
    SYS_mount, SYS_umount2, SYS_pivot_root, SYS_chroot, SYS_setns, SYS_open_by_handle_at,
    // The usual stepping stones of kernel exploits.
    SYS_bpf, SYS_userfaultfd,
    // Administration of the host.
    SYS_init_module, SYS_finit_module, SYS_delete_module, SYS_kexec_load, SYS_kexec_file_load,
    SYS_reboot, SYS_swapon, SYS_swapoff, SYS_acct, SYS_syslog, SYS_vhangup, SYS_quotactl,
    SYS_settimeofday, SYS_clock_settime, SYS_sethostname, SYS_setdomainname,
    #[cfg(target_arch = "x86_64")] SYS_iopl,
    #[cfg(target_arch = "x86_64")] SYS_ioperm,
];

/// Without an IPC namespace, these reach the host's shared memory, semaphores and queues.
#[rustfmt::skip]
const IPC: &[c_long] = &[
    SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
    SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink,
];

/// A new user namespace would give back every capability, and the others need one.
#[rustfmt::skip]
const NEW_NAMESPACES: c_int =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS
    | CLONE_NEWCGROUP | CLONE_NEWTIME;

/// Any other, such as SCTP, would make the kernel load a seldom-tested module. 0 is a type's usual
/// protocol.
#[rustfmt::skip]
const INTERNET_PROTOCOLS: &[c_int] = &[
    0, IPPROTO_TCP, IPPROTO_MPTCP, IPPROTO_UDP, IPPROTO_UDPLITE, IPPROTO_ICMP, IPPROTO_ICMPV6,
];

/// For `getaddrinfo` and `ip`, for `ss`, and for browsers, which do not start without udev's.
const NETLINK_PROTOCOLS: &[c_int] = &[NETLINK_ROUTE, NETLINK_SOCK_DIAG, NETLINK_KOBJECT_UEVENT];

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: c_int = 0xf;

/// `call` fails with `errno` when all the tests hold.
pub(super) struct Refusal {
    pub(super) call: c_long,
    pub(super) when: Vec<Test>,
    pub(super) errno: c_int,
}

/// Of one argument, counted from 0.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    Is { argument: u8, value: c_int },
    IsNot { argument: u8, value: c_int },
    Has { argument: u8, mask: c_int, value: c_int },
    HasAny { argument: u8, mask: c_int },
}

fn none_of(argument: u8, values: &[c_int]) -> Vec<Test> {
    values.iter().map(|&value| Test::IsNot { argument, value }).collect()
}

fn of_type(value: c_int) -> Vec<Test> {
    vec![Test::Has { argument: 1, mask: SOCKET_TYPE, value }]
}

/// For a limit on processors that no cgroup holds.
pub(super) fn new_affinity() -> Refusal {
    Refusal { call: SYS_sched_setaffinity, when: vec![], errno: EPERM }
}

pub(super) fn refusals(layers: Layers) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut refuse = |calls: &[c_long], errno: c_int, when: Vec<Test>| {
        refusals.extend(calls.iter().map(|&call| Refusal { call, when: when.clone(), errno }));
    };
    refuse(ABSENT, ENOSYS, vec![]);
    refuse(FORBIDDEN, EPERM, vec![]);
    refuse(
        &[SYS_clone, SYS_unshare],
        EPERM,
        vec![Test::HasAny { argument: 0, mask: NEW_NAMESPACES }],
    );
    // These type into the terminal, for the caller's shell to run.
    for request in [TIOCSTI, TIOCLINUX] {
        refuse(&[SYS_ioctl], EPERM, vec![Test::Is { argument: 1, value: request as c_int }]);
    }

    // Other families reach the hypervisor (vsock) or seldom-tested kernel code.
    let mut families = vec![AF_NETLINK];
    families.extend((!layers.refuse_unix_sockets).then_some(AF_UNIX));
    families.extend([AF_INET, AF_INET6].into_iter().filter(|_| !layers.refuse_internet));
    refuse(&[SYS_socket], EPERM, none_of(0, &families));
    refuse(&[SYS_socketpair], EPERM, none_of(0, &[AF_UNIX]));
    // With this errno, programs take the protocol for one that the kernel lacks. The usual
    // protocols of the two types are SCTP and DCCP.
    for unusual in [none_of(2, INTERNET_PROTOCOLS), of_type(SOCK_SEQPACKET), of_type(SOCK_DCCP)] {
        refuse(
            &[SYS_socket],
            EPROTONOSUPPORT,
            [none_of(0, &[AF_UNIX, AF_NETLINK]), unusual].concat(),
        );
    }
    let is_netlink = vec![Test::Is { argument: 0, value: AF_NETLINK }];
    refuse(&[SYS_socket], EPROTONOSUPPORT, [is_netlink, none_of(2, NETLINK_PROTOCOLS)].concat());

    // The rest stands in for what a weaker host lacks.
    if layers.refuse_unix_sockets {
        // One end of a datagram pair can still send to any socket file. A raw pair is the same.
        refuse(&[SYS_socketpair], EPERM, of_type(SOCK_DGRAM));
        refuse(&[SYS_socketpair], EPERM, of_type(SOCK_RAW));
    }
    if !layers.namespaces {
        refuse(IPC, ENOSYS, vec![]);
    }
    if layers.refuse_truncate {
        refuse(&[SYS_truncate], EACCES, vec![]);
        refuse(&[SYS_openat2], ENOSYS, vec![]);
        // Landlock checks an open by its mode, and O_TRUNC empties the file whatever the mode.
        for value in [O_TRUNC, O_TRUNC | O_ACCMODE] {
            let truncates =
                |argument| vec![Test::Has { argument, mask: O_TRUNC | O_ACCMODE, value }];
            refuse(&[SYS_openat], EACCES, truncates(2));
            #[cfg(target_arch = "x86_64")]
            refuse(&[SYS_open], EACCES, truncates(1));
        }
    }
    refusals
}
