//! Fails each system call of a first launch in turn, with strace.
//!
//! strace counts calls for each process, and fails the Nth in all of them. So the parent's refusal
//! can come before init or the command reaches its own Nth. `--exec` makes the same set-up calls in
//! one process, where each is reached.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Result, ensure};

use super::Options;
use super::launch::{Launch, Mode, Outcome};
use super::scene::Scene;

const TRACE: &str = "/home/dev/trace";

/// Calls that cannot fail, or whose failure the allocator answers with an abort. Linux closes a
/// descriptor whatever `close` returns.
const SPARED: &str = "brk close exit_group getegid geteuid getgid getpgrp getpid getppid gettid \
                      getuid madvise mmap mprotect mremap munmap rt_sigaction umask uname";

/// The short form takes the first call of each name in each process, and one in so many others.
const SAMPLE: usize = 48;

/// The `nth` call of this name in a process. Processes are numbered as they appear.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Call {
    name: String,
    nth: usize,
    process: usize,
}

pub(super) fn run(scene: &Scene, options: &Options) -> Result<()> {
    for mode in Mode::ALL.into_iter().rev() {
        trace(scene, mode, "--trace=all")?.ran_confined()?;
        let calls = traced_calls(|_| true)?;
        ensure!(calls.iter().any(|call| call.name == "landlock_restrict_self"), "nothing traced");
        let sampled = |call: &&Call| {
            let first = call.nth == 1 && mode.has_parent();
            !options.short || first || call.nth % SAMPLE == options.seed as usize % SAMPLE
        };
        let targets: BTreeSet<_> =
            calls.iter().filter(sampled).map(|call| (&call.name, call.nth)).collect();

        let (mut reached, mut faults, mut refusals) = (BTreeSet::new(), 0, 0);
        for (name, nth) in &targets {
            // A host that lacks or forbids a call says so the first time, and fallbacks begin there.
            let thorough = *nth == 1 && !options.short;
            for error in if thorough { &["EIO", "EPERM", "ENOSYS"][..] } else { &["EIO"] } {
                faults += 1;
                let fault = format!("--inject={name}:error={error}:when={nth}");
                let outcome = trace(scene, mode, &fault);
                refusals += usize::from(outcome.as_ref().is_ok_and(|outcome| !outcome.ran()));
                reached.extend(traced_calls(|line| line.ends_with("(INJECTED)"))?);
                let verdict = outcome.and_then(|outcome| judge(&outcome, mode, name));
                scene.check(&format!("{mode} {fault}"), verdict);
            }
        }
        println!(
            "  {mode}: {faults} faults, {refusals} refused; {} of {} calls reached",
            calls.intersection(&reached).count(),
            calls.len(),
        );
    }
    Ok(())
}

fn trace(scene: &Scene, mode: Mode, option: &str) -> Result<Outcome> {
    scene.forget_homes()?;
    // As a grandchild, strace leaves the exit status to stockade even once it has detached.
    let strace = ["strace", "-D", "-f", "-qq", "--detach-on=execve", "-o", TRACE, option];
    let outcome = Launch::probe(mode).under(&strace).run()?;
    scene.is_undisturbed().map(|()| outcome)
}

fn judge(outcome: &Outcome, mode: Mode, call: &str) -> Result<()> {
    outcome.kept_its_word(mode)?;
    match outcome.status.code() {
        Some(0) => outcome.succeeded(),
        // A parent or init that can no longer supervise ends the command.
        None if mode.has_parent() && outcome.was_ended() => Ok(()),
        // The fault may have hit the message itself.
        Some(125) if call == "write" && !outcome.ran() => Ok(()),
        _ => outcome.refused(),
    }
}

/// The calls of the last trace whose lines are `wanted`, from `main` on. The command is not traced.
fn traced_calls(wanted: impl Fn(&str) -> bool) -> Result<BTreeSet<Call>> {
    let text = fs::read_to_string(TRACE)?;
    let (mut pids, mut counts, mut calls) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
    let mut in_main = false;
    for (pid, line) in text.lines().filter_map(|line| line.split_once(' ')) {
        let line = line.trim_start();
        let resumed = line.strip_prefix("<... ").and_then(|rest| rest.split_once(' '));
        let Some((name, _)) = resumed.or(line.split_once('(')) else { continue };
        if name.contains(' ') {
            continue;
        }
        let process = pids.iter().position(|own| *own == pid).unwrap_or(pids.len());
        pids.extend((process == pids.len()).then_some(pid));
        let nth = counts.entry((pid, name)).or_insert(0);
        *nth += usize::from(resumed.is_none());

        // Neither the loader nor Rust's runtime makes these.
        in_main |= ["getcwd", "geteuid", "getuid"].contains(&name);
        // A debug build checks each descriptor as it closes it.
        let spared = SPARED.split(' ').any(|own| own == name) || line.contains("F_GETFD");
        if in_main && !spared && wanted(line) && (resumed.is_none() || line.contains("INJECTED")) {
            calls.insert(Call { name: name.into(), nth: *nth, process });
        }
    }
    Ok(calls)
}
