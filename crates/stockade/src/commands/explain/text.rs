//! The plan for people, with what matters most at the top.

use plan::{Access, Grant, Plan, Reason, State};
use policy::{Class, NetMode, Network, Terms};

use super::{VariableRow, describe, names};
use crate::output::{self, table};

pub(super) fn report(plan: &Plan, variables: &[VariableRow], keys: &[Terms], all: bool) -> String {
    let (system, own): (Vec<_>, Vec<_>) = plan.view.grants().partition(|own| is_systems(own));
    let (withheld, shown): (Vec<_>, Vec<_>) = own.into_iter().partition(|own| withholds(own));
    let (secrets, others): (Vec<_>, Vec<_>) =
        variables.iter().partition(|own| !own.passed && own.class != Class::Ordinary);
    let secrets =
        secrets.iter().map(|own| ["variable".into(), own.name.clone(), own.reason.into()]);
    let others = |passed: bool| {
        let chosen = others.iter().filter(move |row| row.passed == passed);
        table(chosen.map(|row| [row.name.clone(), row.reason.into()]))
    };
    let limits = plan.limits.values.in_words().map(|(limit, value)| {
        [limit.to_string(), value, format!("held by {}", plan.limits.holder(limit))]
    });
    let system = match all {
        true => table(system.into_iter().map(row)),
        false => table([[format!(
            "{} paths, such as /usr and an empty /tmp; --all lists them",
            system.len()
        )]]),
    };
    let protections =
        plan.protections.iter().map(|(name, state)| [name.to_string(), describe(state)]);
    output::sections([
        ("Launch", summary(plan)),
        ("Notices", table(plan.notices.iter().map(|line| [line.clone()]))),
        (
            "Withheld, besides all that is not listed below",
            table(withheld.into_iter().map(row).chain(secrets)),
        ),
        (
            "Credentials that stay readable (`credential_files = \"hide\"` hides them)",
            table(plan.readable_credentials.iter().map(|file| [file.display().to_string()])),
        ),
        ("Gateway", table(gateway_rules(&plan.net))),
        ("Keys that stay outside", table(keys.iter().flat_map(key_rows))),
        ("Limits", table(limits)),
        ("Files (a shadow is the command's own copy of a file)", table(shown.into_iter().map(row))),
        ("The system's files", system),
        ("Variables passed", others(true)),
        ("Other variables withheld", others(false)),
        ("Protections", table(protections)),
    ])
}

fn summary(plan: &Plan) -> String {
    let is_writable = plan.view.covering(&plan.workspace).access == Access::Write;
    let access = if is_writable { "the command can change it" } else { "read-only" };
    let network = match plan.net.mode {
        NetMode::Host => "host: shared, so it reaches any site and your local services",
        NetMode::None => "none",
        NetMode::Allow => "allow: only the hosts that are listed under Gateway",
    };
    let lost = plan.protections.iter().filter(|(_, state)| matches!(state, State::Lost(_)));
    let lost = match names(lost.map(|(name, _)| name)).join(", ") {
        none if none.is_empty() => {
            "nothing: this host gives every protection that is asked for".into()
        }
        some => format!("{some}; Protections, below, says why"),
    };
    let about = plan.about.as_ref().map(|own| format!(": {own}")).unwrap_or_default();
    let kept = plan.home.store.path().map(|path| format!("kept in {}", path.display()));
    let signing = plan.signer.as_ref().map(|_| "git signs with one key of your ssh agent");
    let rows = [
        ("workspace", format!("{} ({access})", plan.workspace.display())),
        ("network", network.into()),
        ("lost", lost),
        ("profile", format!("{}{about}", plan.profile)),
        ("home", format!("private, {}", kept.unwrap_or("temporary".into()))),
        ("layers", plan.layers.to_string()),
    ];
    let rows = rows.into_iter().chain(signing.map(|own| ("signing", own.into())));
    table(rows.map(|(key, value)| [key.into(), value]))
}

fn row(grant: &Grant) -> [String; 3] {
    let access = if grant.shadow().is_some() { "shadow" } else { grant.access.name() };
    [access.into(), grant.path.display().to_string(), grant.reason.in_words().into()]
}

/// Whether it is much the same in every sandbox.
fn is_systems(grant: &Grant) -> bool {
    use Reason::*;
    matches!(grant.reason, System | Temporary | Link | RootOnly | Briefing | OwnProgram | Gateway)
}

fn withholds(grant: &Grant) -> bool {
    grant.access == Access::Hidden || grant.reason == Reason::WorkspaceSecret
}

fn gateway_rules(net: &Network) -> impl Iterator<Item = [String; 2]> {
    let allow = if net.mode == NetMode::Allow { names(&net.allow) } else { Vec::new() };
    let lists = [
        ("allow", allow),
        ("deny", names(&net.deny)),
        ("host ports", names(&net.host_ports)),
        ("publish", names(&net.publish)),
    ];
    let filled = lists.into_iter().filter(|(_, list)| net.needs_gateway() && !list.is_empty());
    filled.map(|(title, list)| [title.into(), list.join(" ")])
}

fn key_rows(key: &Terms) -> Vec<[String; 3]> {
    let title = if key.is_exclusive { "hosts, exclusive" } else { "hosts" };
    let rules =
        key.permissions.iter().flat_map(|own| own.rules()).map(|(kind, rule)| (kind, rule.into()));
    let rows = [(title, names(&key.hosts).join(" "))].into_iter().chain(rules);
    rows.map(|(kind, text)| [key.name.display().to_string(), kind.into(), text]).collect()
}
