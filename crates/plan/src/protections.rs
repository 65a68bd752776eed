//! Which layers a launch uses, and which promises those hold. Pure, so that every kind of host
//! is tested without being at hand.

use std::fmt;

use policy::{NetMode, Policy, Protection};

use crate::{Error, Host};

/// The first Landlock ABI that allows renames between folders.
const ABI_RENAME: u8 = 2;
const ABI_TRUNCATE: u8 = 3;
/// The first that keeps signals and abstract sockets inside.
const ABI_SCOPES: u8 = 6;
const ABI_SOCKET_FILES: u8 = 9;

/// The layers that a launch applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layers {
    /// User, mount and IPC namespaces.
    pub namespaces: bool,
    /// A PID namespace with its own `/proc`.
    pub pid_namespace: bool,
    /// A network namespace.
    pub net_namespace: bool,
    /// The Landlock ABI, or 0 for none.
    pub landlock: u8,
    /// The seccomp filter.
    pub seccomp: bool,
    /// seccomp stands in for Landlock's truncate right.
    pub refuse_truncate: bool,
    /// seccomp stands in for Landlock's right to socket files.
    pub refuse_unix_sockets: bool,
    /// seccomp stands in for the network namespace.
    pub refuse_internet: bool,
}

/// How a protection stands in a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// It is held.
    Held,
    /// The policy does not ask for it.
    Shared,
    /// It cannot be held, for this reason.
    Lost(String),
}

impl Layers {
    pub(crate) fn new(host: &Host, policy: &Policy, exec: bool) -> Result<Self, Error> {
        if let (Err(first), Err(second)) = (&host.namespaces, &host.landlock) {
            let message = format!("nothing can confine the command: {first}, and {second}");
            return Err(Error::Host(message + "; see `stockade doctor`"));
        }
        match &host.namespaces {
            _ if !policy.net.needs_gateway() => {}
            Err(why) => {
                return Err(Error::Host(format!(
                    "cannot hold network: the gateway needs namespaces, and {why}; see `stockade doctor`"
                )));
            }
            Ok(()) if exec => {
                return Err(Error::Host(
                    "--exec leaves no parent to run the gateway; drop --exec".into(),
                ));
            }
            Ok(()) => {}
        }
        let (namespaces, seccomp) = (host.namespaces.is_ok(), host.seccomp.is_ok());
        let abi = *host.landlock.as_ref().unwrap_or(&0);
        let stand_in = seccomp && !namespaces;
        Ok(Self {
            namespaces,
            pid_namespace: namespaces && host.fresh_proc.is_ok() && !exec,
            net_namespace: namespaces && policy.net.mode != NetMode::Host,
            // ABI 1 breaks cargo and npm, and adds little where namespaces hold the files.
            landlock: if namespaces && abi < ABI_RENAME { 0 } else { abi },
            seccomp,
            refuse_truncate: stand_in && abi < ABI_TRUNCATE,
            refuse_unix_sockets: stand_in
                && abi < ABI_SOCKET_FILES
                && !policy.waive.contains(&Protection::Sockets),
            refuse_internet: stand_in && policy.net.mode == NetMode::None,
        })
    }

    /// Whether abstract sockets and signals are kept inside even without namespaces.
    pub fn scoped(self) -> bool {
        self.landlock >= ABI_SCOPES
    }

    fn holds(self, protection: Protection) -> bool {
        match protection {
            Protection::Syscalls => self.seccomp,
            Protection::Processes => self.pid_namespace,
            _ if self.namespaces => true,
            // Landlock keeps outside processes' memory closed, and seccomp their SysV memory.
            Protection::Env => self.seccomp,
            Protection::Files => self.landlock >= ABI_TRUNCATE || self.refuse_truncate,
            Protection::Sockets => self.landlock >= ABI_SOCKET_FILES || self.refuse_unix_sockets,
            Protection::Network => {
                self.refuse_internet && (self.scoped() || self.refuse_unix_sockets)
            }
            Protection::Metadata | Protection::WorkspaceSecrets | Protection::WorkspaceHooks => {
                false
            }
        }
    }
}

impl fmt::Display for Layers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let used = [
            self.namespaces.then(|| "namespaces".into()),
            (self.landlock > 0).then(|| format!("Landlock ABI {}", self.landlock)),
            self.seccomp.then(|| "seccomp".into()),
        ];
        formatter.write_str(&used.into_iter().flatten().collect::<Vec<String>>().join(", "))
    }
}

impl Host {
    /// The most that this host can hold.
    pub fn protections(&self) -> Vec<(Protection, State)> {
        let mut policy = Policy::default();
        policy.net.mode = NetMode::None;
        match Layers::new(self, &policy, false) {
            Ok(layers) => states(self, &policy, layers),
            Err(why) => {
                Protection::all().iter().map(|name| (*name, State::Lost(why.to_string()))).collect()
            }
        }
    }
}

