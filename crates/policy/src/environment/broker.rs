//! Which secrets stay outside, and the hosts that the gateway shows them to.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::time::Duration;

use super::{Selection, placeholder};
use crate::profile::Provider;
use crate::{Error, HostName, HostRule, NetMode, Permissions, Secret};

/// A secret of which the command has only a placeholder.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Brokered {
    /// What the command has in its place.
    pub placeholder: String,
    /// The real value.
    pub value: Secret,
    /// Where it goes, and what for.
    #[doc(hidden)]
    pub terms: Terms,
}

/// All that is known of a brokered secret before its value is.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields are the keys of `[secrets]`")]
pub struct Terms {
    pub name: OsString,
    pub hosts: Vec<HostRule>,
    pub refresh: Option<Duration>,
    pub is_exclusive: bool,
    pub permissions: Option<Permissions>,
    /// Whether `[secrets]` gives its hosts, and not a profile's `net.keys`.
    pub is_declared: bool,
}

impl Brokered {
    pub(super) fn new(terms: Terms, value: Secret) -> Self {
        Self { placeholder: placeholder::shaped(&terms.plain_placeholder(), &value), value, terms }
    }

    /// Whether the value may be sent there, over TLS.
    pub fn belongs_to(&self, name: &HostName, port: u16) -> bool {
        self.terms.belongs_to(name, port)
    }
}

impl Terms {
    /// Its hosts are those that it is declared with, or else its provider's.
    fn new(selection: &Selection, name: &OsStr) -> Self {
        let rules = selection.rules();
        let providers = || {
            let named = selection.base_urls().filter(|url| url.key == name);
            let usual = rules.providers.get(name).into_iter().flat_map(|own| own.hosts.clone());
            usual.chain(named.filter_map(BaseUrl::key_host)).collect::<Vec<_>>()
        };
        let declared = rules.declared.get(name);
        let hosts = declared.and_then(|own| own.hosts.clone());
        Self {
            name: name.into(),
            is_declared: hosts.is_some(),
            hosts: hosts.unwrap_or_else(providers).iter().flat_map(HostRule::members).collect(),
            refresh: declared.and_then(|own| own.refresh),
            is_exclusive: declared.is_some_and(|own| own.is_exclusive),
            permissions: declared.and_then(|own| own.permissions.clone()),
        }
    }

    /// The part of the placeholder that does not depend on the value. It stands for the key by itself too.
    pub fn plain_placeholder(&self) -> String {
        format!("stockade-{}-placeholder", self.name.display())
    }

    /// Whether the value may be sent there, over TLS.
    pub fn belongs_to(&self, name: &HostName, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.matches_https(name, port))
    }

    /// Whether that host must get no other credential, on any port.
    pub fn excludes_others_at(&self, name: &HostName) -> bool {
        self.is_exclusive && self.hosts.iter().any(|rule| rule.matches(name))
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

    /// The terms of each of those.
    #[doc(hidden)]
    pub fn terms(&self) -> impl Iterator<Item = Terms> {
        self.brokered().map(|name| Terms::new(self, name))
    }

    /// For a child that will have no gateway.
    pub fn refuse_brokered(&self) -> Result<(), Error> {
        let why = "it has `hosts`, so its value stays outside and is added to requests on their way out; that needs a sandbox with --allow-host or --net allow";
        self.brokered()
            .next()
            .map_or(Ok(()), |name| Err(Error::Variable { name: name.into(), why }))
    }

    /// The base URLs that pass.
    pub(crate) fn base_urls(&self) -> impl Iterator<Item = BaseUrl<'_>> {
        let named = self
            .providers()
            .flat_map(|(key, own)| own.base_url.names().iter().map(move |name| (key, name)));
        named.filter_map(|(key, variable)| {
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
