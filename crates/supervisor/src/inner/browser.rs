//! Opens a URL in the user's browser. The browser is outside the gateway, so the URL must name a host
//! that the command could reach itself, in a form that every browser reads alike.

use std::env;
use std::net::ToSocketAddrs;
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use policy::{HostName, HostVerdict, NetMode};

use super::callback::Callbacks;
use crate::desktop;
use crate::events::{Event, Host, Reporter, lock};
use crate::grants::{Grant, Granter, RateLimit};
use crate::network::rule_for;

const LONGEST_URL: usize = 8 << 10;
const MAX_PER_MINUTE: usize = 5;

#[derive(Default)]
pub(super) struct Browser {
    opened: Mutex<RateLimit>,
    callbacks: Callbacks,
}

/// The parts of a URL that decide where it goes.
#[derive(Debug, PartialEq)]
pub(super) struct Url<'a> {
    pub(super) host: &'a str,
    pub(super) port: u16,
    /// From the first `/`, `?` or `#` on.
    pub(super) rest: &'a str,
}

impl<'a> Url<'a> {
    /// `None` for one with a user, a backslash, or anything else that is not plain.
    pub(super) fn parse(text: &'a str, scheme: &str) -> Option<Self> {
        let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let after = text.strip_prefix(scheme)?.strip_prefix("://").filter(|_| is_plain)?;
        let (authority, rest) = after.split_at(after.find(['/', '?', '#']).unwrap_or(after.len()));
        let (host, port) = authority
            .split_once(':')
            .unwrap_or((authority, if scheme == "https" { "443" } else { "80" }));
        let is_name = !host.is_empty()
            && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte));
        is_name.then_some(Self { host, port: port.parse().ok()?, rest })
    }

    pub(super) fn is_loopback(&self) -> bool {
        ["localhost", "127.0.0.1"].contains(&self.host)
    }

    /// Where a login sends the browser afterwards.
    fn redirects(&self) -> impl Iterator<Item = String> {
        let pairs = self.rest.split(['?', '&', '#']).filter_map(|pair| pair.split_once('='));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let is_redirect = |key: &str| {
            ["redirect", "callback", "return", "continue", "next"]
                .iter()
                .any(|own| key.contains(own))
        };
        pairs
            .filter(move |(key, _)| is_redirect(&decode(key).to_lowercase()))
            .map(move |(_, value)| decode(value))
    }
}

impl Browser {
    pub(super) fn open(
        &self,
        granter: &Granter<'_>,
        text: &str,
        reporter: &Reporter,
    ) -> Result<()> {
        let (request, rules) = (&granter.launch.request, granter.network.rules());
        ensure!(
            request.policy.browser,
            "this sandbox opens no URL, as its profile lacks `browser = true`; print it for the user"
        );
        let url = Url::parse(text, "https").filter(|_| text.len() <= LONGEST_URL);
        let url = url.context(
            "only a plain https URL of at most 8 KiB is opened; print this one for the user",
        )?;
        let mut callback = None;
        if rules.mode != NetMode::Host {
            check(granter, &url, reporter)?;
            for target in
                url.redirects().filter(|own| own.contains("//") || own.contains([':', '\\']))
            {
                match Url::parse(&target, "https").or_else(|| Url::parse(&target, "http")) {
                    Some(own) if own.is_loopback() => {
                        callback = Some((own.port, own.rest.to_owned()))
                    }
                    Some(own) => check(granter, &own, reporter)?,
                    None => {
                        bail!("the URL redirects to one that is not plain; print it for the user")
                    }
                }
            }
        }
        ensure!(
            lock(&self.opened).admits(MAX_PER_MINUTE),
            "at most {MAX_PER_MINUTE} URLs are opened in a minute; wait"
        );
        if let Some((port, path)) = callback.filter(|(port, _)| !rules.publish.contains(port)) {
            self.callbacks.expect(port, &path, granter.network.sockets())?;
        }
        // BROWSER may be a list, and `%s` stands for the URL.
        let own = env::var("BROWSER").unwrap_or_default();
        let mut words = own
            .split(':')
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .filter(|word| *word != "%s");
        let mut command = desktop::command(request, words.next().unwrap_or("xdg-open"))
            .ok()
            .context("found no browser outside; print the URL for the user")?;
        desktop::start(command.args(words).arg(text))
    }
}

fn check(granter: &Granter<'_>, url: &Url<'_>, reporter: &Reporter) -> Result<()> {
    let name: HostName =
        url.host.parse().ok().context("no address is opened directly; use a host's name")?;
    let verdict = granter.network.rules().verdict(&name, url.port);
    if verdict == HostVerdict::Named || verdict == HostVerdict::Matched && is_public(&name) {
        return Ok(());
    }
    ensure!(!granter.launch.holds_secret(url.host), "the URL's host is refused");
    let (grant, reason) = (Grant::Host(rule_for(name.as_str(), Some(url.port))), verdict.denial());
    let flag = reason.is_none().then(|| grant.to_string());
    reporter.emit(&Event::Denied(Host {
        request: None,
        host: name.to_string(),
        port: Some(url.port),
        flag,
        reason,
    }));
    if reason.is_none() && granter.check(&grant).is_ok() {
        granter.requests.refused(grant.clone());
    }
    ensure!(reason.is_none(), "a deny rule matches {name}, so the URL is not opened");
    bail!("{name} is not an allowed host, so the URL is not opened; {grant} allows it")
}

/// As at the gateway, a wildcard reaches nothing private. A browser takes `localhost` and the names
/// below it for this machine, without asking a name server.
fn is_public(name: &HostName) -> bool {
    let mut addresses = (name.as_str(), 0).to_socket_addrs().into_iter().flatten();
    name.as_str().rsplit('.').next() != Some("localhost")
        && addresses.all(|own| gateway::is_public(own.ip()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_a_browser_could_read_otherwise_is_not_parsed() {
        let url = Url::parse(
            "https://a.test:8443?next=https%3A%2F%2Fb.test%2F&scope=https://c.test",
            "https",
        )
        .unwrap();
        assert_eq!(
            (url.host, url.port, url.redirects().collect()),
            ("a.test", 8443, vec!["https://b.test/".to_owned()])
        );
        for text in [
            "https://a.test@b.test",
            "https://a.test:x@b.test",
            "https://b.test\\@a.test",
            "https://a.test\t.b.test",
            "https://a%2Etest",
            "https:///a.test",
            "https://a.test\u{3002}b.test",
            "http://a.test",
            "file:///etc/passwd",
        ] {
            assert_eq!(Url::parse(text, "https"), None, "{text}");
        }
    }
}