pub(crate) fn states(host: &Host, policy: &Policy, layers: Layers) -> Vec<(Protection, State)> {
    let state = |protection: Protection| {
        if protection == Protection::Network && policy.net.mode == NetMode::Host {
            return State::Shared;
        }
        let causes = match protection {
            _ if layers.holds(protection) => return State::Held,
            Protection::Syscalls => [&host.seccomp, &host.seccomp],
            _ => [&host.namespaces, &host.fresh_proc],
        };
        let cause = causes.into_iter().find_map(|layer| layer.clone().err());
        State::Lost(cause.unwrap_or_else(|| "--exec leaves no parent".into()))
    };
    Protection::all().iter().map(|protection| (*protection, state(*protection))).collect()
}

/// Refuses a loss that matters, and returns one line about the others.
pub(crate) fn judge(
    states: &[(Protection, State)],
    policy: &Policy,
    exec: bool,
) -> Result<Option<String>, Error> {
    let (mut refused, mut reported) = (Vec::new(), Vec::new());
    for (protection, state) in states {
        let required = policy.require.contains(protection);
        match state {
            State::Shared if required => {
                let fix = "the host's network is shared; add --net none";
                return Err(Error::Host(format!("cannot hold {protection}: {fix}")));
            }
            State::Lost(_) if policy.waive.contains(protection) => {}
            // Any mode but `host` is an explicit rule.
            State::Lost(why)
                if required || protection.is_core() || *protection == Protection::Network =>
            {
                refused.push((*protection, why));
            }
            State::Lost(_) if exec && *protection == Protection::Processes => {
                if policy.locked {
                    return Err(policy.refuse_locked("--exec, which waives `processes`").into());
                }
            }
            State::Lost(why) => reported.push((*protection, why)),
            State::Held | State::Shared => {}
        }
    }
    let line = |start: &str, losses: &[(Protection, &String)]| {
        let names: Vec<String> = losses.iter().map(|(name, _)| name.to_string()).collect();
        let why = losses.first()?.1;
        let fix = if losses.iter().any(|(name, _)| policy.require.contains(name)) {
            "stop requiring it".into()
        } else {
            format!("accept that with --waive {}", names.join(","))
        };
        Some(format!("{start} {}: {why}; see `stockade doctor`, or {fix}", names.join(", ")))
    };
    match line("cannot hold", &refused) {
        Some(message) => Err(Error::Host(message)),
        None => Ok(line("running without", &reported)),
    }
}

#[cfg(test)]
mod tests {
    use policy::Protection::*;

    use super::*;

    fn host(namespaces: bool, fresh_proc: bool, abi: u8, seccomp: bool) -> Host {
        let layer = |present: bool| if present { Ok(()) } else { Err("absent".to_string()) };
        let landlock = layer(abi > 0).map(|()| abi);
        Host {
            namespaces: layer(namespaces),
            fresh_proc: layer(fresh_proc),
            landlock,
            seccomp: layer(seccomp),
        }
    }

    /// What is lost, or `None` for a refusal.
    fn lost(host: &Host, policy: &Policy) -> Option<Vec<Protection>> {
        let states = states(host, policy, Layers::new(host, policy, false).ok()?);
        let line = judge(&states, policy, false).ok()?.unwrap_or_default();
        let lost = states.into_iter().filter(|(_, state)| matches!(state, State::Lost(_)));
        let lost: Vec<Protection> = lost.map(|(name, _)| name).collect();
        for name in &lost {
            assert_eq!(line.contains(&name.to_string()), !policy.waive.contains(name), "{line}");
        }
        Some(lost)
    }

    #[test]
    fn each_kind_of_host_holds_what_the_manual_says() {
        let mut offline = Policy::default();
        offline.net.mode = NetMode::None;
        for abi in 0..=11 {
            assert_eq!(lost(&host(true, true, abi, true), &offline), Some(vec![]));
            assert_eq!(lost(&host(true, false, abi, true), &offline), Some(vec![Processes]));
            assert_eq!(lost(&host(true, true, abi, false), &offline), None);
            let alone =
                (abi > 0).then(|| vec![Processes, Metadata, WorkspaceSecrets, WorkspaceHooks]);
            assert_eq!(lost(&host(false, false, abi, true), &offline), alone, "ABI {abi}");
        }
    }

    #[test]
    fn a_required_loss_is_a_refusal_and_a_waived_one_is_silent() {
        let (weak, mut policy) = (host(false, false, 4, true), Policy::default());
        policy.waive.extend([Sockets, Metadata]);
        assert!(lost(&weak, &policy).unwrap().starts_with(&[Sockets, Processes, Metadata]));
        // Abstract sockets would be open.
        policy.net.mode = NetMode::None;
        assert_eq!(lost(&weak, &policy), None);
        policy.net.mode = NetMode::Host;
        policy.require.insert(Processes);
        assert_eq!(lost(&weak, &policy), None);
    }
}
