//! Settings that name an address which the sandbox's own network does not have: a proxy, or a service
//! on the host's loopback.

use std::net::IpAddr;

use policy::{Format, NetMode, Network};

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::Snapshot;
use crate::model::{Access, Reason, View};

/// The keys of git, npm, Yarn, pip, Cargo and Gradle, in lower case and with only their letters.
#[rustfmt::skip]
const PROXY_KEYS: &[&str] = &[
    "proxy", "httpproxy", "httpsproxy", "systemprophttpproxyhost", "systemprophttpsproxyhost",
];

/// How the names of variables end that tell a client where its service is.
const ADDRESS_ENDINGS: &[&str] =
    &["_BASE_URL", "_API_BASE", "_ENDPOINT", "_ENDPOINT_URL", "OLLAMA_HOST"];

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let (mut out, network) = (Overlay::new(host, view), &host.policy.net);
    if network.mode == NetMode::Host {
        return Ok(out.finish());
    }
    for variable in host.selection.variables().filter_map(|own| own.name.to_str()) {
        let names_one = ADDRESS_ENDINGS.iter().any(|own| variable.ends_with(own));
        let value = names_one.then(|| host.selection.plain(variable)?.to_str()).flatten();
        if let Some((name, port)) = value.and_then(address)
            && is_loopback(name)
            && !network.host_ports.contains(&port)
        {
            out.shown.notices.push(format!(
                "{variable} names localhost, and the sandbox has its own; --host-port {port} lets it reach yours"
            ));
        }
    }
    if network.mode == NetMode::Allow {
        take_out_proxies(&mut out, view)?;
    }
    Ok(out.finish())
}

/// The gateway goes through the caller's proxy, so no client inside may try to.
fn take_out_proxies(out: &mut Overlay<'_>, view: &View) -> Result<(), Error> {
    let (host, mut places) = (out.host, Vec::new());
    let leads_nowhere = |value: &str| {
        address(value).is_some_and(|(name, port)| !reaches(&host.policy.net, name, port))
    };
    // The system's config and the repository's have no copy to change.
    for entry in host.git_entries()?.iter().filter(|own| own.key.name() == "proxy") {
        let key = String::from_utf8_lossy(&entry.key.dotted()).into_owned();
        if leads_nowhere(&String::from_utf8_lossy(&entry.value)) && !key.contains('=') {
            out.shown.git_overrides.push(format!("{key}="));
            places.push("git's config".into());
        }
    }
    for grant in view.grants().filter(|own| own.reason == Reason::Settings) {
        let (Access::Copy(text), Format::Settings | Format::Toml | Format::Yaml) =
            (&grant.access, Format::of(&grant.path))
        else {
            continue;
        };
        let is_proxy = |line: &[u8]| {
            let line = String::from_utf8_lossy(line);
            let Some((key, value)) = line.trim().split_once(['=', ':', ' ']) else { return false };
            let letters = key.to_ascii_lowercase().replace(['-', '_', '.', '\u{feff}'], "");
            PROXY_KEYS.contains(&&*letters)
                && leads_nowhere(value.trim_matches([' ', '=', '"', '\'']))
        };
        let lines = || text.split_inclusive(|byte| *byte == b'\n');
        if lines().any(is_proxy) {
            let commented =
                lines().flat_map(|line| [if is_proxy(line) { &b"# "[..] } else { b"" }, line]);
            out.set(
                &grant.path,
                Access::Copy(commented.flatten().copied().collect()),
                Reason::Settings,
            );
            places.push(grant.path.display().to_string());
        }
    }
    let names = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
    if let Some(place) =
        places.first().filter(|_| names.iter().all(|own| host.caller.variable(own).is_none()))
    {
        out.shown.notices.push(format!(
            "{place} names a proxy, which is not used; if you need it, export it as HTTPS_PROXY"
        ));
    }
    Ok(())
}

fn reaches(network: &Network, name: &str, port: u16) -> bool {
    match is_loopback(name) {
        true => network.host_ports.contains(&port),
        // A wildcard would not reach a proxy on a private network.
        false => name
            .parse()
            .is_ok_and(|name| network.verdict(&name, port) == policy::HostVerdict::Named),
    }
}

/// The host and the port in a URL, with or without its scheme.
fn address(url: &str) -> Option<(&str, u16)> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let authority = rest.split(['/', '?', '#', ' ', '"', '\'']).next()?.rsplit('@').next()?;
    let (name, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((name, port)) => (name, port.parse().ok()?),
        None => (authority, if scheme == "https" { 443 } else { 80 }),
    };
    (!["", "false", "true", "null"].contains(&name))
        .then_some((name.trim_matches(['[', ']']), port))
}

fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost")
        || name.parse::<IpAddr>().is_ok_and(|own| own.is_loopback() || own.is_unspecified())
}
