//! The verdict on a `HOST[:PORT]`. It comes from the rules alone: nothing is looked up.

use std::fmt;
use std::net::Ipv4Addr;
use std::num::NonZeroU16;
use std::path::Path;

use anyhow::{Context, Result};
use policy::{HostName, HostRule, HostVerdict, NetMode, Network};

use super::{Answer, Flag};

const HTTPS: u16 = 443;

pub(super) struct Destination {
    host: Host,
    port: u16,
}

enum Host {
    Name(HostName),
    Address(Ipv4Addr),
}

impl Destination {
    /// A word with a port is always a host. One without must have a dot, and be no file's name.
    pub(super) fn new(word: &str) -> Result<Option<Self>> {
        let (text, port) = word.split_once(':').map_or((word, None), |(a, b)| (a, Some(b)));
        let host = text.parse().map(Host::Address).or_else(|_| text.parse().map(Host::Name));
        let Ok(host) = host else { return Ok(None) };
        let is_file = Path::new(word).symlink_metadata().is_ok();
        let port = match port.map(str::parse::<NonZeroU16>) {
            Some(Err(_)) if is_file => return Ok(None),
            Some(port) => {
                port.ok().context("write a host as HOST[:PORT], or a path as ./NAME")?.get()
            }
            None if is_file || !word.contains('.') => return Ok(None),
            None => HTTPS,
        };
        Ok(Some(Self { host, port }))
    }

    pub(super) fn judge(&self, network: &Network) -> Answer {
        let is_loopback = match &self.host {
            Host::Name(name) => name.as_str() == "localhost",
            Host::Address(address) => address.is_loopback(),
        };
        let (word, rule, remedy) = match &self.host {
            _ if network.mode == NetMode::Host => {
                ("allowed", "the host's network is shared".into(), Ok(Flag::NoNetwork))
            }
            _ if is_loopback && network.host_ports.contains(&self.port) => {
                let remedy = Err("drop it from --host-port or `net.host_ports`");
                ("allowed", "it is a host port".into(), remedy)
            }
            _ if is_loopback => {
                let rule = "the sandbox has its own loopback; the host's is not reached";
                ("private", rule.into(), Ok(Flag::HostPort))
            }
            Host::Address(_) => {
                let remedy = Err("none: rules name hosts; allow a name that has this address");
                ("refused", "no address is reached directly".into(), remedy)
            }
            Host::Name(_) if network.mode == NetMode::None => {
                ("refused", "the mode is `none`".into(), Ok(Flag::AllowHost))
            }
            Host::Name(name) => judge_name(network, name, self.port),
        };
        let target = match (&self.host, remedy) {
            (_, Ok(Flag::HostPort)) => self.port.to_string(),
            (Host::Name(name), _) if [80, HTTPS].contains(&self.port) => name.to_string(),
            _ => self.to_string(),
        };
        Answer { word: word.into(), rule, target: target.into(), remedy }
    }
}

fn judge_name(
    network: &Network,
    name: &HostName,
    port: u16,
) -> (&'static str, String, Result<Flag, &'static str>) {
    let verdict = network.verdict(name, port);
    // The deciding rule is the first that gives the same verdict by itself.
    let decides = |rule: &&HostRule| {
        let mut alone = Network::default();
        alone.mode = NetMode::Allow;
        if verdict.allows() { &mut alone.allow } else { &mut alone.deny }.push((*rule).clone());
        alone.verdict(name, port) == verdict
    };
    let rules = if verdict.allows() { &network.allow } else { &network.deny };
    let rule = rules.iter().find(decides).map(HostRule::to_string).unwrap_or_default();
    match verdict {
        HostVerdict::Unlisted => {
            ("refused", "no allow rule matches it".into(), Ok(Flag::AllowHost))
        }
        HostVerdict::Denied => {
            let remedy = Err("drop the deny rule, which always wins");
            ("refused", format!("the deny rule {rule}"), remedy)
        }
        HostVerdict::Matched => {
            ("allowed", format!("the allow rule {rule}, at public addresses"), Ok(Flag::DenyHost))
        }
        HostVerdict::Named => {
            let rule = format!("the allow rule {rule}, at public or private addresses");
            ("allowed", rule, Ok(Flag::DenyHost))
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Name(name) => write!(formatter, "{name}:{}", self.port),
            Host::Address(address) => write!(formatter, "{address}:{}", self.port),
        }
    }
}
