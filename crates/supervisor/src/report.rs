//! What is said of the command and its network once it has ended, in words and as events.

use std::collections::BTreeSet;

use gateway::Refusal;

use crate::network::flag;
use crate::reporter::Reporter;
use crate::text::say;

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
