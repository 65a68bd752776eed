//! One brokered key, and its value as it is now.

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use memchr::memmem;
use policy::{Brokered, Secret, Terms};
use tokio::sync::{Mutex, oneshot};

/// After a source has failed, it is not run again for this long.
const RETRY: Duration = Duration::from_secs(10);

/// How many of a key's latest values are taken out of replies. An old one may still be valid.
const REMEMBERED: usize = 4;

pub(super) type Renewals = OnceLock<Box<dyn Fn(Renewal) + Send + Sync>>;

/// A request for a new value of a secret. If it is dropped, the old one stays in use.
#[non_exhaustive]
pub struct Renewal {
    /// The secret's name.
    pub name: OsString,
    answer: oneshot::Sender<Secret>,
}

impl Renewal {
    /// Gives the new value.
    pub fn answer(self, value: Secret) {
        self.answer.send(value).ok();
    }
}

pub(super) struct Key {
    pub(super) terms: Terms,
    /// As the command has it, and the plain one within that.
    pub(super) placeholders: [String; 2],
    state: Mutex<State>,
}

struct State {
    values: Arc<Values>,
    /// By the wall clock, which goes on while a laptop sleeps.
    due: Option<SystemTime>,
}

pub(super) struct Values {
    pub(super) current: Secret,
    /// Those before it, the latest first.
    earlier: Vec<Secret>,
}

impl Values {
    pub(super) fn all(&self) -> impl Iterator<Item = &Secret> {
        [&self.current].into_iter().chain(&self.earlier)
    }
}

impl Key {
    pub(super) fn new(secret: Brokered) -> Self {
        let values = Arc::new(Values { current: secret.value, earlier: Vec::new() });
        let due = secret.terms.refresh.map(|own| SystemTime::now() + own);
        let placeholders = [secret.placeholder, secret.terms.plain_placeholder()];
        Self { terms: secret.terms, placeholders, state: State { values, due }.into() }
    }

    /// Whether `text` holds its placeholder.
    pub(super) fn is_named_in(&self, text: &[u8]) -> bool {
        memmem::find(text, self.placeholders[1].as_bytes()).is_some()
    }

    /// With `renewals`, its source is run again first if that is due. Other requests wait for that.
    pub(super) async fn values(&self, renewals: Option<&Renewals>) -> Arc<Values> {
        let mut state = self.state.lock().await;
        let is_due = state.due.is_some_and(|due| due <= SystemTime::now());
        if let (Some(renew), Some(period), true) =
            (renewals.and_then(OnceLock::get), self.terms.refresh, is_due)
        {
            let (answer, new) = oneshot::channel();
            renew(Renewal { name: self.terms.name.clone(), answer });
            let new = new.await.ok();
            state.due =
                Some(SystemTime::now() + if new.is_some() { period } else { period.min(RETRY) });
            if let Some(current) = new.filter(|own| own.expose() != state.values.current.expose()) {
                let earlier = state.values.all().take(REMEMBERED - 1).cloned().collect();
                state.values = Arc::new(Values { current, earlier });
            }
        }
        Arc::clone(&state.values)
    }
}
