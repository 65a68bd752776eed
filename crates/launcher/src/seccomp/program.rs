//! Compiles the rules to the kernel's filter language, classic BPF.
//!
//! The program finds a call's number by binary search. The kernel runs a new filter on every number,
//! so one that tried each rule in turn would slow every launch.

use std::collections::BTreeMap;
use std::num::TryFromIntError;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use libc::{ENOSYS, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, c_int, sock_filter};

use super::rules::{FIRST_UNKNOWN, Refusal, Test};

/// Our `AUDIT_ARCH_*`. Another ABI has other numbers, so all of its calls are refused.
#[cfg(target_arch = "x86_64")]
const ARCH: u32 = 0xc000_003e;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
const ARCH: u32 = 0xc000_00b7;

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

const ALLOW: sock_filter = statement(BPF_RET, SECCOMP_RET_ALLOW);

/// Instructions, or the error for a jump over more than 255 of them.
type Code = Result<Vec<sock_filter>, TryFromIntError>;

/// Where several refusals match a call, the lowest errno is given.
pub(super) fn compile(refusals: &[Refusal]) -> Code {
    // Each entry holds up to the next one's number.
    let mut ranges = BTreeMap::from([(0, Vec::new())]);
    for refusal in refusals {
        let call = u32::try_from(refusal.call)?;
        ranges.entry(call).or_default().push((refusal.errno, &refusal.when[..]));
        ranges.entry(call + 1).or_default();
    }
    ranges.retain(|call, _| *call < FIRST_UNKNOWN);
    ranges.insert(FIRST_UNKNOWN, vec![(ENOSYS, &[])]);
    let mut ranges = Vec::from_iter(ranges);
    ranges.iter_mut().for_each(|(_, rules)| rules.sort_by_key(|(errno, _)| *errno));
    ranges.dedup_by(|(_, later), (_, earlier)| later == earlier);

    let start = [load(ARCHITECTURE), jump(BPF_JEQ, ARCH, 1, 0), refuse(ENOSYS), load(NUMBER)];
    Ok([&start[..], &search(&ranges)?].concat())
}

/// An errno, and the tests that must all hold for it to be given.
type Rule<'a> = (c_int, &'a [Test]);

/// Goes to the rules of the range that the loaded number is in.
fn search(ranges: &[(u32, Vec<Rule<'_>>)]) -> Code {
    if let [(_, rules)] = ranges {
        return judge(rules);
    }
    let (lower, upper) = ranges.split_at(ranges.len() / 2);
    let below = search(lower)?;
    let choice = jump(BPF_JGE, upper[0].0, below.len().try_into()?, 0);
    Ok([vec![choice], below, search(upper)?].concat())
}

/// Gives the errno of the first rule that holds, or allows the call.
fn judge(rules: &[Rule<'_>]) -> Code {
    let mut code = Vec::new();
    for (errno, tests) in rules {
        // From the end, since a test that fails skips all that follows it.
        let mut rule = vec![refuse(*errno)];
        for test in tests.iter().rev() {
            rule.splice(..0, check(*test, rule.len().try_into()?));
        }
        code.extend(rule);
        if tests.is_empty() {
            return Ok(code);
        }
    }
    code.push(ALLOW);
    Ok(code)
}

/// Goes on if `test` holds, and else skips `rest` instructions.
fn check(test: Test, rest: u8) -> Vec<sock_filter> {
    // Only the low 32 bits count, as they do for the kernel in every argument that is tested.
    let low_half = |argument: u8| load(ARGUMENTS + 8 * u32::from(argument));
    let compare = |value: c_int, same, other| jump(BPF_JEQ, value.cast_unsigned(), same, other);
    match test {
        Test::Is { argument, value } => vec![low_half(argument), compare(value, 0, rest)],
        Test::IsNot { argument, value } => vec![low_half(argument), compare(value, rest, 0)],
        Test::Has { argument, mask, value } => {
            let masked = statement(BPF_ALU | BPF_AND, mask.cast_unsigned());
            vec![low_half(argument), masked, compare(value, 0, rest)]
        }
        Test::HasAny { argument, mask } => {
            let masked = statement(BPF_ALU | BPF_AND, mask.cast_unsigned());
            vec![low_half(argument), masked, compare(0, rest, 0)]
        }
    }
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn refuse(errno: c_int) -> sock_filter {
    statement(BPF_RET, SECCOMP_RET_ERRNO | errno.cast_unsigned())
}

/// Compares what is loaded with `value`, and skips `jt` instructions if that holds, or else `jf`.
fn jump(comparison: u32, value: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { jt, jf, ..statement(BPF_JMP | comparison, value) }
}

const fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

#[cfg(test)]
mod tests;
