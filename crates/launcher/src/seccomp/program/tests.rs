//! Runs the real rules, compiled, as the kernel would.

use libc::*;
use plan::Layers;

use super::{ARCH, compile};
use crate::seccomp::rules::{FIRST_UNKNOWN, Refusal, Test, refusals};

/// The errno for a call, or 0 if it is allowed.
fn run(layers: Layers, arch: u32, call: c_long, arguments: [u64; 3]) -> c_int {
    interpret(&compile(&refusals(layers)).unwrap(), arch, call, arguments)
}

fn interpret(program: &[sock_filter], arch: u32, call: c_long, arguments: [u64; 3]) -> c_int {
    let [first, second, third] = arguments.map(|own| [own as u32, (own >> 32) as u32]);
    let data = [[call as u32, arch], [0, 0], first, second, third];
    let (mut at, mut value) = (0, 0);
    loop {
        let sock_filter { code, jt, jf, k } = program[at];
        let branch = |taken| usize::from(if taken { jt } else { jf });
        match u32::from(code) {
            BPF_RET if k == SECCOMP_RET_ALLOW => return 0,
            BPF_RET => return (k ^ SECCOMP_RET_ERRNO).cast_signed(),
            BPF_ABS => value = data.as_flattened()[k as usize / 4],
            op if op == BPF_ALU | BPF_AND => value &= k,
            op if op == BPF_JMP | BPF_JEQ => at += branch(value == k),
            op if op == BPF_JMP | BPF_JGE => at += branch(value >= k),
            op => panic!("unexpected instruction {op}"),
        }
        at += 1;
    }
}

fn layers(is_complete: bool) -> Layers {
    let mut layers = Layers::default();
    layers.namespaces = is_complete;
    layers.refuse_internet = !is_complete;
    layers.refuse_truncate = !is_complete;
    layers.refuse_unix_sockets = !is_complete;
    layers
}

#[test]
fn each_call_is_judged_by_its_arguments_on_a_complete_host_and_on_the_weakest() {
    const STREAM: c_int = SOCK_STREAM | SOCK_CLOEXEC;
    #[rustfmt::skip]
    let table = [
        (SYS_read, [0, 0, 0], 0, 0),
        (SYS_ptrace, [0, 0, 0], 0, 0),
        (SYS_mount, [0, 0, 0], EPERM, EPERM),
        (SYS_clone3, [0, 0, 0], ENOSYS, ENOSYS),
        (SYS_io_uring_setup, [0, 0, 0], ENOSYS, ENOSYS),
        (SYS_clone, [CLONE_VM | CLONE_THREAD | SIGCHLD, 0, 0], 0, 0),
        (SYS_clone, [CLONE_NEWUSER | SIGCHLD, 0, 0], EPERM, EPERM),
        (SYS_unshare, [CLONE_FILES, 0, 0], 0, 0),
        (SYS_unshare, [CLONE_FILES | CLONE_NEWTIME, 0, 0], EPERM, EPERM),
        (SYS_ioctl, [0, TCGETS as c_int, 0], 0, 0),
        (SYS_ioctl, [0, TIOCSTI as c_int, 0], EPERM, EPERM),
        (SYS_ioctl, [0, TIOCLINUX as c_int, 0], EPERM, EPERM),
        (SYS_socket, [AF_UNIX, SOCK_SEQPACKET, 0], 0, EPERM),
        (SYS_socket, [AF_INET, STREAM, 0], 0, EPERM),
        (SYS_socket, [AF_INET6, STREAM, IPPROTO_MPTCP], 0, EPERM),
        (SYS_socket, [AF_INET, SOCK_DGRAM, IPPROTO_ICMP], 0, EPERM),
        (SYS_socket, [AF_INET, STREAM, IPPROTO_SCTP], EPROTONOSUPPORT, EPERM),
        (SYS_socket, [AF_INET6, SOCK_SEQPACKET | SOCK_CLOEXEC, 0], EPROTONOSUPPORT, EPERM),
        (SYS_socket, [AF_INET, SOCK_DCCP, 0], EPROTONOSUPPORT, EPERM),
        (SYS_socket, [AF_VSOCK, STREAM, 0], EPERM, EPERM),
        (SYS_socket, [AF_NETLINK, SOCK_RAW, NETLINK_ROUTE], 0, 0),
        (SYS_socket, [AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG], 0, 0),
        (SYS_socket, [AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER], EPROTONOSUPPORT, EPROTONOSUPPORT),
        (SYS_socketpair, [AF_UNIX, STREAM, 0], 0, 0),
        (SYS_socketpair, [AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0], 0, EPERM),
        (SYS_socketpair, [AF_UNIX, SOCK_RAW, 0], 0, EPERM),
        (SYS_socketpair, [AF_TIPC, STREAM, 0], EPERM, EPERM),
        (SYS_shmget, [0, 0, 0], 0, ENOSYS),
        (SYS_truncate, [0, 0, 0], 0, EACCES),
        (SYS_openat, [0, 0, O_WRONLY | O_TRUNC], 0, 0),
        (SYS_openat, [0, 0, O_RDONLY | O_TRUNC | O_CLOEXEC], 0, EACCES),
        (SYS_openat2, [0, 0, 0], 0, ENOSYS),
    ];
    for (call, arguments, on_complete, on_weakest) in table {
        // The kernel ignores an `int` argument's high half, so the filter must.
        for high in [0, 1 << 32] {
            let wide = arguments.map(|argument| u64::from(argument.cast_unsigned()) | high);
            let answers = [true, false].map(|host| run(layers(host), ARCH, call, wide));
            assert_eq!(answers, [on_complete, on_weakest], "call {call} with {arguments:?}");
        }
    }
}

