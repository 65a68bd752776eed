//! The system calls that are refused. All others are allowed, ptrace included: the sandbox limits
//! what can be reached, not how programs work.

use std::collections::BTreeMap;

use libc::*;
use plan::Layers;

use super::program::{Rule, Test};

/// Calls from this number up are newer than this table, or belong to the x32 ABI.
pub(super) const FIRST_UNKNOWN: c_long = 470;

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

#[rustfmt::skip]
const NEW_NAMESPACES: c_int = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET
    | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP | CLONE_NEWTIME;

/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: c_int = 0xf;

pub(super) fn rules(layers: Layers) -> BTreeMap<c_long, Rule> {
    let mut rules = BTreeMap::new();
    let mut add =
        |calls: &[c_long], rule: Rule| rules.extend(calls.iter().map(|call| (*call, rule.clone())));
    add(ABSENT, Rule::Refuse(ENOSYS));
    add(FORBIDDEN, Rule::Refuse(EPERM));
    // A new user namespace would give back every capability.
    add(&[SYS_clone, SYS_unshare], Rule::AllowOnly(Test::new(0, NEW_NAMESPACES, &[0]), EPERM));
    // These type into the terminal, for the caller's shell to run.
    add(
        &[SYS_ioctl],
        Rule::RefuseIf(Test::new(1, !0, &[TIOCSTI as c_int, TIOCLINUX as c_int]), EPERM),
    );

    // Other families reach the hypervisor (vsock) or seldom-tested kernel code.
    let mut families = vec![AF_NETLINK];
    if !layers.refuse_unix_sockets {
        families.push(AF_UNIX);
    }
    if !layers.refuse_internet {
        families.extend([AF_INET, AF_INET6]);
    }
    add(&[SYS_socket], Rule::AllowOnly(Test::new(0, !0, &families), EPERM));

    // The rest stands in for what a weaker host lacks.
    if layers.refuse_unix_sockets {
        // One end of a datagram pair can still send to any socket file.
        add(
            &[SYS_socketpair],
            Rule::AllowOnly(Test::new(1, SOCKET_TYPE, &[SOCK_STREAM, SOCK_SEQPACKET]), EPERM),
        );
    }
    if !layers.namespaces {
        add(IPC, Rule::Refuse(ENOSYS));
    }
    if layers.refuse_truncate {
        // Landlock checks an open by its mode, and O_TRUNC empties the file whatever the mode.
        let truncates = |flags: u32| {
            Rule::RefuseIf(
                Test::new(flags, O_TRUNC | O_ACCMODE, &[O_TRUNC, O_TRUNC | O_ACCMODE]),
                EACCES,
            )
        };
        add(&[SYS_truncate], Rule::Refuse(EACCES));
        add(&[SYS_openat2], Rule::Refuse(ENOSYS));
        add(&[SYS_openat], truncates(2));
        #[cfg(target_arch = "x86_64")]
        add(&[SYS_open], truncates(1));
    }
    rules
}
