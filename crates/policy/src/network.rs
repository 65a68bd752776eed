//! What a policy says about the network.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::num::NonZeroU16;

use crate::hosts::{Hosts, WEB_PORTS};
use crate::profile::NetTable;
use crate::{Error, Flags, HostName, HostRule, NetMode};

const MAX_RULES: usize = 10_000;
const MAX_PORTS: usize = 100;

/// Watched even when no rule names it, so that a refused `git push` is reported.
const SSH: u16 = 22;
const DNS: u16 = 53;

/// The network that the command gets.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Network {
    /// Shared, absent, or through the gateway.
    pub mode: NetMode,
    /// The hosts that the gateway connects to.
    pub allow: Vec<HostRule>,
    /// The exceptions. One that names no port covers every port.
    pub deny: Vec<HostRule>,
    /// Ports of the host's loopback that appear on the sandbox's.
    pub host_ports: BTreeSet<u16>,
    /// Ports of the sandbox's loopback that appear on the host's.
    pub publish: BTreeSet<u16>,
}

/// What the rules say of a host and port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostVerdict {
    /// No rule allows it.
    Unlisted,
    /// A deny rule matches.
    Denied,
    /// A wildcard allows it, at public addresses.
    Matched,
    /// A rule names it, so its address may be private.
    Named,
}

impl HostVerdict {
    /// Whether the gateway connects.
    pub fn allows(self) -> bool {
        self >= Self::Matched
    }

    /// The reason for a refusal that no allow rule would lift.
    pub fn denial(self) -> Option<&'static str> {
        (self == Self::Denied).then_some("a deny rule matches it")
    }
}

impl Network {
    /// The block that stand-in addresses come from, 28.18.0.0/15: its first address and mask. They
    /// exist only inside. A reserved block would not do, since clients that fetch URLs for a model
    /// refuse those. This one is public, and no site is known to be in it.
    pub const STAND_INS: (Ipv4Addr, Ipv4Addr) =
        (Ipv4Addr::new(28, 18, 0, 1), Ipv4Addr::new(255, 254, 0, 0));

    /// Deny wins, and an empty list allows nothing.
    pub fn verdict(&self, name: &HostName, port: u16) -> HostVerdict {
        if self
            .deny
            .iter()
            .any(|rule| rule.matches(name) && rule.port.is_none_or(|own| own == port))
        {
            return HostVerdict::Denied;
        }
        let rules =
            self.allowed().filter(|rule| rule.matches(name) && rule.ports().contains(&port));
        let verdicts = rules.map(|rule| {
            if matches!(rule.hosts, Hosts::Exactly(_)) {
                HostVerdict::Named
            } else {
                HostVerdict::Matched
            }
        });
        verdicts.max().unwrap_or(HostVerdict::Unlisted)
    }

    /// The most generous verdict that any port gets.
    pub fn verdict_on_any_port(&self, name: &HostName) -> HostVerdict {
        let ports = self.allowed().filter(|rule| rule.matches(name)).flat_map(HostRule::ports);
        let ports: BTreeSet<u16> = ports.chain(&WEB_PORTS).copied().collect();
        ports
            .into_iter()
            .map(|port| self.verdict(name, port))
            .max()
            .unwrap_or(HostVerdict::Unlisted)
    }

    /// Whether the parent must run a gateway.
    pub fn needs_gateway(&self) -> bool {
        match self.mode {
            NetMode::Host => false,
            NetMode::None => !self.host_ports.is_empty() || !self.publish.is_empty(),
            NetMode::Allow => true,
        }
    }

    /// The `index`th stand-in address. The first go to [`Self::exact_names`].
    pub fn stand_in(index: usize) -> Ipv4Addr {
        Ipv4Addr::from_bits(Self::STAND_INS.0.to_bits() + 1 + index as u32)
    }

    /// The names that allow rules spell out, sorted.
    pub fn exact_names(&self) -> Vec<HostName> {
        let names = self.allowed().filter_map(|rule| Some(rule.exact_name()?.0.clone()));
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Where the gateway listens inside. A port is taken on every address only where it must be,
    /// which leaves the sandbox's own loopback free.
    pub fn listeners(&self) -> BTreeSet<SocketAddrV4> {
        let names = self.exact_names();
        let usual = WEB_PORTS.into_iter().chain([SSH]).filter(|_| self.mode == NetMode::Allow);
        let mut all: BTreeSet<SocketAddrV4> =
            usual.map(|port| SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, port)).collect();
        let name_server = (self.mode == NetMode::Allow).then_some(&DNS);
        let on_loopback = self.host_ports.iter().chain(name_server);
        all.extend(on_loopback.map(|port| SocketAddrV4::new(Ipv4Addr::LOCALHOST, *port)));
        for rule in self.allowed() {
            let address = match &rule.hosts {
                Hosts::Exactly(name) => {
                    names.binary_search(name).map_or(Ipv4Addr::UNSPECIFIED, Self::stand_in)
                }
                _ => Ipv4Addr::UNSPECIFIED,
            };
            all.extend(rule.port.map(|port| SocketAddrV4::new(address, port)));
        }
        let wide: BTreeSet<u16> =
            all.iter().filter(|own| own.ip().is_unspecified()).map(SocketAddrV4::port).collect();
        all.retain(|own| own.ip().is_unspecified() || !wide.contains(&own.port()));
        all
    }

