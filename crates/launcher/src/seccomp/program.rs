//! Compiles the rules with seccompiler, and adds the two things that it cannot give: ENOSYS for
//! other ABIs and unknown calls, and more than one errno in a filter.

use std::collections::BTreeMap;

use libc::{BPF_ABS, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_int, c_long};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp};
use seccompiler::{SeccompCondition, SeccompFilter, SeccompRule, TargetArch, sock_filter};

use super::rules::{FIRST_UNKNOWN, Refusal, Test};

/// With its `AUDIT_ARCH_*`. Another ABI has other numbers, so all of its calls are refused.
#[cfg(target_arch = "x86_64")]
const ARCH: (TargetArch, u32) = (TargetArch::x86_64, 0xc000_003e);
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
const ARCH: (TargetArch, u32) = (TargetArch::aarch64, 0xc000_00b7);

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;

/// Where several refusals match a call, the lowest errno is given.
pub(super) fn compile(refusals: &[Refusal]) -> Result<BpfProgram, BackendError> {
    let mut by_errno = BTreeMap::<c_int, BTreeMap<c_long, Vec<SeccompRule>>>::new();
    for Refusal { call, when, errno } in refusals {
        // A call with no rule is refused whatever its arguments.
        let rules = by_errno.entry(*errno).or_default().entry(*call).or_default();
        if !when.is_empty() {
            rules.push(SeccompRule::new(when.iter().map(condition).collect::<Result<_, _>>()?)?);
        }
    }
    let allow = instruction(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    // seccompiler would kill a program of another ABI, and let x32's and newer calls through.
    let mut program = vec![
        instruction(BPF_LD | BPF_W | BPF_ABS, ARCHITECTURE, 0, 0),
        instruction(BPF_JMP | BPF_JEQ, ARCH.1, 0, 2),
        instruction(BPF_LD | BPF_W | BPF_ABS, NUMBER, 0, 0),
        instruction(BPF_JMP | BPF_JGE, FIRST_UNKNOWN, 0, 1),
        instruction(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned(), 0, 0),
    ];
    for (errno, rules) in by_errno {
        let refuse = SeccompAction::Errno(errno.cast_unsigned());
        let part: BpfProgram =
            SeccompFilter::new(rules, SeccompAction::Allow, refuse, ARCH.0)?.try_into()?;
        // Each install has a fixed cost, so where a part would allow, it jumps to the next.
        let to_end =
            (0..part.len() as u32).rev().map(|rest| instruction(BPF_JMP | BPF_JA, rest, 0, 0));
        program.extend(
            part.into_iter().zip(to_end).map(|(own, jump)| if own == allow { jump } else { own }),
        );
    }
    program.push(allow);
    Ok(program)
}

/// Only the low 32 bits count, as they do for the kernel in every argument that is tested.
fn condition(test: &Test) -> Result<SeccompCondition, BackendError> {
    let low = |value: c_int| u64::from(value.cast_unsigned());
    let (argument, operator, value) = match *test {
        Test::Is { argument, value } => (argument, SeccompCmpOp::Eq, value),
        Test::IsNot { argument, value } => (argument, SeccompCmpOp::Ne, value),
        Test::Has { argument, mask, value } => (argument, SeccompCmpOp::MaskedEq(low(mask)), value),
    };
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operator, low(value))
}

pub(super) fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: code as u16, jt, jf, k }
}

#[cfg(test)]
mod tests;
