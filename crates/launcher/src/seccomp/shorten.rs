//! Two thirds of seccompiler's instructions only lead to another, or repeat a `ret`. The kernel
//! compiles each at every launch, so they are left out.

use libc::{BPF_JA, BPF_JMP, BPF_RET};
use seccompiler::{BpfProgram, sock_filter};

use super::program::instruction;

/// The bits of an opcode that say what kind it is.
const CLASS: u32 = 0x07;

/// How far a conditional jump reaches, less room for the detour of its other branch.
const REACH: usize = u8::MAX as usize - 1;

/// A program that gives the same answers. Jumps only go forward, so it is built from its end.
pub(super) fn shorten(program: &[sock_filter]) -> BpfProgram {
    let mut reversed = BpfProgram::new();
    // For each instruction, the place in `reversed` that does what it did.
    let mut places = vec![0; program.len()];
    for (index, own) in program.iter().enumerate().rev() {
        let after = |skipped: u32| places[index + 1 + skipped as usize];
        let code = u32::from(own.code);
        places[index] = match code & CLASS {
            BPF_JMP if code == BPF_JMP | BPF_JA => after(own.k),
            BPF_JMP => {
                let targets = [own.jt, own.jf].map(|skipped| after(skipped.into()));
                let targets = targets.map(|place| within(REACH, place, &mut reversed));
                let [jt, jf] = targets.map(|place| (reversed.len() - 1 - place) as u8);
                push(&mut reversed, sock_filter { jt, jf, ..*own })
            }
            BPF_RET => match reversed.iter().position(|later| later == own) {
                Some(place) => place,
                None => push(&mut reversed, own.clone()),
            },
            _ => {
                within(0, after(0), &mut reversed);
                push(&mut reversed, own.clone())
            }
        };
    }
    reversed.into_iter().rev().collect()
}

/// `place` if the next instruction gets there by skipping at most `reach`, else a new jump to it.
fn within(reach: usize, place: usize, reversed: &mut BpfProgram) -> usize {
    match reversed.len() - 1 - place {
        skipped if skipped <= reach => place,
        skipped => push(reversed, instruction(BPF_JMP | BPF_JA, skipped as u32, 0, 0)),
    }
}

fn push(reversed: &mut BpfProgram, instruction: sock_filter) -> usize {
    reversed.push(instruction);
    reversed.len() - 1
}
