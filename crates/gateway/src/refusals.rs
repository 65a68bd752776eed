//! The record of what the gateway refused, and the news of what it does.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock, PoisonError};

use policy::HostName;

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

/// What the gateway has just done.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Traffic<'a> {
    /// It connected to this host and port outside.
    Connected(&'a str, u16),
    /// It refused a lookup or a connection.
    Denied(&'a Refusal),
}

type Observer = Box<dyn Fn(Traffic<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Refusals {
    all: Mutex<BTreeSet<Refusal>>,
    pub(crate) observer: OnceLock<Observer>,
}

impl Refusals {
    pub(crate) fn add(&self, host: &HostName, port: Option<u16>, reason: Option<&'static str>) {
        let refusal = Refusal { host: host.clone(), port, reason };
        self.tell(Traffic::Denied(&refusal));
        let mut refusals = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        if refusals.len() < MAX_REFUSALS {
            refusals.insert(refusal);
        }
    }

    pub(crate) fn tell(&self, traffic: Traffic<'_>) {
        self.observer.get().inspect(|observer| observer(traffic));
    }

    pub(crate) fn all(&self) -> Vec<Refusal> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}
