//! The made-up address that the sandbox is given for each allowed name.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Mutex, PoisonError};

use policy::{HostName, Network};

const MAX_NAMES: usize = 65_536;

pub(crate) struct StandIns(Mutex<Names>);

/// The name at index `n` has the `n`th stand-in address.
struct Names {
    list: Vec<HostName>,
    indices: HashMap<HostName, usize>,
}

impl StandIns {
    pub(crate) fn new(network: &Network) -> Self {
        let list = network.exact_names();
        let indices = list.iter().cloned().zip(0..).collect();
        Self(Mutex::new(Names { list, indices }))
    }

    /// `None` once there are too many names.
    pub(crate) fn address_of(&self, name: &HostName) -> Option<Ipv4Addr> {
        let mut names = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = names.list.len();
        if next < MAX_NAMES && !names.indices.contains_key(name) {
            names.list.push(name.clone());
            names.indices.insert(name.clone(), next);
        }
        names.indices.get(name).map(|index| Network::stand_in(*index))
    }

    pub(crate) fn name_at(&self, address: Ipv4Addr) -> Option<HostName> {
        let index = address.to_bits().checked_sub(Network::stand_in(0).to_bits())?;
        self.0.lock().unwrap_or_else(PoisonError::into_inner).list.get(index as usize).cloned()
    }
}
