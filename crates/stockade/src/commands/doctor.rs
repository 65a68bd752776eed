//! `stockade doctor`.

use std::env;

use anyhow::{Context, Result};
use clap::Args;
use plan::{Caller, Kernel, Obstacle, State};
use policy::Protection;
use serde::Serialize;
use serde_json::json;

use crate::output::{self, table};

const APPARMOR_PROFILE: &str = include_str!("apparmor.profile");
const APPARMOR_PATH: &str = "/usr/{,local/}bin/stockade";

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
    fix: Option<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    if arguments.apparmor {
        return output::print(apparmor_profile()?);
    }
    let kernel = launcher::probe_kernel()?;
    if let Err(error) = supervisor::load_config([], &Caller::current()) {
        output::say(&format!("no launch will start until the config is fixed: {error:#}"));
    }
    output::print(if arguments.json { as_json(&kernel) } else { as_text(&kernel) })
}

fn starts(kernel: &Kernel) -> bool {
    kernel.protections().iter().all(|(name, state)| !name.is_core() || *state == State::Held)
}

fn as_json(kernel: &Kernel) -> String {
    let protection = |(name, state)| json!({ "name": name, "held": state == State::Held });
    let document = json!({
        "version": 1,
        "starts": starts(kernel),
        "landlock_abi": kernel.landlock.as_ref().unwrap_or(&0),
        "layers": findings(kernel),
        "suggestions": Vec::from_iter(sharing(kernel)),
        "protections": kernel.protections().into_iter().map(protection).collect::<Vec<_>>(),
    });
    format!("{document:#}\n")
}

fn as_text(kernel: &Kernel) -> String {
    let layers = findings(kernel);
    let offered = layers.iter().map(|layer| {
        [layer.name, if layer.available { "yes" } else { "no" }, &layer.detail].map(String::from)
    });
    let held = kernel.protections().into_iter().map(|(name, state)| {
        let words = match state {
            State::Held if name == Protection::Network => "held with --net none; shared by default",
            State::Held => "held",
            _ => "lost",
        };
        [name.to_string(), words.into()]
    });
    let fixes = layers.iter().filter_map(|layer| Some([layer.name.into(), layer.fix.clone()?]));
    let fixes = fixes.chain(sharing(kernel).map(|advice| ["or else".into(), advice.into()]));
    let sections =
        [("Layers", table(offered)), ("Protections", table(held)), ("Fixes", table(fixes))];
    let verdict = if starts(kernel) {
        "stockade starts here; `stockade selftest` proves it."
    } else {
        "stockade refuses to start here."
    };
    format!("{}\n{verdict}\n", output::sections(sections))
}

/// What makes ordinary programs work in a container that refuses namespaces.
fn sharing(kernel: &Kernel) -> Option<&'static str> {
    let advice = "if this container holds nothing else, --share tmp,shm,pts opens its /tmp, process pools and terminals to the command";
    (kernel.namespaces == Err(Obstacle::ContainerProfile) && starts(kernel)).then_some(advice)
}

fn findings(kernel: &Kernel) -> Vec<Finding> {
    let landlock =
        kernel.landlock.clone().map(|abi| match UPGRADES.iter().find(|(from, _)| abi < *from) {
            Some((_, gain)) => format!("ABI {abi}; {gain}"),
            None => format!("ABI {abi}"),
        });
    let plain = |layer: &Result<(), Obstacle>| layer.clone().map(|()| String::new());
    let mut layers = vec![("namespaces", plain(&kernel.namespaces))];
    layers.extend(kernel.namespaces.is_ok().then(|| ("proc", plain(&kernel.fresh_proc))));
    layers.extend([("landlock", landlock), ("seccomp", plain(&kernel.seccomp))]);
    let finding = |(name, state): (&'static str, Result<String, Obstacle>)| Finding {
        name,
        available: state.is_ok(),
        fix: state.as_ref().err().and_then(fix),
        detail: state.unwrap_or_else(|why| why.to_string()),
    };
    layers.into_iter().map(finding).collect()
}

fn fix(obstacle: &Obstacle) -> Option<String> {
    let fix = match obstacle {
        Obstacle::NamespaceLimit(setting) => &format!("sudo sysctl {setting}=15000"),
        Obstacle::UnprivilegedClone => "sudo sysctl kernel.unprivileged_userns_clone=1",
        Obstacle::OuterStockade => "none is needed: the outer sandbox still holds",
        Obstacle::ContainerProfile => {
            "start the container with --security-opt seccomp=FILE, where FILE is the profile in stockade's deploy folder"
        }
        Obstacle::AppArmor => {
            "stockade doctor --apparmor | sudo tee /etc/apparmor.d/stockade && sudo apparmor_parser -r /etc/apparmor.d/stockade"
        }
        Obstacle::OldKernel => "use Linux 5.13 or later",
        Obstacle::NamespacesRefused(_) => {
            "run outside any chroot, on a kernel with CONFIG_USER_NS, and under systemd without RestrictNamespaces"
        }
        Obstacle::ProcRefused => {
            "start the container with --security-opt systempaths=unconfined (Docker) or unmask=/proc/* (Podman)"
        }
        Obstacle::LandlockOff => {
            "add landlock to the lsm= list on the kernel's command line, and reboot"
        }
        Obstacle::NoLandlock => "use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK",
        Obstacle::LandlockRefused => {
            "allow the three landlock_* system calls in the container's or service's filter"
        }
        Obstacle::NoSeccomp => "use a kernel built with CONFIG_SECCOMP_FILTER",
        _ => return None,
    };
    Some(fix.into())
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
