//! What the gateway's tasks share: the rules, the stand-in addresses, and what was refused.

use std::collections::{BTreeSet, HashMap};
use std::net::Ipv4Addr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use policy::{HostName, Network};

use crate::broker::Broker;
use crate::dial::Dialer;

const MAX_NAMES: usize = 65_536;
const MAX_REFUSALS: usize = 100;

/// A host that the command asked for and did not get.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Refusal {
    /// Its name.
    pub host: HostName,
    /// The port, if the command got as far as dialling.
    pub port: Option<u16>,
    /// Why, unless it is only that no rule allows it.
    pub reason: Option<&'static str>,
}

pub(crate) struct State {
    pub(crate) network: Network,
    pub(crate) dialer: Dialer,
    pub(crate) broker: Option<Broker>,
    names: Mutex<Names>,
    refusals: Mutex<BTreeSet<Refusal>>,
}

/// The name at index `n` has the `n`th stand-in address.
struct Names {
    list: Vec<HostName>,
    indices: HashMap<HostName, usize>,
}

impl State {
    pub(crate) fn new(network: Network, dialer: Dialer, broker: Option<Broker>) -> Self {
        let list = network.exact_names();
        let indices = list.iter().cloned().zip(0..).collect();
        Self {
            network,
            dialer,
            broker,
            names: Mutex::new(Names { list, indices }),
            refusals: Mutex::default(),
        }
    }

    /// `None` once there are too many names.
    pub(crate) fn stand_in(&self, name: &HostName) -> Option<Ipv4Addr> {
        let mut names = locked(&self.names);
        let next = names.list.len();
        if next < MAX_NAMES && !names.indices.contains_key(name) {
            names.list.push(name.clone());
            names.indices.insert(name.clone(), next);
        }
        names.indices.get(name).map(|index| Network::stand_in(*index))
    }

    pub(crate) fn name_at(&self, address: Ipv4Addr) -> Option<HostName> {
        let index = address.to_bits().checked_sub(Network::stand_in(0).to_bits())?;
        locked(&self.names).list.get(index as usize).cloned()
    }

    pub(crate) fn refuse(&self, host: &HostName, port: Option<u16>, reason: Option<&'static str>) {
        let mut refusals = locked(&self.refusals);
        if refusals.len() < MAX_REFUSALS {
            refusals.insert(Refusal { host: host.clone(), port, reason });
        }
    }

    pub(crate) fn refusals(&self) -> Vec<Refusal> {
        locked(&self.refusals).iter().cloned().collect()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
