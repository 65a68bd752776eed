//! Stands between the sandbox and a host that a key belongs to. For each request, in this order:
//!
//! ```text
//! exchange.rs      ends TLS, and checks that the request is for that host
//! credentials.rs   finds the placeholders in it, and any other credential
//! judge/           holds it to the `requests` and `git` of each key that it carries
//! key.rs           has the real value, and fetches a new one when it is due
//! upstream.rs      sends it, once the host has proved its name
//! reply.rs         takes the keys out of all that comes back
//! ```

mod credentials;
mod exchange;
pub(crate) mod judge;
mod key;
mod reply;
mod upstream;

use std::sync::Arc;

use hyper::body::Bytes;
use policy::{Brokered, HostName};
use tokio::sync::Semaphore;

pub(crate) use exchange::serve;
pub use key::Renewal;
use key::{Key, Renewals};
use upstream::Trust;

use crate::authority::Authority;
use crate::dial::Dialer;
use crate::refusals::{Refusals, Traffic};

/// How many bytes of requests may be held in memory at once, to be judged.
const MAX_HELD: usize = 64 << 20;

/// Of a reply.
type Body = http_body_util::combinators::BoxBody<Bytes, std::io::Error>;

pub(crate) struct Broker {
    keys: Vec<Key>,
    pub(crate) renewals: Renewals,
    authority: Authority,
    trust: Trust,
    dialer: Arc<Dialer>,
    refusals: Arc<Refusals>,
    /// What is left of `MAX_HELD`.
    room: Arc<Semaphore>,
}

impl Broker {
    /// `roots` are the certificates that the caller trusts, as PEM.
    pub(crate) fn new(
        secrets: Vec<Brokered>,
        authority: Authority,
        roots: Vec<u8>,
        dialer: Arc<Dialer>,
        refusals: Arc<Refusals>,
    ) -> Self {
        Self {
            keys: secrets.into_iter().map(Key::new).collect(),
            renewals: Renewals::new(),
            authority,
            trust: Trust::new(roots),
            dialer,
            refusals,
            room: Arc::new(Semaphore::new(MAX_HELD)),
        }
    }

    pub(crate) fn serves(&self, name: &HostName, port: u16) -> bool {
        self.keys.iter().any(|key| key.terms.belongs_to(name, port))
    }

    /// Whether that host must get no credential but its key.
    pub(crate) fn is_exclusive(&self, name: &HostName) -> bool {
        self.keys.iter().any(|key| key.terms.excludes_others_at(name))
    }

    /// Reports each placeholder in `sent`, the start of a connection that the broker has no part in.
    pub(crate) fn report_placeholders(&self, sent: &[u8], host: &str, port: u16) {
        let lines = sent.split(|byte| *byte == b'\n').map(|line| {
            let value = line.splitn(2, |byte| *byte == b':').nth(1).unwrap_or_default();
            credentials::basic_pair(value.trim_ascii()).unwrap_or_else(|| line.into())
        });
        let text = lines.collect::<Vec<_>>().concat();
        self.keys
            .iter()
            .filter(|key| key.is_named_in(&text))
            .for_each(|key| self.report_stray(key, host, port));
    }

    fn report_stray(&self, key: &Key, host: &str, port: u16) {
        self.refusals.tell(Traffic::Placeholder { secret: &key.terms.name, host, port });
    }
}
