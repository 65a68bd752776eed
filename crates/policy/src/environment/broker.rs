//! Which secrets stay outside, and the hosts that the gateway shows them to.

use std::ffi::{OsStr, OsString};

use super::values::Values;
use crate::{Error, HostName, HostRule, NetMode, Network, Policy, Secret, Selection};

/// With a gateway these would only lead to a proxy that is out of reach.
const PROXY_VARIABLES: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "FTP_PROXY",
    "NO_PROXY",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
    "PIP_PROXY",
];

/// A secret of which the command has only a placeholder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Brokered {
    /// What the command has in its place.
    pub placeholder: String,
    /// The real value.
    pub value: Secret,
    hosts: Vec<HostRule>,
}

impl Brokered {
    pub(super) fn new(name: &OsStr, value: Secret, hosts: &[HostRule]) -> Self {
        Self {
            placeholder: format!("stockade-{}-placeholder", name.display()),
            value,
            hosts: hosts.into(),
        }
    }

    /// Whether the value may be sent there, over TLS.
    pub fn belongs_to(&self, name: &HostName, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.matches(name) && rule.port.unwrap_or(443) == port)
    }

    /// Finds the real values under other names.
    pub(super) fn values(all: &[Self]) -> Result<Values, Error> {
        Values::new(all.iter().map(|secret| &secret.value))
    }
}

pub(super) fn is_proxy_variable(name: &OsStr) -> bool {
    PROXY_VARIABLES.iter().any(|own| name.eq_ignore_ascii_case(own))
}

impl Selection {
    /// The policy's network, with the hosts that the caller's base URLs name.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The secrets that pass as placeholders.
    pub fn brokered(&self) -> impl Iterator<Item = &OsStr> {
        self.brokered.keys().map(OsString::as_os_str)
    }

    /// For a child that will have no gateway.
    pub fn refuse_brokered(&self) -> Result<(), Error> {
        let why =
            "it is brokered, which only `stockade run` with --allow-host or --net allow can do";
        self.brokered()
            .next()
            .map_or(Ok(()), |name| Err(Error::Variable { name: name.into(), why }))
    }

    pub(super) fn choose_brokered(&mut self, policy: &Policy) -> Result<(), Error> {
        for (name, provider) in
            self.rules.providers.clone().into_iter().filter(|_| policy.net.mode == NetMode::Allow)
        {
            let mut hosts = provider.hosts;
            let variable = provider.base_url.unwrap_or_default();
            if policy.locked && self.rules.asks_for(variable.as_ref()) {
                return Err(policy.refuse_locked(&format!("--env {variable}")));
            }
            let url = self.plain(&variable).map(|url| url.to_string_lossy().into_owned());
            if let Some(url) = url.filter(|url| !url.is_empty()) {
                let rule = HostRule::of_url(&url);
                self.network.allow.extend(rule.clone());
                match rule.filter(|_| url.to_ascii_lowercase().starts_with("https:")) {
                    Some(rule) => hosts.push(rule),
                    None if self.rules.broker && self.offers(&name) => self.warnings.push(format!(
                        "{variable} gets only a placeholder for {}: it is not https to a host name; `net.broker = false` delivers the key", name.display()
                    )),
                    None => {}
                }
            }
            if self.rules.broker {
                self.brokered.insert(name, hosts);
            }
        }
        let declared = self
            .rules
            .declared
            .iter()
            .filter_map(|(name, own)| Some((name.clone(), own.hosts.clone()?)));
        self.brokered.extend(declared);
        self.brokered
            .retain(|name, _| self.variables.get(name).is_some_and(|variable| variable.passed));
        for name in self.brokered.keys() {
            self.variables
                .entry(name.clone())
                .and_modify(|own| own.reason = "a placeholder; the broker has the value");
        }
        if policy.net.mode == NetMode::Host { self.refuse_brokered() } else { Ok(()) }
    }
}
