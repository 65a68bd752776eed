//! Joins the gateway to a launch.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::net::{TcpListener, UdpSocket};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use gateway::{Authority, Cause, Gateway, Refusal, Sockets, Traffic};
use launcher::{Running, SocketChannel};
use plan::Plan;
use policy::{Environment, HostRule, HostVerdict, NetMode, Secret};

use crate::events::{DeniedRequest, Event, Host, Reporter, lock};
use crate::grants::{Grant, Requests};
use crate::keys::{KeyWatch, Renewer};
use crate::launch::Launch;
use crate::session::Session;

/// The broker's authority, if a secret needs one.
pub(crate) fn authority(session: &Session<'_>) -> Result<Option<Authority>> {
    let Session { policy, selection, .. } = session;
    let needed = policy.net.needs_gateway() && selection.brokered().next().is_some();
    Ok(needed.then(Authority::new).transpose()?)
}

/// The gateway, if the plan has one.
pub(crate) fn prepare(
    plan: &Plan,
    environment: &Environment,
    authority: Option<Authority>,
) -> Result<Option<Gateway>> {
    let create =
        || Gateway::new(&plan.net, environment.brokered().to_vec(), authority, &plan.trusted_roots);
    Ok(plan.net.needs_gateway().then(create).transpose()?)
}

/// The sandbox's network, and its gateway if that is at work.
pub(crate) struct Network {
    state: Mutex<State>,
    sockets: Arc<SocketChannel>,
    names: Arc<KnownSecrets>,
    /// Hears of each host that an allow rule would let through.
    requests: Option<Arc<Requests>>,
    pub(crate) keys: Arc<KeyWatch>,
    pub(crate) renewer: Option<Renewer>,
}

struct State {
    rules: policy::Network,
    gateway: Option<gateway::Running>,
}

impl Network {
    /// The command is running by now. If the gateway fails, it has no network.
    pub(crate) fn start(
        launch: &mut Launch<'_>,
        running: &mut Running,
        requests: Option<Arc<Requests>>,
        reporter: &Reporter,
    ) -> Self {
        let sockets = Arc::new(running.take_sockets().unwrap_or_else(|| running.socket_channel()));
        let state = State { rules: launch.plan.net.clone(), gateway: None }.into();
        let (names, selection) = (Arc::clone(&launch.known_secrets), launch.request.selection);
        let renewer = launch.gateway.as_ref().and_then(|own| Renewer::of(own, selection));
        let network = Self {
            state,
            sockets,
            names,
            requests,
            keys: KeyWatch::new(selection).into(),
            renewer,
        };
        if let Some(gateway) = launch.gateway.take() {
            let listeners = network.sockets.listeners(&launch.plan.net);
            match listeners
                .and_then(|(dns, listeners)| network.run(gateway, dns, listeners, reporter))
            {
                Ok(gateway) => lock(&network.state).gateway = Some(gateway),
                Err(cause) => reporter.notice(&format!(
                    "cannot start the gateway, so the network is closed: {cause}"
                )),
            }
        }
        network
    }

    fn run(
        &self,
        gateway: Gateway,
        dns: Option<UdpSocket>,
        listeners: Vec<TcpListener>,
        reporter: &Reporter,
    ) -> io::Result<gateway::Running> {
        let (names, requests, reporter) =
            (Arc::clone(&self.names), self.requests.clone(), reporter.clone());
        let keys = Arc::clone(&self.keys);
        gateway.observe(move |traffic| match traffic {
            Traffic::Placeholder { secret, host, port } => {
                keys.placeholder_sent(secret, names.printable(host), port, &reporter)
            }
            Traffic::Connected(host, port) => {
                keys.connected(host, names.printable(host), port);
                reporter.emit(&Event::Connected { host: names.printable(host).into(), port })
            }
            Traffic::Denied(refusal) => {
                let host = names.describe(refusal);
                if let (Some(requests), Some(_)) = (&requests, &host.flag) {
                    requests.refused(Grant::Host(rule_for(&host.host, host.port)));
                }
                reporter.emit(&Event::Denied(host))
            }
            _ => {}
        });
        let sockets = self.sockets();
        gateway.start(Sockets {
            dns,
            listeners,
            open: Box::new(move |address| sockets.socket_for(address)),
        })
    }

    pub(crate) fn sockets(&self) -> Arc<SocketChannel> {
        Arc::clone(&self.sockets)
    }

    /// As they are by now.
    pub(crate) fn rules(&self) -> policy::Network {
        lock(&self.state).rules.clone()
    }

