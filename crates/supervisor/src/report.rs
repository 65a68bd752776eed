//! What is said of a command, its limits and its network, in words and as events.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use policy::{Limit, Limits};
use rustix::process::Signal;

use crate::events::{Event, Host, Reporter};
use crate::text::first_few;

/// As timeout(1) has it.
const TIMED_OUT: i32 = 124;

pub(crate) fn exit_code(code: i32) -> ExitStatus {
    ExitStatus::from_raw(code << 8)
}

pub(crate) fn timed_out() -> ExitStatus {
    exit_code(TIMED_OUT)
}

/// Returns the status to end with.
pub(crate) fn killed(cause: &str, reporter: &Reporter) -> ExitStatus {
    reporter.say(&format!("killed the command: {cause}"));
    reporter.emit(&Event::Killed { reason: cause.into() });
    ExitStatus::from_raw(Signal::KILL.as_raw())
}

pub(crate) fn limit(which: Limit, limits: &Limits, reporter: &Reporter) {
    let value = limits.in_words().find(|(own, _)| *own == which).map(|(_, value)| value);
    let effect = match which {
        Limit::Timeout => "the command is ended",
        Limit::Memory => "the sandbox's largest process was killed",
        _ => "no more can start until some end",
    };
    reporter.say(&format!(
        "reached the {which} limit of {}, so {effect}; --{which} sets it",
        value.unwrap_or_default()
    ));
    reporter.emit(&Event::Limit { which });
}

/// The hosts that the gateway refused.
pub(crate) fn hosts(hosts: Vec<Host>, reporter: &Reporter) {
    if hosts.is_empty() {
        return;
    }
    let flags: BTreeSet<&str> = hosts.iter().filter_map(|host| host.flag.as_deref()).collect();
    if !flags.is_empty() {
        reporter.say(&format!(
            "refused some hosts; to allow them: {}",
            Vec::from_iter(flags).join(" ")
        ));
    }
    let requests = hosts.iter().filter_map(|own| Some((&own.host, own.request.as_ref()?)));
    let requests =
        requests.map(|(host, own)| format!("refused {} at {host}: {}", own.line, own.message));
    first_few(requests.collect()).iter().for_each(|line| reporter.say(line));
    let reasons = hosts
        .iter()
        .filter(|own| own.request.is_none())
        .filter_map(|own| Some((&own.host, own.reason?)));
    for (host, reason) in reasons.collect::<BTreeSet<_>>() {
        reporter.say(&format!("refused {host}: {reason}"));
    }
    reporter.emit(&Event::Blocked { hosts });
}
