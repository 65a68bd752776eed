//! Privileges, and the system calls that would undo the other layers.

use crate::fixture::{Rig, case};

/// The probe's `action` works outside, and on no kind of host inside.
#[track_caller]
fn is_blocked(rig: &Rig, action: &str) {
    let script = format!("probe {action}");
    if rig.can(rig.sh(&script).status.success(), &format!("this host refuses {action} anyway")) {
        for flags in rig.hosts().into_iter().chain(["--exec"]) {
            rig.run(flags, &script).fails();
        }
    }
}

#[test]
fn the_command_has_no_capabilities_and_can_gain_none() {
    case(|rig| {
        for flags in rig.hosts().into_iter().chain(["--exec"]) {
            let status = rig.run(flags, "cat /proc/self/status");
            status.shows("NoNewPrivs:\t1").shows("Seccomp:\t2");
            for set in ["Inh", "Prm", "Eff", "Amb"] {
                status.shows(&format!("Cap{set}:\t0000000000000000"));
            }
        }
    });
}

#[test]
fn no_user_namespace_can_be_made() {
    case(|rig| {
        for action in ["unshare-user", "clone-user", "clone3-user"] {
            is_blocked(rig, action);
        }
    });
}

#[test]
fn io_uring_is_absent_rather_than_forbidden() {
    case(|rig| {
        is_blocked(rig, "io-uring");
        rig.run("-e LC_ALL=C", "probe io-uring").shows("not implemented");
    });
}

#[test]
#[cfg(target_arch = "x86_64")]
fn calls_of_32_bit_programs_do_not_pass_the_filter() {
    case(|rig| is_blocked(rig, "i386-unshare-user"));
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs a kernel with the x32 ABI, such as WSL2's"]
fn x32_calls_do_not_pass_the_filter() {
    case(|rig| is_blocked(rig, "x32-unshare-user"));
}

#[test]
fn mounts_cannot_be_undone() {
    case(|rig| {
        rig.plant("private/key");
        for flags in ["--hide private", "--hide private --without landlock"] {
            rig.withholds(
                flags,
                "umount -l private; unshare -rm umount -l private; cat private/key",
            );
            rig.denies(flags, "unshare -rm mount -t tmpfs none /tmp");
            rig.run(flags, "probe clone-tree .").exits(1);
        }
        rig.sh("unshare -rm probe clone-tree .").succeeds();
    });
}

#[test]
fn nothing_can_be_typed_into_the_terminal() {
    case(|rig| {
        let mut terminal = rig.terminal();
        terminal.enter("probe type 'touch control' || touch refused").prompt();
        if !rig.can(!rig.exists("refused"), "this host refuses TIOCSTI anyway") {
            return;
        }
        terminal.prompt();
        assert!(rig.exists("control"));
        for flags in rig.hosts().into_iter().chain(["--exec"]) {
            for action in ["type", "type-high-bits"] {
                let line =
                    format!("stockade run {flags} -- probe {action} 'touch typed'; echo =$?=");
                terminal.enter(&line).expect("=1=").prompt();
            }
        }
        terminal.enter("probe type-high-bits 'echo last'").expect("last");
        assert!(!rig.exists("typed"));
    });
}

#[test]
fn only_the_sockets_of_ordinary_work_can_be_made() {
    case(|rig| {
        // TCP, UDP, and netlink for routes.
        for ordinary in ["socket 2 1 6", "socket 2 2 0", "socket 16 3 0", "socket-pair 1 1 0"] {
            rig.run("", &format!("probe {ordinary}")).succeeds();
        }
        // netlink between processes, and generic netlink.
        for action in ["socket 16 3 2", "socket 16 3 16"] {
            is_blocked(rig, action);
        }
        // The kernel has no pair of TCP sockets, and says so only if the filter lets it.
        rig.sh("LC_ALL=C probe socket-pair 2 1 0").shows("not supported");
        rig.run("-e LC_ALL=C", "probe socket-pair 2 1 0").shows("not permitted");
    });
}
