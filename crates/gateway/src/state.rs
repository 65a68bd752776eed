//! What the name server and the connections share.

use std::sync::Arc;

use policy::Network;

use crate::broker::Broker;
use crate::dial::Dialer;
use crate::refusals::Refusals;
use crate::stand_ins::StandIns;

pub(crate) struct State {
    pub(crate) network: Arc<Network>,
    pub(crate) stand_ins: StandIns,
    pub(crate) refusals: Arc<Refusals>,
    pub(crate) dialer: Arc<Dialer>,
    pub(crate) broker: Option<Arc<Broker>>,
}
