//! What an agent is told of its sandbox. It is made from the plan, and names nothing of the host that
//! the command cannot see.

use std::path::Path;

use policy::{NetMode, Network, Terms};

use crate::host::Snapshot;
use crate::model::{Access, Reason, View};

/// How many paths or hosts of one kind are named.
const NAMED: usize = 8;

pub(super) fn text(host: &Snapshot<'_>, view: &View, network: &Network) -> String {
    let paths = |is_wanted: &dyn Fn(&Access, Reason) -> bool| {
        // A sandbox chooses file names, and must not add lines of its own.
        let quoted = |path: &Path| format!("`{}`", path.to_string_lossy().escape_debug());
        list(
            view.grants()
                .filter(|own| is_wanted(&own.access, own.reason))
                .map(|own| quoted(&own.path)),
        )
    };
    let withheld = |_: &Access, reason| {
        matches!(reason, Reason::WorkspaceSecret | Reason::WorkspaceCredential)
    };
    let lines = [
        ("Writable", paths(&|access, reason| *access == Access::Write && reason.is_explicit())),
        (
            "Read-only",
            Some(read_only(paths(&|access, reason| {
                *access == Access::Read && reason.is_explicit()
            }))),
        ),
        ("Secrets are withheld from, so leave as they are", paths(&withheld)),
        ("Network", Some(reach(network))),
        (
            "Keys that work only for what is listed",
            list(host.selection.terms().filter_map(limits_of)),
        ),
    ];
    let lines =
        lines.into_iter().filter_map(|(title, text)| Some(format!("- {title}: {}.\n", text?)));
    format!(
        "# You are running in a stockade sandbox\n\n{}\
         - Your home and the temporary folders are private. The user's other files, keys, tokens and daemons \
         (such as Docker) are out of view, so what seems to be missing may only be hidden.\n\n{}\n",
        lines.collect::<String>(),
        advice(host)
    )
}

fn limits_of(key: Terms) -> Option<String> {
    let rules =
        key.permissions.as_ref()?.rules().map(|(kind, rule)| match kind.strip_prefix("git.") {
            Some(word) => format!("`git {word} {rule}`"),
            None => format!("`{rule}`"),
        });
    Some(format!("{} ({})", key.name.display(), list(rules).unwrap_or("nothing".into())))
}

fn read_only(granted: Option<String>) -> String {
    granted.map(|paths| paths + ", ").unwrap_or_default() + "the system and the toolchains"
}

fn reach(network: &Network) -> String {
    let ports = list(network.host_ports.iter().map(u16::to_string));
    let ports = ports.map(|ports| format!("; of the user's localhost, only the ports {ports}"));
    match (network.mode, list(network.allow.iter().map(ToString::to_string))) {
        (NetMode::Host, _) => "open".into(),
        (NetMode::Allow, Some(hosts)) => {
            format!("closed, except to {hosts}{}", ports.unwrap_or_default())
        }
        _ => format!("closed{}", ports.unwrap_or_default()),
    }
}

fn advice(host: &Snapshot<'_>) -> String {
    let why = "When something is missing or refused, run `stockade why PATH|VARIABLE|HOST`. Do not work around it.";
    match (host.has_inner_socket(), host.request.is_named && !host.policy.locked) {
        (true, true) => format!(
            "{why} To get more, run `stockade ask --read PATH --reason TEXT`, or the same with `--write PATH`, \
             `--allow-host HOST` or `--host-port PORT`. It waits for the user, and exits with 0 once you have it."
        ),
        (true, false) => format!("{why} Nothing can be added to this sandbox, so tell the user what you need."),
        _ => "When something is missing or refused, do not work around it: tell the user what you need.".into(),
    }
}

fn list(items: impl Iterator<Item = String>) -> Option<String> {
    let mut items: Vec<String> = items.collect();
    let more = items.len().saturating_sub(NAMED);
    items.truncate(NAMED);
    items.extend((more > 0).then(|| format!("and {more} more")));
    (!items.is_empty()).then(|| items.join(", "))
}
