//! Which secrets stay outside, and the hosts that the gateway shows them to.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use super::Selection;
use crate::profile::Provider;
use crate::{Error, HostName, HostRule, NetMode, Secret};

/// A secret of which the command has only a placeholder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Brokered {
    /// What the command has in its place.
    pub placeholder: String,
    /// The real value.
    pub value: Secret,
    pub(super) name: OsString,
    hosts: Vec<HostRule>,
}

impl Brokered {
    /// Its hosts are those that it is declared with, or else its provider's.
    pub(super) fn new(selection: &Selection, name: &OsStr, value: Secret) -> Self {
        let rules = selection.rules();
        let providers = || {
            let named = selection.base_urls().filter(|url| url.key == name);
            let usual = rules.providers.get(name).into_iter().flat_map(|own| own.hosts.clone());
            usual.chain(named.filter_map(BaseUrl::key_host)).collect()
        };
        Self {
            placeholder: format!("stockade-{}-placeholder", name.display()),
            value,
            name: name.into(),
            hosts: rules
                .declared
                .get(name)
                .and_then(|own| own.hosts.clone())
                .unwrap_or_else(providers),
        }
    }

    /// Whether the value may be sent there, over TLS.
    pub fn belongs_to(&self, name: &HostName, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.matches(name) && rule.port.unwrap_or(443) == port)
    }
}

/// A variable with which the user sends a provider's client to another host.
#[derive(PartialEq)]
pub(crate) struct BaseUrl<'a> {
    /// The name of the provider's key.
    key: &'a OsStr,
    pub(crate) variable: &'a str,
    /// `None` if the URL has an address in place of a name.
    pub(crate) host: Option<HostRule>,
    is_https: bool,
}

impl BaseUrl<'_> {
    /// The host, if the key may be sent there.
    fn key_host(self) -> Option<HostRule> {
        self.host.filter(|_| self.is_https)
    }
}

impl Selection {
    /// The secrets that pass as placeholders.
    pub fn brokered(&self) -> impl Iterator<Item = &OsStr> {
        let rules = self.rules();
        let declared = rules.declared.iter().filter(|(_, own)| own.hosts.is_some());
        let keys = self.providers().filter(|_| rules.broker).map(|(name, _)| name);
        let names: BTreeSet<&OsString> = declared.map(|(name, _)| name).chain(keys).collect();
        let names = names.into_iter().map(OsString::as_os_str);
        names.filter(|name| self.offers(name) && self.verdict(name).passed)
    }

    /// For a child that will have no gateway.
    pub fn refuse_brokered(&self) -> Result<(), Error> {
        let why =
            "it is brokered, which only `stockade run` with --allow-host or --net allow can do";
        self.brokered()
            .next()
            .map_or(Ok(()), |name| Err(Error::Variable { name: name.into(), why }))
    }

    /// The base URLs that pass.
    pub(crate) fn base_urls(&self) -> impl Iterator<Item = BaseUrl<'_>> {
        self.providers().filter_map(|(key, provider)| {
            let variable = provider.base_url.as_deref()?;
            let url = self.plain(variable).filter(|url| !url.is_empty())?.to_string_lossy();
            let is_https = url.to_ascii_lowercase().starts_with("https:");
            Some(BaseUrl { key, variable, host: HostRule::of_url(&url), is_https })
        })
    }

    /// A line for each base URL that the broker will not send its key to.
    pub(super) fn unbrokered_notices(&self) -> impl Iterator<Item = String> {
        let offered = self.base_urls().filter(|url| self.rules().broker && self.offers(url.key));
        offered.filter_map(|url| {
            let (variable, key) = (url.variable, url.key.display());
            let why = "it is not https to a host name; `net.broker = false` delivers the key";
            let line = format!("{variable} gets only a placeholder for {key}: {why}");
            url.key_host().is_none().then_some(line)
        })
    }

    /// The profile's `net.keys`, which count only in the mode `allow`.
    fn providers(&self) -> impl Iterator<Item = (&OsString, &Provider)> {
        self.rules().providers.iter().filter(|_| self.net_mode == NetMode::Allow)
    }
}
