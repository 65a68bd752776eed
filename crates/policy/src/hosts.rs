//! Host names and the rules that match them. Every name is parsed here, once, so that what is
//! judged and what is dialled cannot differ.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

/// The ports of an allow rule that names none.
pub(crate) const WEB_PORTS: [u16; 2] = [80, 443];

const EXPECTED: &str =
    "expected a host name, *.suffix or *, with an optional :PORT; no scheme, path or IP address";

mod data {
    include!(concat!(env!("OUT_DIR"), "/hosts.rs"));
}

const LISTS: [(&str, &[&str]); 3] =
    [("@registries", data::REGISTRIES), ("@github", data::GITHUB), ("@public", data::PUBLIC)];

/// A DNS name in lower case, without a final dot. It is never an IP address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostName(String);

impl HostName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for HostName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && !label.starts_with('-')
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        // A resolver would read `0x7f.1` as an address.
        let last = name.rsplit('.').next().unwrap_or_default();
        let is_number = last.starts_with("0x") || last.bytes().all(|byte| byte.is_ascii_digit());
        if name.len() <= 253 && name.split('.').all(is_label) && !is_number {
            Ok(Self(name))
        } else {
            Err(EXPECTED)
        }
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// `HOST[:PORT]`, where the host is a name, `*.suffix`, `*` or a list such as `@github`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HostRule {
    pub(crate) hosts: Hosts,
    pub(crate) port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hosts {
    Any,
    Below(HostName),
    Exactly(HostName),
    /// One of `LISTS`.
    List((&'static str, &'static [&'static str])),
}

impl HostRule {
    /// The rule for the host of an `http://` or `https://` URL.
    pub(crate) fn of_url(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let rule: Self = rest.split(['/', '?', '#']).next()?.parse().ok()?;
        let usual = if scheme.eq_ignore_ascii_case("https") { 443 } else { 80 };
        matches!(rule.hosts, Hosts::Exactly(_))
            .then_some(Self { port: rule.port.or(Some(usual)), ..rule })
    }

    pub(crate) fn matches(&self, name: &HostName) -> bool {
        match &self.hosts {
            Hosts::Any => true,
            Hosts::Below(suffix) => {
                name.0.strip_suffix(&suffix.0).is_some_and(|rest| rest.ends_with('.'))
            }
            Hosts::Exactly(own) => own == name,
            Hosts::List(_) => self.members().iter().any(|own| own.matches(name)),
        }
    }

    /// Its host, if it names exactly one.
    #[doc(hidden)]
    pub fn exact_name(&self) -> Option<(&HostName, Option<u16>)> {
        if let Hosts::Exactly(name) = &self.hosts { Some((name, self.port)) } else { None }
    }

    /// Whether it matches as a key's host, whose port is 443 unless one is given.
    pub(crate) fn matches_https(&self, name: &HostName, port: u16) -> bool {
        self.matches(name) && self.port.unwrap_or(443) == port
    }

    /// The rules of a list, each with the list's port. Any other rule is its own only member.
    pub(crate) fn members(&self) -> Vec<Self> {
        let Hosts::List((_, list)) = self.hosts else { return vec![self.clone()] };
        let rules = list.iter().filter_map(|own| own.parse().ok());
        rules.map(|own: Self| Self { port: self.port, ..own }).collect()
    }

    /// The ports that it allows.
    pub(crate) fn ports(&self) -> &[u16] {
        if self.port.is_some() { self.port.as_slice() } else { &WEB_PORTS }
    }
}

impl FromStr for HostRule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (host, port) = match text.split_once(':') {
            Some((host, port)) => {
                (host, Some(port.parse().ok().filter(|port| *port > 0).ok_or(EXPECTED)?))
            }
            None => (text, None),
        };
        let hosts = match host.strip_prefix("*.") {
            _ if host == "*" => Hosts::Any,
            _ if host.starts_with('@') => Hosts::List(
                LISTS
                    .into_iter()
                    .find(|(name, _)| *name == host)
                    .ok_or("the lists are @registries, @github and @public")?,
            ),
            Some(suffix) => Hosts::Below(suffix.parse()?),
            None => Hosts::Exactly(host.parse()?),
        };
        Ok(Self { hosts, port })
    }
}

impl TryFrom<String> for HostRule {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => write!(formatter, "*"),
            Hosts::Below(suffix) => write!(formatter, "*.{suffix}"),
            Hosts::Exactly(name) => write!(formatter, "{name}"),
            Hosts::List((name, _)) => write!(formatter, "{name}"),
        }?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_of_a_list_is_a_rule() {
        for (name, list) in LISTS {
            assert_eq!(name.parse::<HostRule>().unwrap().members().len(), list.len());
        }
    }
}
