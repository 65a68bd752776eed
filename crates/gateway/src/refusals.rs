//! The record of what the gateway refused, and the news of what it does.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fmt;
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
    /// If the host is allowed, the one request to it that was refused.
    #[doc(hidden)]
    pub request: Option<RefusedRequest>,
}

/// A request that the broker did not send on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RefusedRequest {
    /// Its method and its path.
    pub request: String,
    /// Why.
    pub cause: Cause,
}

/// Why a request was refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Cause {
    /// This `rule` is missing under this `key` of the secret.
    NoRule { secret: OsString, key: &'static str, rule: String },
    /// It carries a secret that has rules, and cannot be held to them.
    Unclear { secret: OsString, why: &'static str },
    /// Its host is `exclusive`, and this header or parameter has another credential.
    Foreign { place: String },
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRule { secret, key, rule } => write!(
                formatter,
                "no rule of {0} allows it{1}; the user can add {rule:?} to `secrets.{0}.{key}`",
                secret.display(),
                if rule.contains("%2F") { ", since no * matches an encoded slash" } else { "" }
            ),
            Self::Unclear { secret, why } => {
                write!(formatter, "it cannot be held to the rules of {}: {why}", secret.display())
            }
            Self::Foreign { place } => write!(
                formatter,
                "its host takes only the key that stockade holds (`exclusive`), and `{place}` has another credential; send the request without that"
            ),
        }
    }
}

impl fmt::Display for RefusedRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "refused {}: {}", self.request, self.cause)
    }
}

/// What the gateway has just done.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Traffic<'a> {
    /// It connected to this host and port outside.
    Connected(&'a str, u16),
    /// It refused a lookup, a connection or a request.
    Denied(&'a Refusal),
    /// It passed on the placeholder of a secret, to a host and port that do not get its value.
    #[expect(missing_docs, reason = "the variant's comment covers them")]
    Placeholder { secret: &'a OsStr, host: &'a str, port: u16 },
}

type Observer = Box<dyn Fn(Traffic<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Refusals {
    all: Mutex<BTreeSet<Refusal>>,
    pub(crate) observer: OnceLock<Observer>,
}

impl Refusals {
    pub(crate) fn add(&self, host: &HostName, port: Option<u16>, reason: Option<&'static str>) {
        self.keep(Refusal { host: host.clone(), port, reason, request: None });
    }

    pub(crate) fn add_request(&self, host: &HostName, port: u16, request: RefusedRequest) {
        let reason = Some(match request.cause {
            Cause::NoRule { .. } => "no rule of its key allows the request",
            Cause::Unclear { .. } => "the request cannot be held to its key's rules",
            Cause::Foreign { .. } => "the request has another credential than the host's key",
        });
        self.keep(Refusal { host: host.clone(), port: Some(port), reason, request: Some(request) });
    }

    fn keep(&self, refusal: Refusal) {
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
