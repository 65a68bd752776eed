//! One rule, and which actions it allows.

use super::action::{Action, Operation};
use super::path::{ENCODED_SLASH, UrlPath};
use crate::hosts::Hosts;
use crate::{HostName, HostRule};

#[derive(Clone, Debug)]
pub(super) struct Rule {
    /// Its method, names and segments may have a `*`, and a segment may be `**`.
    pub(super) action: Action<HostRule>,
    /// As it is written.
    pub(super) text: String,
}

impl Rule {
    pub(super) fn parse(key: &str, text: &str) -> Result<Self, &'static str> {
        if text.contains('?') {
            return Err("a rule cannot have a query; remove the ? and what follows it");
        }
        let action = Action::<HostRule>::parse(key, text)?;
        if action.path.segments().any(|own| own.contains("**") && own != "**") {
            return Err("** must stand alone between slashes");
        }
        Ok(Self { action, text: text.trim().into() })
    }

    /// Refuses a rule for a host that never gets the key: that is a mistake in one or the other.
    pub(super) fn within(self, hosts: &[HostRule]) -> Result<Self, &'static str> {
        let Hosts::Exactly(name) = &self.action.host.hosts else { return Ok(self) };
        let has_it = hosts.iter().any(|own| own.matches_https(name, self.action.port));
        if has_it {
            Ok(self)
        } else {
            Err("its host is not in this secret's `hosts`; add it there")
        }
    }

    pub(super) fn allows(&self, action: &Action) -> bool {
        use Operation::*;
        let allows_operation = match (&self.action.operation, &action.operation) {
            (Request(own), Request(method)) => {
                own == "*" || own == method || own == "GET" && method == "HEAD"
            }
            (Request(own), Query | Mutation(_)) => own == "*" || own == "POST",
            (Query, Query) | (Fetch, Fetch) | (Push(_) | Delete(_), BeginPush) => true,
            (Mutation(own), Mutation(name))
            | (Push(own), Push(name))
            | (Delete(own), Delete(name)) => matches_text(own, name),
            _ => false,
        };
        allows_operation && self.covers(&action.host, action.port, &action.path)
    }

    pub(super) fn is_of_graphql(&self) -> bool {
        matches!(self.action.operation, Operation::Query | Operation::Mutation(_))
    }

    pub(super) fn covers(&self, host: &HostName, port: u16, path: &UrlPath) -> bool {
        self.action.host.matches(host)
            && self.action.port == port
            && matches_path(&self.action.path, path)
    }
}

/// Letter case counts, and `*` is any text.
fn matches_text(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts
        .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}

fn matches_path(pattern: &UrlPath, path: &UrlPath) -> bool {
    let slashes = |text: &str| text.matches(ENCODED_SLASH).count();
    if slashes(pattern.as_str()) != slashes(path.as_str()) {
        return false;
    }
    let segments: Vec<_> = path.segments().collect();
    // Whether the pattern so far matches this many of the segments.
    let mut reached = vec![false; segments.len() + 1];
    reached[0] = true;
    for own in pattern.segments() {
        let matches = |name: &str| name == own || !name.is_empty() && matches_text(own, name);
        reached = match own {
            "**" => {
                let first = reached.iter().position(|is| *is);
                (0..reached.len()).map(|count| first.is_some_and(|own| count >= own)).collect()
            }
            _ => [false]
                .into_iter()
                .chain(reached.iter().zip(&segments).map(|(is, name)| *is && matches(name)))
                .collect(),
        };
    }
    reached[segments.len()]
}
