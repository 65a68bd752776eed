//! Takes each event and notice to whoever should have it.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::fd::RawFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::SystemTime;
use std::{mem, process};

use anyhow::{Context, Result};

use super::event::{Event, Host};
use super::log;
use super::sink::Sink;
use crate::refusal::{Kind, Refusal};
use crate::text::say;

/// Of each kind, for one client.
const MAX_HEARD: usize = 100;

/// The reporter of a sandbox, or of one of its clients.
#[derive(Clone, Default)]
pub struct Reporter {
    sinks: Vec<Arc<Sink>>,
    is_quiet: bool,
    shared: Arc<Shared>,
    client: Option<Arc<Client>>,
}

#[derive(Default)]
struct Shared {
    id: OnceLock<String>,
    clients: Mutex<Vec<Weak<Client>>>,
}

/// Besides its own command, a client hears of what happens in the sandbox while it waits.
struct Client {
    exec: Option<u64>,
    sink: Option<Arc<Sink>>,
    notices: Mutex<Vec<String>>,
    denied: Mutex<BTreeSet<Host>>,
    stage: Mutex<Stage>,
}

/// A client's events begin with its `started` and end with its `exited`.
enum Stage {
    /// With the sandbox's events that have come meanwhile.
    Starting(Vec<Vec<u8>>),
    Running,
    Ended,
}

impl Reporter {
    /// Takes the descriptor that `--status-fd` names, and returns it.
    pub fn take_status_fd(&mut self, fd: Option<RawFd>) -> Result<Option<File>> {
        let Some(fd) = fd else { return Ok(None) };
        let problem = format!(
            "cannot use --status-fd {fd}: pass a descriptor above 2 that is open for writing"
        );
        let file = launcher::take_inherited(fd).ok_or(Kind::Usage.because(problem))?;
        self.sinks.push(Sink::new(file.try_clone()?));
        Ok(Some(file))
    }

    /// Opens the file that `--log` names.
    pub fn open_log(&mut self, path: &Path, workspace: Option<&Path>) -> Result<()> {
        let problem = || {
            Kind::Usage.because(format!(
                "cannot use --log {} (name a file in a folder that you can write)",
                path.display()
            ))
        };
        self.sinks.push(Sink::new(log::open(path, workspace).with_context(problem)?));
        Ok(())
    }

    /// With `true`, notices stay off stderr.
    pub fn set_quiet(&mut self, is_quiet: bool) {
        self.is_quiet = is_quiet;
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.is_quiet
    }

    /// A caller must hear of a refusal even when the rest of its command line makes no sense.
    pub fn from_unparsed(arguments: impl Iterator<Item = OsString>) -> Self {
        let flags: Vec<OsString> = arguments.take_while(|word| word != "--").collect();
        let mut words =
            flags.iter().flat_map(|word| word.to_str().unwrap_or_default().splitn(2, '='));
        let fd = words.find(|word| *word == "--status-fd").and_then(|_| words.next()?.parse().ok());
        Self {
            sinks: Vec::from_iter(fd.and_then(launcher::take_inherited).map(Sink::new)),
            ..Self::default()
        }
    }

    /// The sandbox's id. It is made of the time and the pid, unless `adopt_id` came first.
    pub(crate) fn id(&self) -> &str {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        self.shared
            .id
            .get_or_init(|| format!("{:016x}", hasher.hash_one((SystemTime::now(), process::id()))))
    }

    pub(crate) fn adopt_id(&self, id: &str) {
        self.shared.id.get_or_init(|| id.into());
    }

    /// Whether events go anywhere.
    pub fn has_listeners(&self) -> bool {
        self.sinks().next().is_some()
    }

    /// One whose notices are kept for a client, and whose events go to `status` too.
    pub(crate) fn for_client(&self, exec: Option<u64>, status: Option<File>) -> Self {
        let (notices, denied) = Default::default();
        let client = Arc::new(Client {
            exec,
            sink: status.map(Sink::new),
            notices,
            denied,
            stage: Stage::Starting(Vec::new()).into(),
        });
        let mut clients = lock(&self.shared.clients);
        clients.retain(|own| own.strong_count() > 0);
        clients.push(Arc::downgrade(&client));
        Self { client: Some(client), ..self.clone() }
    }

