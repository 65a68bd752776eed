//! Joins the gateway to a launch.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use gateway::{Authority, Gateway, Refusal, Sockets, Traffic};
use launcher::Running;
use plan::Plan;
use policy::{Environment, Secret};

use crate::events::{Event, Host, Reporter, lock};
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

/// A gateway at work.
pub(crate) struct Network {
    gateway: gateway::Running,
    names: Arc<Names>,
}

impl Network {
    /// The command is running by now. If this fails, it has no network.
    pub(crate) fn start(
        gateway: Gateway,
        plan: &Plan,
        running: &mut Running,
        names: Arc<Names>,
        reporter: &Reporter,
    ) -> Option<Self> {
        let sockets = running.take_sockets()?;
        let observer = (Arc::clone(&names), reporter.clone());
        gateway.observe(move |traffic| match (traffic, &observer) {
            (Traffic::Connected(host, port), (names, reporter)) => {
                reporter.emit(&Event::Connected { host: names.printable(host).into(), port })
            }
            (Traffic::Denied(refusal), (names, reporter)) => {
                reporter.emit(&Event::Denied(names.describe(refusal)))
            }
            _ => {}
        });
        let started = sockets.listeners(&plan.net).and_then(|(dns, listeners)| {
            gateway.start(Sockets {
                dns,
                listeners,
                open: Box::new(move |address| sockets.socket_for(address)),
            })
        });
        let tell = |cause: &_| {
            reporter.notice(&format!("cannot start the gateway, so the network is closed: {cause}"))
        };
        Some(Self { gateway: started.inspect_err(tell).ok()?, names })
    }

    /// Returns the hosts that it refused.
    pub(crate) fn finish(self) -> Vec<Host> {
        self.gateway.finish().iter().map(|refusal| self.names.describe(refusal)).collect()
    }
}

/// The command chooses the names of hosts, and may put a secret in one. This has their values in
/// lower case, oldest first.
#[derive(Default)]
pub(crate) struct Names(Mutex<VecDeque<Secret>>);

impl Names {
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

    fn printable<'a>(&self, host: &'a str) -> &'a str {
        let is_in = |value: &[u8]| host.as_bytes().windows(value.len()).any(|part| part == value);
        if lock(&self.0).iter().map(Secret::expose).any(is_in) { Self::HIDDEN } else { host }
    }

    fn describe(&self, refusal: &Refusal) -> Host {
        let (host, port) = (self.printable(refusal.host.as_str()), refusal.port);
        let reason =
            refusal.reason.or((host == Self::HIDDEN).then_some("its name holds a secret's value"));
        let suffix = port.filter(|port| ![80, 443].contains(port)).map(|port| format!(":{port}"));
        let flag =
            reason.is_none().then(|| format!("--allow-host {host}{}", suffix.unwrap_or_default()));
        Host { host: host.into(), port, flag, reason }
    }
}