    /// Whether the command reaches this host or port.
    pub(crate) fn has(&self, grant: &Grant) -> bool {
        let rules = &lock(&self.state).rules;
        match grant {
            Grant::Port(port) => {
                rules.mode == NetMode::Host || rules.host_ports.contains(&port.get())
            }
            Grant::Host(rule) => rule.parse().is_ok_and(|rule| rules.has_rule(&rule)),
            _ => false,
        }
    }

    pub(crate) fn widen(
        &self,
        hosts: &[HostRule],
        ports: &[NonZeroU16],
        reporter: &Reporter,
    ) -> Result<()> {
        let State { rules, gateway } = &mut *lock(&self.state);
        let new = rules.with(hosts, ports)?;
        let gateway = match gateway {
            Some(gateway) => gateway,
            None if rules.needs_gateway() => {
                bail!("the gateway did not start, so the network stays closed")
            }
            None => gateway.insert(self.run(
                Gateway::new(rules, Vec::new(), None, &[])?,
                None,
                Vec::new(),
                reporter,
            )?),
        };
        let in_use = |cause| {
            plan::Error::NeedsLaunch(format!(
                "the gateway cannot listen on that port inside ({cause})"
            ))
        };
        gateway.widen(&new).map_err(in_use)?;
        *rules = new;
        Ok(())
    }

    /// Ends the gateway. Returns the hosts that it refused, less those that were granted since.
    pub(crate) fn finish(&self) -> Vec<Host> {
        let State { rules, gateway } = &mut *lock(&self.state);
        let refusals = gateway.take().map(gateway::Running::finish).unwrap_or_default();
        // A wildcard's host may be refused for its private address, with no other reason given.
        let is_granted = |own: &Refusal| {
            let verdict = own.port.map_or_else(
                || rules.verdict_on_any_port(&own.host),
                |port| rules.verdict(&own.host, port),
            );
            own.reason.is_none() && verdict == HostVerdict::Named
        };
        refusals
            .iter()
            .filter(|own| !is_granted(own))
            .map(|refusal| self.names.describe(refusal))
            .collect()
    }
}

/// The narrowest allow rule that people would write for it.
pub(crate) fn rule_for(host: &str, port: Option<u16>) -> String {
    port.filter(|port| ![80, 443].contains(port))
        .map_or(host.into(), |port| format!("{host}:{port}"))
}

/// The command chooses the names of hosts, and may put a secret in one. This has their values in
/// lower case, oldest first.
#[derive(Default)]
pub(crate) struct KnownSecrets(Mutex<VecDeque<Secret>>);

impl KnownSecrets {
    const HIDDEN: &str = "<secret-hidden>";
    /// More than a config can declare.
    const MOST: usize = 25_000;
    const LONGEST_HOST: usize = 253;

    pub(crate) fn hide<'a>(&self, values: impl Iterator<Item = &'a [u8]>) {
        let mut all = lock(&self.0);
        let new: BTreeSet<_> = values
            .filter(|own| own.len() <= Self::LONGEST_HOST)
            .map(<[u8]>::to_ascii_lowercase)
            .collect();
        all.retain(|old| !new.contains(old.expose()));
        all.extend(new.into_iter().map(Secret::from));
        let excess = all.len().saturating_sub(Self::MOST);
        all.drain(..excess);
    }

    pub(crate) fn printable<'a>(&self, host: &'a str) -> &'a str {
        let is_in = |value: &[u8]| host.as_bytes().windows(value.len()).any(|part| part == value);
        if lock(&self.0).iter().map(Secret::expose).any(is_in) { Self::HIDDEN } else { host }
    }

    fn describe(&self, refusal: &Refusal) -> Host {
        let (host, port) = (self.printable(refusal.host.as_str()), refusal.port);
        let reason =
            refusal.reason.or((host == Self::HIDDEN).then_some("its name holds a secret's value"));
        let flag = reason.is_none().then(|| format!("--allow-host {}", rule_for(host, port)));
        let request = refusal.request.as_ref().map(|own| {
            let (secret, key, rule) = match &own.cause {
                Cause::NoRule { secret, key, rule } => (Some(secret), Some(*key), Some(rule)),
                Cause::Unclear { secret, .. } => (Some(secret), None, None),
                Cause::Foreign { .. } => (None, None, None),
            };
            // The command chooses the path, and so part of the rule.
            let is_hidden = self.printable(&own.to_string().to_lowercase()) == Self::HIDDEN;
            let shown = |text: &String| {
                if is_hidden { Self::HIDDEN.into() } else { format!("{text:.600}") }
            };
            Box::new(DeniedRequest {
                line: shown(&own.request),
                secret: secret.map(|own| own.display().to_string()),
                key,
                rule: rule.map(shown),
                message: shown(&own.cause.to_string()),
            })
        });
        Host { host: host.into(), port, flag, reason, request }
    }
}
