//! `stockade doctor`.

use std::env;

use anyhow::{Context, Result};
use clap::Args;
use plan::{Host, State};
use policy::Protection;
use serde::Serialize;
use serde_json::json;

use crate::output::{self, table};

const APPARMOR_PROFILE: &str = include_str!("apparmor.profile");
const APPARMOR_PATH: &str = "/usr/{,local/}bin/stockade";

/// Words of a cause, and its fix. The first match counts.
const FIXES: &[(&str, &str)] = &[
    (
        "AppArmor",
        "stockade doctor --apparmor | sudo tee /etc/apparmor.d/stockade && sudo apparmor_parser -r /etc/apparmor.d/stockade",
    ),
    (
        "seccomp profile",
        "start the container with --security-opt seccomp=FILE, where FILE is the profile in stockade's deploy folder",
    ),
    ("outer stockade", "none is needed: the outer sandbox still holds"),
    ("max_user_namespaces", "sudo sysctl user.max_user_namespaces=15000"),
    ("unprivileged_userns_clone", "sudo sysctl kernel.unprivileged_userns_clone=1"),
    ("old kernel", "use Linux 5.13 or later"),
    (
        "user namespaces",
        "run outside any chroot, on a kernel with CONFIG_USER_NS, and under systemd without RestrictNamespaces",
    ),
    (
        "fresh /proc",
        "start the container with --security-opt systempaths=unconfined (Docker) or unmask=/proc/* (Podman)",
    ),
    ("switched off", "add landlock to the lsm= list on the kernel's command line, and reboot"),
    ("no Landlock", "use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK"),
    ("Landlock", "allow the three landlock_* system calls in the container's or service's filter"),
    ("seccomp", "use a kernel built with CONFIG_SECCOMP_FILTER"),
];

/// The Landlock ABIs that add something for stockade.
const UPGRADES: &[(u8, &str)] = &[
    (2, "Linux 5.19 allows renames between folders"),
    (6, "Linux 6.12 closes abstract sockets on the host's network"),
    (9, "Linux 7.1 closes socket files inside grants"),
];

#[derive(Args)]
pub(crate) struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the AppArmor profile that lets this binary use namespaces on Ubuntu
    #[arg(long, conflicts_with = "json")]
    apparmor: bool,
}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    available: bool,
    detail: String,
    fix: Option<&'static str>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    if arguments.apparmor {
        return output::print(apparmor_profile()?);
    }
    let host = launcher::probe();
    output::print(if arguments.json { as_json(&host) } else { as_text(&host) })
}

fn starts(host: &Host) -> bool {
    host.protections().iter().all(|(name, state)| !name.is_core() || *state == State::Held)
}

fn as_json(host: &Host) -> String {
    let protection = |(name, state)| json!({ "name": name, "held": state == State::Held });
    let document = json!({
        "version": 1,
        "starts": starts(host),
        "landlock_abi": host.landlock.as_ref().unwrap_or(&0),
        "layers": findings(host),
        "protections": host.protections().into_iter().map(protection).collect::<Vec<_>>(),
    });
    format!("{document:#}\n")
}

fn as_text(host: &Host) -> String {
    let layers = findings(host);
    let offered = layers.iter().map(|layer| {
        [layer.name, if layer.available { "yes" } else { "no" }, &layer.detail].map(String::from)
    });
    let held = host.protections().into_iter().map(|(name, state)| {
        let words = match state {
            State::Held if name == Protection::Network => "held with --net none; shared by default",
            State::Held => "held",
            _ => "lost",
        };
        [name.to_string(), words.into()]
    });
    let fixes = layers.iter().filter_map(|layer| Some([layer.name.into(), layer.fix?.into()]));
    let sections =
        [("Layers", table(offered)), ("Protections", table(held)), ("Fixes", table(fixes))];
    let verdict = if starts(host) {
        "stockade starts here; `stockade selftest` proves it."
    } else {
        "stockade refuses to start here."
    };
    format!("{}\n{verdict}\n", output::sections(sections))
}

fn findings(host: &Host) -> Vec<Finding> {
    let landlock =
        host.landlock.clone().map(|abi| match UPGRADES.iter().find(|(from, _)| abi < *from) {
            Some((_, gain)) => format!("ABI {abi}; {gain}"),
            None => format!("ABI {abi}"),
        });
    let plain = |layer: &Result<(), String>| layer.clone().map(|()| String::new());
    let mut layers = vec![("namespaces", plain(&host.namespaces))];
    layers.extend(host.namespaces.is_ok().then(|| ("proc", plain(&host.fresh_proc))));
    layers.extend([("landlock", landlock), ("seccomp", plain(&host.seccomp))]);
    let finding = |(name, state): (&'static str, Result<String, String>)| Finding {
        name,
        available: state.is_ok(),
        fix: state
            .as_ref()
            .err()
            .and_then(|why| FIXES.iter().find(|(words, _)| why.contains(words)))
            .map(|(_, fix)| *fix),
        detail: state.unwrap_or_else(|why| why),
    };
    layers.into_iter().map(finding).collect()
}

/// AppArmor goes by the binary's path, so the profile names this one.
fn apparmor_profile() -> Result<String> {
    let path = env::current_exe().context("cannot find this program's own path")?;
    let is_plain = |text: &&str| {
        text.chars().all(|letter| letter.is_alphanumeric() || "/._-+ ".contains(letter))
    };
    let problem = || {
        format!(
            "cannot name {} in an AppArmor profile; install it in /usr/local/bin",
            path.display()
        )
    };
    Ok(APPARMOR_PROFILE
        .replace(APPARMOR_PATH, path.to_str().filter(is_plain).with_context(problem)?))
}
