//! Judges each protection, last of all: from the layers in use, and from the gaps that the guards
//! left. Pure, so that every kind of host is tested without being at hand.

use policy::{NetMode, Policy, Protection};

use crate::error::Error;
use crate::model::{Gap, Kernel, Layers, Obstacle, State};

pub(crate) struct Judged {
    pub(crate) states: Vec<(Protection, State)>,
    /// A line for each cause of a loss that the user has not accepted.
    pub(crate) notices: Vec<String>,
}

/// Why a protection is lost.
#[derive(Clone, Copy, PartialEq)]
enum Cause<'a> {
    Layer(&'a Obstacle),
    /// The command takes over this process, so it cannot be in a new PID namespace.
    Exec,
    Guard(&'a Gap),
}

/// Refuses a loss that matters.
pub(crate) fn judge(
    kernel: &Kernel,
    policy: &Policy,
    layers: Layers,
    exec: bool,
    gaps: &[Gap],
) -> Result<Judged, Error> {
    let (mut states, mut refused, mut reported) = (Vec::new(), Vec::new(), Vec::new());
    for &protection in Protection::all() {
        let is_required = policy.require.contains(&protection);
        if protection == Protection::Network && policy.net.mode == NetMode::Host {
            if is_required {
                let fix = "the host's network is shared; add --net none";
                return Err(Error::Host(format!("cannot hold {protection}: {fix}")));
            }
            states.push((protection, State::Shared));
            continue;
        }
        let cause = cause_of_loss(protection, kernel, layers, gaps);
        states.push((protection, state(cause)));
        let Some(cause) = cause.filter(|_| !policy.waive.contains(&protection)) else { continue };
        // Any mode of the network but `host` is an explicit rule.
        let is_needed = is_required || protection.is_core() || protection == Protection::Network;
        match cause {
            _ if is_needed => refused.push((protection, cause)),
            // What the search missed may be what an earlier launch withheld.
            Cause::Guard(Gap::SearchLimitWithoutRecord(_))
                if protection == Protection::WorkspaceSecrets =>
            {
                refused.push((protection, cause));
            }
            _ if exec && protection == Protection::Processes => {
                if policy.locked {
                    return Err(policy.refuse_locked("--exec, which waives `processes`").into());
                }
            }
            // To ask for `--exec` is to accept these.
            Cause::Guard(Gap::NoWatch | Gap::NoExitCheck) => {}
            _ => reported.push((protection, cause)),
        }
    }
    match lines("cannot hold", refused, policy).into_iter().next() {
        Some(message) => Err(Error::Host(message)),
        None => Ok(Judged { states, notices: lines("running without", reported, policy) }),
    }
}

/// The most that a host with this kernel can hold.
pub(crate) fn at_most(kernel: &Kernel) -> Vec<(Protection, State)> {
    let mut policy = Policy::default();
    policy.net.mode = NetMode::None;
    let layers = Layers::new(kernel, &policy, false);
    let state_of = |protection| match &layers {
        Ok(layers) => state(cause_of_loss(protection, kernel, *layers, &[])),
        Err(why) => State::Lost(why.to_string()),
    };
    Protection::all().iter().map(|&protection| (protection, state_of(protection))).collect()
}

fn cause_of_loss<'a>(
    protection: Protection,
    kernel: &'a Kernel,
    layers: Layers,
    gaps: &'a [Gap],
) -> Option<Cause<'a>> {
    let needs = match protection {
        _ if layers.holds(protection) => {
            return gaps.iter().find(|gap| gap.costs(protection)).map(Cause::Guard);
        }
        Protection::Syscalls => [&kernel.seccomp, &kernel.seccomp],
        _ => [&kernel.namespaces, &kernel.fresh_proc],
    };
    Some(needs.into_iter().find_map(|layer| layer.as_ref().err()).map_or(Cause::Exec, Cause::Layer))
}

fn state(cause: Option<Cause<'_>>) -> State {
    cause.map_or(State::Held, |cause| State::Lost(cause.in_words().0))
}

impl Cause<'_> {
    /// The cause, and what to do about it.
    fn in_words(self) -> (String, &'static str) {
        match self {
            Self::Layer(obstacle) => (obstacle.to_string(), "see `stockade doctor`"),
            Self::Exec => ("--exec leaves no parent".into(), "drop --exec"),
            Self::Guard(gap) => (gap.to_string(), gap.fix()),
        }
    }
}

/// One for each cause.
fn lines(start: &str, mut losses: Vec<(Protection, Cause<'_>)>, policy: &Policy) -> Vec<String> {
    let mut lines = Vec::new();
    while let Some(&(_, cause)) = losses.first() {
        let lost: Vec<Protection> =
            losses.extract_if(.., |own| own.1 == cause).map(|own| own.0).collect();
        let names: Vec<String> = lost.iter().map(ToString::to_string).collect();
        let otherwise = if lost.iter().any(|name| policy.require.contains(name)) {
            "stop requiring it".into()
        } else {
            format!("accept that with --waive {}", names.join(","))
        };
        let (why, fix) = cause.in_words();
        lines.push(format!("{start} {}: {why}; {fix}, or {otherwise}", names.join(", ")));
    }
    lines
}

#[cfg(test)]
mod tests {
    use policy::Protection::*;

    use super::*;

    fn host(namespaces: bool, fresh_proc: bool, abi: u8, seccomp: bool) -> Kernel {
        let layer = |present: bool| if present { Ok(()) } else { Err(Obstacle::OldKernel) };
        let landlock = layer(abi > 0).map(|()| abi);
        Kernel {
            namespaces: layer(namespaces),
            fresh_proc: layer(fresh_proc),
            landlock,
            seccomp: layer(seccomp),
        }
    }

    /// What is lost, or `None` for a refusal.
    fn lost(kernel: &Kernel, policy: &Policy) -> Option<Vec<Protection>> {
        lost_with(kernel, policy, &[])
    }

    fn lost_with(kernel: &Kernel, policy: &Policy, gaps: &[Gap]) -> Option<Vec<Protection>> {
        let layers = Layers::new(kernel, policy, false).ok()?;
        let Judged { states, notices } = judge(kernel, policy, layers, false, gaps).ok()?;
        let line = notices.concat();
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

    #[test]
    fn a_guard_that_could_not_finish_is_a_loss_like_any_other() {
        let (kernel, mut policy) = (Kernel::complete(), Policy::default());
        let (limit, blind) =
            ([Gap::SearchLimit("/a".into())], [Gap::SearchLimitWithoutRecord("/a".into())]);
        assert_eq!(
            lost_with(&kernel, &policy, &limit),
            Some(vec![WorkspaceSecrets, WorkspaceHooks])
        );
        assert_eq!(lost_with(&kernel, &policy, &blind), None);
        policy.waive.insert(WorkspaceSecrets);
        assert!(lost_with(&kernel, &policy, &blind).is_some());
        policy.require.insert(WorkspaceHooks);
        assert_eq!(lost_with(&kernel, &policy, &limit), None);
        assert_eq!(lost_with(&kernel, &policy, &[Gap::NoExitCheck]), None);
    }
}