    /// The notices that have been kept for this client.
    pub(crate) fn take_notices(&self) -> Vec<String> {
        self.client.iter().flat_map(|client| mem::take(&mut *lock(&client.notices))).collect()
    }

    /// The hosts that were refused while this client waited.
    pub(crate) fn take_denied(&self) -> Vec<Host> {
        self.client.iter().flat_map(|client| mem::take(&mut *lock(&client.denied))).collect()
    }

    /// Says it, and sends it as an event.
    pub fn notice(&self, message: &str) {
        self.say(message);
        self.emit(&Event::Notice { message: message.into() });
    }

    /// Only says it.
    pub fn say(&self, message: &str) {
        if self.client.is_none() && !self.is_quiet {
            say(message);
        }
        for client in self.recipients() {
            let mut notices = lock(&client.notices);
            // The report at exit comes last, and matters most.
            if notices.len() == MAX_HEARD {
                notices.remove(0);
            }
            if notices.last().is_none_or(|last| last != message) {
                notices.push(message.into());
            }
        }
    }

    /// The command did not run.
    pub fn refused(&self, refusal: &Refusal) {
        self.emit(&Event::Refused { code: refusal.code(), refusal: refusal.clone() });
    }

    /// The same, for a client that tells its own `--status-fd`.
    pub(crate) fn refused_client(&self, refusal: &Refusal) {
        self.client.iter().for_each(|client| *lock(&client.stage) = Stage::Ended);
        self.refused(refusal);
    }

    /// Sends an event.
    pub fn emit(&self, event: &Event) {
        let mut clients = self.recipients();
        clients.retain(|_| self.client.is_some() || event.can_repeat());
        if let Event::Denied(host) = event {
            let lists = clients.iter().map(|client| lock(&client.denied));
            lists
                .filter(|list| list.len() < MAX_HEARD)
                .for_each(|mut list| _ = list.insert(host.clone()));
        }
        let (exec, line) = (self.client.as_ref().and_then(|client| client.exec), OnceLock::new());
        let line = || line.get_or_init(|| event.line(self.id(), exec));
        let gap = |count| Event::Dropped { count }.line(self.id(), None);
        // The sandbox's files get the events of every client, and so any number of those too.
        self.sinks
            .iter()
            .for_each(|sink| sink.add(line(), event.can_repeat() || exec.is_some(), gap));
        for (client, sink) in clients.iter().filter_map(|own| Some((own, own.sink.as_ref()?))) {
            let mut stage = lock(&client.stage);
            match (&mut *stage, event) {
                (Stage::Starting(early), Event::Started(_)) => {
                    [line()].into_iter().chain(&*early).for_each(|line| sink.add(line, false, gap));
                    *stage = Stage::Running;
                }
                (Stage::Starting(early), _) => {
                    early.extend((early.len() < MAX_HEARD).then(|| line().clone()))
                }
                (Stage::Running, Event::Exited { .. }) => {
                    sink.add(line(), false, gap);
                    *stage = Stage::Ended;
                }
                (Stage::Running, _) => sink.add(line(), event.can_repeat(), gap),
                (Stage::Ended, _) => {}
            }
        }
    }

    /// Writes out what its readers have not taken yet. A client's reporter does that only for the
    /// client's own.
    pub fn finish(&self) {
        let lost: u64 = match &self.client {
            Some(client) => client.sink.iter().map(|sink| sink.finish()).sum(),
            None => self.sinks.iter().map(|sink| sink.finish()).sum(),
        };
        if lost > 0 {
            self.say(&format!(
                "dropped {lost} events: their reader has stalled, or their disk is full"
            ));
        }
    }

    fn sinks(&self) -> impl Iterator<Item = &Arc<Sink>> {
        self.sinks.iter().chain(self.client.iter().flat_map(|client| &client.sink))
    }

    /// Our own client, or else every one.
    fn recipients(&self) -> Vec<Arc<Client>> {
        match &self.client {
            Some(client) => vec![Arc::clone(client)],
            None => lock(&self.shared.clients).iter().filter_map(Weak::upgrade).collect(),
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
