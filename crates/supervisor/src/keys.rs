//! The brokered keys of a launch: what their rules say, where they went, and their new values.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

use gateway::{Gateway, Renewal};
use plan::Request;
use policy::{Action, Operation, Selection, Terms};
use serde::{Deserialize, Serialize};

use crate::events::{Reporter, lock};
use crate::sources;
use crate::text::first_few;

/// How many hosts are remembered for each kind of notice.
const MAX_HOSTS: usize = 20;

/// What the keys' rules say of a request, for `stockade why`.
#[derive(Deserialize, Serialize)]
pub struct KeyVerdict {
    /// Whether some key may be used for it, or none is for its host.
    pub is_allowed: bool,
    /// Whether nothing at all gets to that port.
    pub is_closed: bool,
    /// The rule, in words.
    pub rule: String,
    /// What would allow it.
    pub change: Option<String>,
}

/// The verdict of the first key that allows `action`, or else of the first for its host.
pub fn verdict(selection: &Selection, action: &Action) -> KeyVerdict {
    let (key, rule) = (action.operation.key(), action.rule());
    let of_key = |terms: Terms| {
        let name = terms.name.display();
        let (is_allowed, words) = match terms.permissions.as_ref().map(|own| own.allowing(action)) {
            None => {
                (true, format!("{name} has no `requests` or `git`, so it goes with any request"))
            }
            Some(Some(rule)) => (true, format!("{rule:?} in the rules of {name}")),
            Some(None) => (false, format!("no rule of {name} allows it")),
        };
        let is_graphql = matches!(&action.operation, Operation::Request(own) if own == "POST")
            && terms
                .permissions
                .as_ref()
                .is_some_and(|own| own.has_graphql_at(&action.host, action.port, &action.path));
        let change = (!is_allowed).then(|| match is_graphql {
            true => format!("ask about \"{rule} query\" or \"{rule} mutation NAME\""),
            false => format!("add {rule:?} to `secrets.{name}.{key}`"),
        });
        KeyVerdict { is_allowed, is_closed: false, rule: words, change }
    };
    let keys = selection.terms().filter(|own| own.belongs_to(&action.host, action.port));
    let closed = || {
        let name = selection.terms().find(|own| own.excludes_others_at(&action.host))?.name;
        let name = name.display();
        Some(KeyVerdict {
            is_allowed: false,
            is_closed: true,
            rule: format!("{name} is `exclusive`, which closes the other ports of its hosts"),
            change: Some(format!("remove `exclusive` from `secrets.{name}`")),
        })
    };
    keys.map(of_key).min_by_key(|own| !own.is_allowed).or_else(closed).unwrap_or(KeyVerdict {
        is_allowed: true,
        is_closed: false,
        rule: "its host is allowed, and stockade adds no key there".into(),
        change: None,
    })
}

/// Watches where the command connects, to tell when a key did not go where it was needed.
pub(crate) struct KeyWatch {
    keys: Vec<Terms>,
    has_reached_one: AtomicBool,
    /// Those that were reached by TLS that the broker has no part in.
    other_hosts: Mutex<BTreeSet<String>>,
    told: Mutex<BTreeSet<String>>,
}

impl KeyWatch {
    pub(crate) fn new(selection: &Selection) -> Self {
        let (has_reached_one, other_hosts, told) = Default::default();
        Self { keys: selection.terms().collect(), has_reached_one, other_hosts, told }
    }

    /// `shown` is the host's name as it may be printed.
    pub(crate) fn connected(&self, host: &str, shown: &str, port: u16) {
        let mut others = lock(&self.other_hosts);
        if host.parse().is_ok_and(|name| self.keys.iter().any(|own| own.belongs_to(&name, port))) {
            self.has_reached_one.store(true, Ordering::Relaxed);
        } else if port == 443 && others.len() < MAX_HOSTS && !self.keys.is_empty() {
            others.insert(shown.into());
        }
    }

    pub(crate) fn placeholder_sent(
        &self,
        secret: &OsStr,
        host: &str,
        port: u16,
        reporter: &Reporter,
    ) {
        let name = secret.display();
        let key = self.keys.iter().find(|own| own.name == secret);
        let has_host =
            key.zip(host.parse().ok()).is_some_and(|(key, own)| key.belongs_to(&own, 443));
        let fix = match key.is_some_and(|own| own.is_declared) {
            _ if has_host && port == 80 => "use https".into(),
            true => format!("add it to `secrets.{name}.hosts`"),
            false => format!("add it to `net.keys.{name}.hosts`, or set `net.broker = false`"),
        };
        let line = format!(
            "{host}:{port} got only the placeholder of {name}, since the real key goes only to its own hosts, over https; to send it there, {fix}"
        );
        let mut told = lock(&self.told);
        if told.len() < MAX_HOSTS && told.insert(line.clone()) {
            reporter.notice(&line);
        }
    }

    /// For a launch that may have failed for want of a key. What it sent to other hosts cannot be seen.
    pub(crate) fn report_unused(&self, reporter: &Reporter) {
        let others = lock(&self.other_hosts);
        if !others.is_empty() && !self.has_reached_one.load(Ordering::Relaxed) {
            let names = self.keys.iter().map(|own| own.name.display().to_string()).collect();
            reporter.notice(&format!(
                "the real value of {} was never sent, since the command reached none of its hosts; if {} needs it, add that to the key's `hosts`",
                first_few(names).join(" or "),
                first_few(others.iter().cloned().collect()).join(" or "),
            ));
        }
    }
}

/// Runs the source of a secret with `refresh` whenever the broker asks.
pub(crate) struct Renewer {
    /// `None` ends it.
    sender: Sender<Option<Renewal>>,
    requests: Mutex<Receiver<Option<Renewal>>>,
    is_closed: AtomicBool,
}

impl Renewer {
    /// `None` if no secret needs one.
    pub(crate) fn of(gateway: &Gateway, selection: &Selection) -> Option<Self> {
        selection.terms().find(|own| own.refresh.is_some())?;
        let (sender, requests) = mpsc::channel();
        let own = sender.clone();
        gateway.renew_by(move |renewal| _ = own.send(Some(renewal)));
        Some(Self { sender, requests: requests.into(), is_closed: false.into() })
    }

    /// Returns after `close`.
    pub(crate) fn serve(&self, request: &Request<'_>, reporter: &Reporter) {
        let (is_wanted, mut failing) =
            (|| !self.is_closed.load(Ordering::Relaxed), BTreeSet::new());
        for renewal in lock(&self.requests).iter().map_while(|own| own) {
            match sources::fetch_again(request, &renewal.name, &is_wanted) {
                Ok(value) => {
                    failing.remove(&renewal.name);
                    renewal.answer(value);
                }
                Err(error) if is_wanted() && failing.insert(renewal.name.clone()) => {
                    let name = renewal.name.display();
                    reporter.notice(&format!(
                        "cannot refresh {name}, so its last value stays in use: {error:#}"
                    ));
                }
                Err(_) => {}
            }
        }
    }

    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        self.sender.send(None).ok();
    }
}
