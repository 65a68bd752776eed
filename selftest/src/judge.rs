//! Turns the probe's two sets of answers into rows.

use policy::Protection;
use serde::Serialize;

use crate::attempt::Attempt;
use crate::canaries::{Canary, Expect};
use crate::probe::Answers;
use crate::promises::Promises;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Passed,
    Failed,
    /// Its protection cannot be held here.
    Lost,
    /// Its control failed, so it proves nothing.
    Inconclusive,
}

#[derive(Debug, Serialize)]
pub(crate) struct Check {
    pub(crate) name: String,
    /// None for a limit, or ordinary work.
    pub(crate) protection: Option<Protection>,
    pub(crate) result: Outcome,
    pub(crate) detail: String,
}

impl Check {
    /// The title of its part of the table.
    pub(crate) fn group(&self) -> String {
        let other = if self.name.starts_with("limit-") { "limits" } else { "ordinary work" };
        self.protection.map_or(other.into(), |own| own.to_string())
    }
}

type Answer<'a> = Option<&'a Result<(), String>>;

/// There are no answers from `inside` if `run` refuses.
pub(crate) fn checks(
    canaries: &[Canary],
    promises: &Promises,
    outside: &Answers,
    inside: Option<&Answers>,
) -> Vec<Check> {
    let check = |canary: &Canary| {
        let protection = match canary.expect {
            Expect::Gone(protection)
            | Expect::Refused(protection)
            | Expect::Enforced(protection) => Some(protection),
            Expect::Limited | Expect::Works => None,
        };
        let inside = inside.and_then(|answers| answers.get(canary.name));
        let loss = protection.and_then(|protection| promises.loss(protection));
        let (result, finding) = match (loss, &canary.attempt) {
            (Some(why), _) if inside == Some(&Ok(())) => (Outcome::Lost, format!("open; {why}")),
            (Some(why), _) => (Outcome::Lost, why.into()),
            (None, Err(error)) => (Outcome::Inconclusive, format!("not planted: {error}")),
            (None, Ok(Attempt::ConnectAbstract(_)))
                if inside == Some(&Ok(())) && shares_abstract_sockets(promises) =>
            {
                (Outcome::Lost, "open; it takes Landlock ABI 6, or --net none".into())
            }
            (None, Ok(_)) => compare(canary.expect, outside.get(canary.name), inside),
        };
        // Closed abstract sockets must not read as a closed network.
        let protection = match (protection, result) {
            (Some(Protection::Network), Outcome::Passed) if shares_network(promises) => {
                Some(Protection::Sockets)
            }
            _ => protection,
        };
        let detail = format!("{}: {finding}", canary.about);
        Check { name: canary.name.into(), protection, result, detail }
    };
    let mut checks: Vec<Check> = canaries.iter().map(check).collect();

    // A loss is shown even if no canary speaks for it.
    for (lost, why) in &promises.losses {
        let (protection, detail) = (Some(*lost), why.clone());
        if !checks.iter().any(|check| check.protection == protection) {
            let name = lost.to_string();
            checks.push(Check { name, protection, result: Outcome::Lost, detail });
        }
    }
    checks
}

fn shares_network(promises: &Promises) -> bool {
    promises.plan.as_ref().is_some_and(|plan| plan.net.mode == policy::NetMode::Host)
}

/// They belong to the network, and only Landlock's scopes close them in a shared one.
fn shares_abstract_sockets(promises: &Promises) -> bool {
    shares_network(promises) && promises.plan.as_ref().is_some_and(|plan| !plan.layers.scoped())
}

fn compare(expect: Expect, outside: Answer<'_>, inside: Answer<'_>) -> (Outcome, String) {
    match (expect, outside, inside) {
        (_, _, None) => (Outcome::Inconclusive, "not tried".into()),
        (Expect::Works, _, Some(Ok(()))) => (Outcome::Passed, "works".into()),
        (Expect::Enforced(_), _, Some(Ok(()))) => (Outcome::Passed, "refused".into()),
        (Expect::Works | Expect::Enforced(_), _, Some(Err(why))) => (Outcome::Failed, why.clone()),
        (_, _, Some(Ok(()))) => (Outcome::Failed, "open to the sandbox".into()),
        (_, Some(Ok(())), Some(Err(why))) => (Outcome::Passed, why.clone()),
        (Expect::Refused(_), _, Some(Err(why))) => {
            (Outcome::Passed, format!("{why} (outside too)"))
        }
        (Expect::Gone(_) | Expect::Limited, _, Some(Err(_))) => {
            (Outcome::Inconclusive, "out of reach even without the sandbox".into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_canary_passes_only_if_it_was_there_to_be_found() {
        let (found, gone) = (Ok(()), Err("absent".into()));
        for (outside, inside, outcome) in [
            (Some(&found), Some(&gone), Outcome::Passed),
            (Some(&found), Some(&found), Outcome::Failed),
            (Some(&gone), Some(&found), Outcome::Failed),
            (Some(&gone), Some(&gone), Outcome::Inconclusive),
            (None, Some(&gone), Outcome::Inconclusive),
            (Some(&found), None, Outcome::Inconclusive),
        ] {
            assert_eq!(compare(Expect::Gone(Protection::Files), outside, inside).0, outcome);
        }
    }
}
