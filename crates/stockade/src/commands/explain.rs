//! `stockade explain`.

mod text;

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use plan::{Plan, State};
use policy::{Class, Environment, Flags, Selection, Stored, Terms};
use serde::Serialize;
use serde_json::json;

use crate::output;
use supervisor::Session;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Also list the system's own paths, such as /usr and /dev
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The command, which chooses the profile and brings its own installation
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Serialize)]
struct VariableRow {
    name: String,
    class: Class,
    passed: bool,
    reason: &'static str,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let session = Session::new(&arguments.flags, &arguments.command)?;
    let mut request = session.request();
    request.survey = true;
    let plan = Plan::for_kernel(&request, &launcher::probe_kernel()?)?;
    let variables = variables(
        &session.selection,
        &Environment::new(&session.selection, &Stored::new(), &plan.variables)?,
    );
    let keys: Vec<Terms> = session.selection.terms().collect();
    output::print(if arguments.json {
        as_json(&plan, &variables, &keys)
    } else {
        text::report(&plan, &variables, &keys, arguments.all)
    })
}

/// The caller's variables, and those that only the sandbox has.
fn variables(selection: &Selection, environment: &Environment) -> Vec<VariableRow> {
    let own = environment.iter().map(|(name, _)| selection.verdict(name)).map(|mut variable| {
        if !variable.passed || !selection.offers(&variable.name) {
            (variable.passed, variable.reason) = (true, "stockade sets it");
        }
        variable
    });
    let mut all: Vec<_> = own.chain(selection.variables().cloned()).collect();
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all.dedup_by(|a, b| a.name == b.name);
    let row = |own: policy::Variable| VariableRow {
        name: own.name.display().to_string(),
        class: own.class,
        passed: own.passed,
        reason: own.reason,
    };
    all.into_iter().map(row).collect()
}

fn as_json(plan: &Plan, variables: &[VariableRow], keys: &[Terms]) -> String {
    let grants = plan.view.grants().map(|grant| {
        json!({ "path": grant.path.to_string_lossy(), "access": grant.access_name(), "reason": grant.reason.describe(),
            "shadow": grant.shadow().map(|own| own.copy().display().to_string()) })
    });
    let protections = plan.protections.iter().map(|(name, state)| {
        json!({ "name": name, "held": *state == State::Held, "state": describe(state) })
    });
    let document = json!({
        "version": 1,
        "profile": plan.profile,
        "about": plan.about,
        "workspace": plan.workspace.to_string_lossy(),
        "directory": plan.cwd.to_string_lossy(),
        "home": {
            "path": plan.home.path.to_string_lossy(),
            "stored_in": plan.home.store.path().map(|path| path.display().to_string()),
        },
        "user": { "uid": plan.account.uid, "gid": plan.account.gid },
        "network": plan.net.mode,
        "gateway": plan.net.needs_gateway().then(|| json!({
            "allow": names(&plan.net.allow), "deny": names(&plan.net.deny),
            "host_ports": plan.net.host_ports, "publish": plan.net.publish,
        })),
        "brokered": keys.iter().map(|own| {
            let rules = own.permissions.as_ref().map(|all| all.rules().map(|(key, rule)| json!({ "key": key, "rule": rule })));
            json!({ "name": own.name.to_string_lossy(), "hosts": names(&own.hosts), "exclusive": own.is_exclusive,
                "rules": rules.map(Vec::from_iter) })
        }).collect::<Vec<_>>(),
        "layers": {
            "namespaces": plan.layers.namespaces,
            "landlock": plan.layers.landlock,
            "seccomp": plan.layers.seccomp,
        },
        "limits": plan.limits.values.in_words().map(|(limit, value)| {
            json!({ "name": limit, "value": value, "held_by": plan.limits.holder(limit) })
        }).collect::<Vec<_>>(),
        "grants": grants.collect::<Vec<_>>(),
        "environment": variables,
        "protections": protections.collect::<Vec<_>>(),
        "readable_credentials": names(plan.readable_credentials.iter().map(|file| file.display())),
        "notices": plan.notices,
    });
    format!("{document:#}\n")
}

fn describe(state: &State) -> String {
    match state {
        State::Held => "held".into(),
        State::Shared => "not asked for".into(),
        State::Lost(why) => format!("lost: {why}"),
    }
}

fn names(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
