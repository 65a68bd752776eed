//! Compiles rules to classic BPF: a binary search on the call's number, then one block for each
//! distinct rule. The kernel's time to install a filter grows with its length, so it is short.

use std::collections::BTreeMap;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
use libc::{c_int, c_long, sock_filter};

use super::rules::FIRST_UNKNOWN;

/// `AUDIT_ARCH_*`. Another ABI has other numbers, so all of its calls are refused.
#[cfg(target_arch = "x86_64")]
const ARCH: u32 = 0xc000_003e;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
const ARCH: u32 = 0xc000_00b7;

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

/// What happens to a call. The numbers are errnos.
#[derive(Clone, PartialEq)]
pub(super) enum Rule {
    Allow,
    Refuse(c_int),
    RefuseIf(Test, c_int),
    AllowOnly(Test, c_int),
}

/// Whether some bits of an argument have one of some values. Only the low 32 bits count, as they
/// do for the kernel in every argument tested here.
#[derive(Clone, PartialEq)]
pub(super) struct Test {
    argument: u32,
    mask: u32,
    values: Vec<c_int>,
}

impl Test {
    pub(super) fn new(argument: u32, mask: c_int, values: &[c_int]) -> Self {
        Self { argument, mask: mask.cast_unsigned(), values: values.to_vec() }
    }
}

/// `None` if a jump would be longer than BPF allows.
pub(super) fn compile(rules: &BTreeMap<c_long, Rule>) -> Option<Vec<sock_filter>> {
    // Runs of numbers with the same rule, each by its first number.
    let unknown = Rule::Refuse(libc::ENOSYS);
    let rule_of = |number: c_long| rules.get(&number).unwrap_or(&Rule::Allow);
    let edges = rules
        .keys()
        .flat_map(|number| [*number, number + 1])
        .filter(|number| *number < FIRST_UNKNOWN);
    let mut runs: Vec<(c_long, &Rule)> =
        [0].into_iter().chain(edges).map(|number| (number, rule_of(number))).collect();
    runs.push((FIRST_UNKNOWN, &unknown));
    runs.dedup_by(|later, earlier| later.1 == earlier.1);

    let mut code =
        vec![load(ARCHITECTURE), jump(BPF_JEQ, ARCH, 1, 0), refuse(libc::ENOSYS), load(NUMBER)];
    // The search takes one instruction less than there are runs, and the blocks follow it.
    let first_block = code.len() + runs.len() - 1;
    let (mut blocks, mut placed) = (Vec::new(), Vec::<(&Rule, usize)>::new());
    let mut targets = Vec::new();
    for (first, rule) in runs {
        let earlier = placed.iter().find(|(own, _)| *own == rule).map(|(_, at)| *at);
        let at = earlier.unwrap_or(first_block + blocks.len());
        if earlier.is_none() {
            placed.push((rule, at));
            blocks.extend(block(rule));
        }
        targets.push((first as u32, at));
    }
    search(&mut code, &targets)?;
    code.extend(blocks);
    Some(code)
}

/// Appends the search among two or more runs, each a first number and the place of its block.
fn search(code: &mut Vec<sock_filter>, runs: &[(u32, usize)]) -> Option<()> {
    let (low, high) = runs.split_at(runs.len() / 2);
    let next = code.len() + 1;
    let distance = |half: &[(u32, usize)], own_search: usize| match half {
        [(_, block)] => u8::try_from(block - next).ok(),
        _ => u8::try_from(own_search).ok(),
    };
    code.push(jump(BPF_JGE, high.first()?.0, distance(high, low.len() - 1)?, distance(low, 0)?));
    [low, high].into_iter().filter(|half| half.len() > 1).try_for_each(|half| search(code, half))
}

fn block(rule: &Rule) -> Vec<sock_filter> {
    let allow = statement(BPF_RET, libc::SECCOMP_RET_ALLOW);
    let (test, on_match, otherwise) = match rule {
        Rule::Allow => return vec![allow],
        Rule::Refuse(errno) => return vec![refuse(*errno)],
        Rule::RefuseIf(test, errno) => (test, refuse(*errno), allow),
        Rule::AllowOnly(test, errno) => (test, allow, refuse(*errno)),
    };
    let mut code = vec![load(ARGUMENTS + 8 * test.argument)];
    if test.mask != u32::MAX {
        code.push(statement(BPF_ALU | BPF_AND, test.mask));
    }
    for (index, value) in test.values.iter().enumerate() {
        code.push(jump(BPF_JEQ, value.cast_unsigned(), (test.values.len() - index) as u8, 0));
    }
    code.extend([otherwise, on_match]);
    code
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn refuse(errno: c_int) -> sock_filter {
    statement(BPF_RET, libc::SECCOMP_RET_ERRNO | errno.cast_unsigned())
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn jump(comparison: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | comparison) as u16, jt, jf, k }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the kernel would return for a call whose arguments are all `argument`.
    fn interpret(code: &[sock_filter], arch: u32, number: u32, argument: u32) -> u32 {
        let (mut at, mut value) = (0, 0);
        loop {
            let sock_filter { code, jt, jf, k } = code[at];
            let branch = |taken| usize::from(if taken { jt } else { jf });
            match u32::from(code) {
                BPF_RET => return k,
                BPF_ABS => value = [number, arch].get(k as usize / 4).copied().unwrap_or(argument),
                op if op == BPF_ALU | BPF_AND => value &= k,
                op if op == BPF_JMP | BPF_JEQ => at += branch(value == k),
                op if op == BPF_JMP | BPF_JGE => at += branch(value >= k),
                op => panic!("unexpected instruction {op}"),
            }
            at += 1;
        }
    }

    #[test]
    fn every_number_gets_its_own_rule() {
        let errno = |errno: c_int| refuse(errno).k;
        for step in [5, 7, 11, 64] {
            let mut rules: BTreeMap<_, _> = (0..FIRST_UNKNOWN)
                .step_by(step)
                .map(|n| (n, Rule::Refuse(n as c_int % 3 + 1)))
                .collect();
            rules.insert(1, Rule::RefuseIf(Test::new(1, 0xf, &[2, 3]), 9));
            rules.insert(2, Rule::AllowOnly(Test::new(0, !0, &[4, 5]), 9));
            let code = compile(&rules).unwrap();
            for number in (3..600).chain([0, 0x4000_0001, u32::MAX]) {
                let expected = match rules.get(&c_long::from(number)) {
                    Some(Rule::Refuse(own)) => errno(*own),
                    _ if c_long::from(number) >= FIRST_UNKNOWN => errno(libc::ENOSYS),
                    _ => libc::SECCOMP_RET_ALLOW,
                };
                assert_eq!(interpret(&code, ARCH, number, 0), expected, "call {number}");
            }
            let refused = |number, argument| interpret(&code, ARCH, number, argument) == errno(9);
            assert_eq!([2, 0x13, 4].map(|argument| refused(1, argument)), [true, true, false]);
            assert_eq!([4, 5, 0x14].map(|argument| refused(2, argument)), [false, false, true]);
            assert_eq!(interpret(&code, 0x4000_0003, 3, 0), errno(libc::ENOSYS));
        }
    }
}
