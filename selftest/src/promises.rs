//! What the policy promises on this host, even where `run` would refuse to start.

use std::path::Path;

use plan::{Kernel, Plan, Request, State};
use policy::{Policy, Protection};

use crate::Error;

pub(crate) struct Promises {
    pub(crate) host: Kernel,
    /// What `run` will apply, unless it refuses.
    pub(crate) plan: Option<Plan>,
    /// What `run` says, if it refuses for want of a protection.
    pub(crate) refusal: Option<String>,
    /// The protections that are lost, and why.
    pub(crate) losses: Vec<(Protection, String)>,
}

impl Promises {
    /// For a launch from the folder `start`.
    pub(crate) fn new(request: &Request<'_>, start: &Path) -> Result<Self, Error> {
        let policy = request.policy;
        let host = launcher::probe_kernel()?.limited_by(policy);
        let mut caller = request.caller.clone();
        caller.cwd = Some(start.into());
        let plan_for = |policy: &Policy| {
            let mut request = *request;
            (request.policy, request.caller) = (policy, &caller);
            Plan::for_kernel(&request, &host)
        };

        let refusal = match plan_for(policy) {
            Ok(plan) => {
                let losses = losses(&plan, policy);
                return Ok(Self { host, losses, plan: Some(plan), refusal: None });
            }
            Err(refusal) => refusal,
        };
        let losses = match (&host.namespaces, &host.landlock) {
            (Err(first), Err(second)) => {
                let lost =
                    |protection: &Protection| (*protection, format!("{first}, and {second}"));
                Protection::all().iter().map(lost).collect()
            }
            // A plan that insists on nothing tells what is lost. It is never launched. To waive
            // `sockets` also lifts a rule, so that is tried last.
            _ => {
                let mut lenient = policy.clone();
                lenient.require.clear();
                let all = Protection::all().iter().copied();
                lenient.waive.extend(all.filter(|protection| *protection != Protection::Sockets));
                let plan = plan_for(&lenient).or_else(|_| {
                    lenient.waive.insert(Protection::Sockets);
                    plan_for(&lenient)
                });
                losses(&plan?, policy)
            }
        };
        Ok(Self { host, plan: None, refusal: Some(refusal.to_string()), losses })
    }

    pub(crate) fn loss(&self, protection: Protection) -> Option<&str> {
        self.losses.iter().find(|(lost, _)| *lost == protection).map(|(_, why)| why.as_str())
    }
}

fn losses(plan: &Plan, policy: &Policy) -> Vec<(Protection, String)> {
    let loss = |(protection, state): &(Protection, State)| match state {
        State::Lost(why) => Some((*protection, why.clone())),
        State::Shared if policy.require.contains(protection) => {
            Some((*protection, "the policy shares it with the host".into()))
        }
        State::Shared | State::Held => None,
    };
    plan.protections.iter().filter_map(loss).collect()
}