    /// Whether all that `rule` would allow is reached already.
    #[doc(hidden)]
    pub fn has_rule(&self, rule: &HostRule) -> bool {
        self.mode == NetMode::Host
            || match &rule.hosts {
                Hosts::Exactly(name) => {
                    rule.ports().iter().all(|port| self.verdict(name, *port) == HostVerdict::Named)
                }
                Hosts::List(_) => rule.members().iter().all(|own| self.has_rule(own)),
                _ => self.allowed().any(|own| own == rule),
            }
    }

    /// The same, with more hosts and ports. The mode stays.
    #[doc(hidden)]
    pub fn with(&self, hosts: &[HostRule], ports: &[NonZeroU16]) -> Result<Self, Error> {
        let mut network = self.clone();
        network.add_table(&NetTable {
            allow: hosts.into(),
            host_ports: ports.into(),
            ..NetTable::default()
        });
        network.add_flags(&Flags::default()).map(|()| network)
    }

    fn allowed(&self) -> impl Iterator<Item = &HostRule> {
        self.allow.iter().filter(|_| self.mode == NetMode::Allow)
    }

    pub(crate) fn add_table(&mut self, table: &NetTable) {
        self.mode = table.mode.unwrap_or(self.mode);
        self.allow.extend(table.allow.iter().flat_map(HostRule::members));
        self.deny.extend(table.deny.iter().flat_map(HostRule::members));
        self.host_ports.extend(table.host_ports.iter().map(|port| port.get()));
        self.publish.extend(table.publish.iter().map(|port| port.get()));
    }

    /// Comes last, and refuses rules that could not take effect.
    pub(crate) fn add_flags(&mut self, flags: &Flags) -> Result<(), Error> {
        let implied = (!flags.allow_host.is_empty()).then_some(NetMode::Allow);
        self.add_table(&NetTable {
            mode: flags.net.or(implied),
            allow: flags.allow_host.clone(),
            deny: flags.deny_host.clone(),
            host_ports: flags.host_port.clone(),
            publish: flags.publish.clone(),
            ..NetTable::default()
        });
        let problem = match self.mode {
            NetMode::Host | NetMode::None if implied.is_some() => {
                "--allow-host needs --net allow; remove --allow-host, or your --net flag"
            }
            NetMode::Host if !self.deny.is_empty() => {
                "a deny rule does nothing on the host's network; add --allow-host '*'"
            }
            _ if self.exact_names().iter().any(|name| name.as_str() == "localhost") => {
                "`localhost` is the sandbox's own, so no rule can allow it; use --host-port PORT"
            }
            _ if self.allow.len() + self.deny.len() > MAX_RULES => {
                "there are more than 10000 host rules; use wildcards"
            }
            _ if self.listeners().len() + self.publish.len() > MAX_PORTS => {
                "more than 100 ports are named; name fewer"
            }
            _ if !self.host_ports.is_disjoint(&self.publish) => {
                "a port cannot be both a --host-port and published; drop one"
            }
            _ => return Ok(()),
        };
        Err(Error::Network(problem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deny_wins_and_a_suffix_ends_at_a_dot() {
        let rules = |list: &[&str]| list.iter().map(|rule| rule.parse().unwrap()).collect();
        let allow = rules(&["*.ok.test", "Git.Test.:22", "api.ok.test", "*.ok.test:8080"]);
        let network = Network {
            mode: NetMode::Allow,
            allow,
            deny: rules(&["no.ok.test", "a.ok.test:80"]),
            ..Network::default()
        };
        for (name, port, expected) in [
            ("a.b.ok.test", 443, HostVerdict::Matched),
            ("API.ok.test.", 80, HostVerdict::Named),
            ("git.test", 22, HostVerdict::Named),
            ("git.test", 443, HostVerdict::Unlisted),
            ("api.ok.test", 22, HostVerdict::Unlisted),
            ("ok.test", 443, HostVerdict::Unlisted),
            ("notok.test", 443, HostVerdict::Unlisted),
            ("NO.ok.test.", 8080, HostVerdict::Denied),
            ("a.ok.test", 80, HostVerdict::Denied),
            ("a.ok.test", 443, HostVerdict::Matched),
        ] {
            assert_eq!(network.verdict(&name.parse().unwrap(), port), expected, "{name}:{port}");
        }
        let empty = Network { mode: NetMode::Allow, ..Network::default() };
        assert!(!empty.verdict_on_any_port(&"ok.test".parse().unwrap()).allows());
    }

    #[test]
    fn only_plain_names_parse() {
        for text in [
            "",
            ".",
            "a..b",
            "a.test..",
            "*a.test",
            "a.*.test",
            "127.0.0.1",
            "0x7f.1",
            "2130706433",
            "[::1]",
            "https://a.test",
            "a.test/x",
            "a.test:0",
            "a.test:65536",
            "a b",
            "ü.test",
            "a\0.test",
        ] {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
    }
}
