//! The record of what the gateway refused.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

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

#[derive(Default)]
pub(crate) struct Refusals(Mutex<BTreeSet<Refusal>>);

impl Refusals {
    pub(crate) fn add(&self, host: &HostName, port: Option<u16>, reason: Option<&'static str>) {
        let mut refusals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if refusals.len() < MAX_REFUSALS {
            refusals.insert(Refusal { host: host.clone(), port, reason });
        }
    }

    pub(crate) fn all(&self) -> Vec<Refusal> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }
}
