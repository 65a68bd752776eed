//! What the name server and the connections share.

use std::sync::{Arc, PoisonError, RwLock};

use policy::Network;

use crate::broker::Broker;
use crate::dial::Dialer;
use crate::refusals::Refusals;
use crate::stand_ins::StandIns;

pub(crate) struct State {
    pub(crate) network: Arc<Rules>,
    pub(crate) stand_ins: StandIns,
    pub(crate) refusals: Arc<Refusals>,
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) broker: Option<Arc<Broker>>,
}

/// The network's rules, to which a late grant adds.
pub(crate) struct Rules(RwLock<Arc<Network>>);

impl Rules {
    pub(crate) fn new(network: &Network) -> Self {
        Self(RwLock::new(Arc::new(network.clone())))
    }

    pub(crate) fn get(&self) -> Arc<Network> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn set(&self, network: &Network) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(network.clone());
    }
}
