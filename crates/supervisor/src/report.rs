//! What is said once the command has ended, in words and as events.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gateway::Refusal;
use plan::Plan;
use policy::Protection;

use crate::network::flag;
use crate::reporter::Reporter;
use crate::text::say;

/// How many files or gaps are named on stderr. An event has all the files.
const NAMED: usize = 12;

/// Checks the workspace's hooks, and returns whether that could be finished.
pub(crate) fn workspace(plan: &Plan, reporter: &Reporter) -> bool {
    let changes = plan.exit_check();
    let short = |path: &Path| {
        path.strip_prefix(&plan.workspace).unwrap_or(path).display().to_string().replace('\n', "?")
    };
    let name_all = |start: &str, files: &[PathBuf]| {
        let mut names: Vec<String> = files.iter().take(NAMED).map(|path| short(path)).collect();
        names.extend((files.len() > NAMED).then(|| format!("and {} more", files.len() - NAMED)));
        if !names.is_empty() {
            say(&format!("{start}; review them: {}", names.join(", ")));
        }
    };
    let mut gaps: Vec<String> =
        changes.gaps.iter().take(NAMED).map(|gap| format!("{gap}; {}", gap.fix())).collect();
    for stray in &changes.strays {
        match launcher::move_aside(stray) {
            Ok(()) => say(&format!(
                "moved {} aside: it would have sent git to another folder's hooks",
                short(stray)
            )),
            Err(error) => gaps.push(format!(
                "{}; remove it before you run git",
                error.to_string().replace('\n', "?")
            )),
        }
    }
    name_all(
        "these files changed, and git or your editor will run them outside the sandbox",
        &changes.files,
    );
    name_all(
        "these files were replaced from outside, so the command could write them for a moment",
        &changes.replaced,
    );
    let changed = [changes.files, changes.replaced, changes.strays].concat();
    if !changed.is_empty() {
        reporter.changed(&changed);
    }
    for file in changes.staged.iter().map(|file| short(file)) {
        say(&format!(
            "git has the copy of {file} without its secrets, and a checkout would write that over yours; `git rm --cached` it, and add it to .gitignore"
        ));
    }
    for gap in &gaps {
        say(&format!("the check for changed hooks could not finish: {gap}"));
        reporter.lost(Protection::WorkspaceHooks, gap);
    }
    gaps.is_empty()
}

pub(crate) fn killed(cause: &launcher::Error, reporter: &Reporter) {
    say(&format!("killed the command: {cause}"));
    reporter.killed(&cause.to_string());
}

/// The hosts that the gateway refused.
pub(crate) fn hosts(refusals: &[Refusal], reporter: &Reporter) {
    if refusals.is_empty() {
        return;
    }
    let flags: BTreeSet<String> = refusals.iter().filter_map(flag).collect();
    if !flags.is_empty() {
        say(&format!("refused some hosts; to allow them: {}", Vec::from_iter(flags).join(" ")));
    }
    let reasons = refusals.iter().filter_map(|refusal| Some((&refusal.host, refusal.reason?)));
    for (host, reason) in reasons.collect::<BTreeSet<_>>() {
        say(&format!("refused {host}: {reason}"));
    }
    reporter.blocked(refusals);
}