#[test]
fn only_listed_calls_are_refused_and_no_other_abi_gets_through() {
    for layers in [layers(true), layers(false)] {
        let listed = refusals(layers);
        for call in 0..c_long::from(FIRST_UNKNOWN) {
            let answer = run(layers, ARCH, call, [0; 3]);
            match listed.iter().find(|own| own.call == call) {
                Some(own) if !own.when.is_empty() => {}
                own => assert_eq!(answer, own.map_or(0, |own| own.errno), "call {call}"),
            }
        }
        const X32: c_long = 0x4000_0000;
        for call in [FIRST_UNKNOWN.into(), X32 | SYS_read, -1] {
            assert_eq!(run(layers, ARCH, call, [0; 3]), ENOSYS);
        }
        const I386: u32 = 0x4000_0003;
        assert_eq!(run(layers, I386, SYS_read, [0; 3]), ENOSYS);
    }
}

#[test]
fn the_program_agrees_with_the_rules_on_every_value_that_they_name() {
    let holds = |test: &Test, arguments: [c_int; 3]| match *test {
        Test::Is { argument, value } => arguments[argument as usize] == value,
        Test::IsNot { argument, value } => arguments[argument as usize] != value,
        Test::Has { argument, mask, value } => arguments[argument as usize] & mask == value,
        Test::HasAny { argument, mask } => arguments[argument as usize] & mask != 0,
    };
    let named = [TIOCSTI as c_int, TIOCLINUX as c_int, IPPROTO_MPTCP, IPPROTO_UDPLITE, -1];
    let bits = (0..c_int::BITS).map(|bit| 1 << bit);
    let values = Vec::from_iter((0..18).chain(named).chain(bits).chain([O_TRUNC | O_ACCMODE]));
    for rules in [refusals(layers(true)), refusals(layers(false))] {
        let program = compile(&rules).unwrap();
        let tested = rules.iter().filter(|own| !own.when.is_empty()).map(|own| own.call);
        for call in std::collections::BTreeSet::from_iter(tested) {
            let own = Vec::from_iter(rules.iter().filter(|own| own.call == call));
            for index in 0..values.len().pow(3) {
                let arguments =
                    [0, 1, 2].map(|n| values[index / values.len().pow(n) % values.len()]);
                let matching =
                    own.iter().filter(|own| own.when.iter().all(|test| holds(test, arguments)));
                let expected = matching.map(|own| own.errno).min().unwrap_or(0);
                let wide = arguments.map(|own| own.cast_unsigned().into());
                assert_eq!(interpret(&program, ARCH, call, wide), expected, "{call} {arguments:?}");
            }
        }
    }
}

#[test]
fn every_flag_for_a_new_namespace_is_refused() {
    #[rustfmt::skip]
    let flags = [
        CLONE_NEWUSER, CLONE_NEWNS, CLONE_NEWPID, CLONE_NEWNET, CLONE_NEWIPC, CLONE_NEWUTS,
        CLONE_NEWCGROUP, CLONE_NEWTIME,
    ];
    for flag in flags {
        for call in [SYS_clone, SYS_unshare] {
            assert_eq!(run(layers(true), ARCH, call, [flag as u64, 0, 0]), EPERM, "{flag:x}");
        }
    }
}

#[test]
fn a_program_too_long_for_its_jumps_is_an_error() {
    let calls = (0..c_long::from(FIRST_UNKNOWN)).step_by(2);
    let rules: Vec<_> = calls.map(|call| Refusal { call, when: vec![], errno: EPERM }).collect();
    assert!(compile(&rules).is_err());
}

#[test]
fn a_rule_for_an_unknown_call_lets_no_other_through() {
    let call = c_long::from(FIRST_UNKNOWN) + 1;
    let program = compile(&[Refusal { call, when: vec![], errno: EPERM }]).unwrap();
    assert_eq!(interpret(&program, ARCH, call + 1, [0; 3]), ENOSYS);
}
