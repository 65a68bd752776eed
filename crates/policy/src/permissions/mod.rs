//! What a brokered key may be used for: a secret's `requests` and `git`. The gateway turns each
//! request into [`Action`]s, and every one of those needs a rule.

mod action;
mod path;
mod rule;

use schemars::JsonSchema;
use serde::Deserialize;

pub use action::{Action, Operation};
pub use path::{Ambiguous, UrlPath};
use rule::Rule;

use crate::{HostName, HostRule};

/// Each request is compared with them all.
const MAX_RULES: usize = 1000;

/// The rules of one secret.
#[derive(Clone, Debug)]
pub struct Permissions {
    rules: Vec<Rule>,
    has_git: bool,
}

/// A secret's `git` table.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a table with fetch, push or delete")]
pub(crate) struct GitTable {
    fetch: Vec<String>,
    push: Vec<String>,
    delete: Vec<String>,
}

impl Permissions {
    /// `None` if the key is not limited. `hosts` are those that it may be sent to.
    pub(crate) fn new(
        requests: Option<Vec<String>>,
        git: Option<GitTable>,
        hosts: &[HostRule],
    ) -> Result<Option<Self>, String> {
        let (has_git, is_limited) = (git.is_some(), git.is_some() || requests.is_some());
        let GitTable { fetch, push, delete } = git.unwrap_or_default();
        let lists = [
            ("requests", requests.unwrap_or_default()),
            ("git.fetch", fetch),
            ("git.push", push),
            ("git.delete", delete),
        ];
        let mut rules = Vec::new();
        for (key, list) in lists {
            // By its number, since a misplaced line may be a secret.
            for (number, text) in (1..).zip(list) {
                let rule = Rule::parse(key, &text).and_then(|own| own.within(hosts));
                rules.push(rule.map_err(|why| format!("entry {number} of `{key}`: {why}"))?);
            }
        }
        if rules.len() > MAX_RULES {
            return Err(format!("a secret has at most {MAX_RULES} rules; merge some with *"));
        }
        Ok(is_limited.then_some(Self { rules, has_git }))
    }

    /// The first rule that allows `action`, as it is written. With a `git` table, only that decides
    /// about git's requests, so that no broad rule in `requests` opens every branch.
    pub fn allowing(&self, action: &Action) -> Option<&str> {
        let plain = (!self.has_git).then(|| action.as_plain_request()).flatten();
        let allows = |rule: &&Rule| {
            rule.allows(action) || plain.as_ref().is_some_and(|own| rule.allows(own))
        };
        self.rules.iter().find(allows).map(|rule| rule.text.as_str())
    }

    /// Whether some rule tells the GraphQL operations at this address apart.
    pub fn has_graphql_at(&self, host: &HostName, port: u16, path: &UrlPath) -> bool {
        self.rules.iter().any(|rule| rule.is_of_graphql() && rule.covers(host, port, path))
    }

    /// Whether it has a `git` table.
    pub fn has_git(&self) -> bool {
        self.has_git
    }

    /// Each rule's key, and its text.
    pub fn rules(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.rules.iter().map(|rule| (rule.action.operation.key(), rule.text.as_str()))
    }
}

#[cfg(test)]
mod tests;
