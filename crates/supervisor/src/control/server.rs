//! The supervisor's side of the control socket: one thread that accepts, and one for each client.

use std::fs::File;
use std::mem;
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, mpsc};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use launcher::Fault;
use launcher::named::{Connection, Entrance};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::{Shutdown, SocketFlags, accept_with, shutdown};

use super::command::Commands;
use super::names::Claim;
use super::protocol::{self, Note, Request};
use super::socket::ControlSocket;
use crate::events::{Reporter, lock};
use crate::grants::Granter;
use crate::owner::Owner;
use crate::refusal::{Kind, Refusal};
use crate::report;
use crate::session::Session;

const MAX_CLIENTS: usize = 512;

/// For each message to or from a client, once one is due.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// What ends a sandbox besides `stop`.
#[derive(Default)]
pub struct Lifetime {
    /// It ends with this process.
    pub owner: Option<Owner>,
    /// It ends once no command has run for this long.
    pub idle: Option<Duration>,
}

pub(crate) struct Server<'a> {
    commands: Commands<'a>,
    granter: &'a Granter<'a>,
    claim: Claim,
    reporter: &'a Reporter,
    clients: Mutex<Clients>,
    execs: AtomicU64,
    /// What `stop` should end with, once the sandbox is gone.
    ended: OnceLock<ExitStatus>,
}

struct Clients {
    count: usize,
    /// Whether there have been several at once since there were none.
    was_busy: bool,
    last_left: Instant,
    idle_thread: Option<mpsc::Sender<Connection>>,
}

impl<'a> Server<'a> {
    pub(crate) fn new(
        session: &'a Session<'a>,
        granter: &'a Granter<'a>,
        entrance: Entrance,
        claim: Claim,
        reporter: &'a Reporter,
    ) -> Self {
        Self {
            commands: Commands::new(session, granter.launch, entrance),
            granter,
            claim,
            reporter,
            clients: Mutex::new(Clients {
                count: 0,
                was_busy: false,
                last_left: Instant::now(),
                idle_thread: None,
            }),
            execs: AtomicU64::new(0),
            ended: OnceLock::new(),
        }
    }

    /// Takes clients for as long as `sandbox` runs, and returns its status.
    pub(crate) fn serve(
        &self,
        lifetime: Lifetime,
        sandbox: impl FnOnce() -> ExitStatus,
    ) -> ExitStatus {
        let has_no_stderr = self.commands.launch.request.expects_commands;
        let unheard = (has_no_stderr && !self.reporter.has_listeners())
            .then(|| self.reporter.for_client(None, None));
        launcher::share_heap();
        thread::scope(|scope| {
            if let Err(cause) =
                thread::Builder::new().spawn_scoped(scope, || self.listen(scope, lifetime))
            {
                self.reporter
                    .notice(&format!("ending the sandbox, which cannot start a thread: {cause}"));
                self.commands.entrance.end().ok();
            }
            let status = sandbox();
            let notices = unheard.map(|own| own.take_notices()).unwrap_or_default();
            if !notices.is_empty() {
                self.claim.leave_report(notices).ok();
            }
            self.claim.release();
            let has_failed = has_no_stderr && status == report::exit_code(Fault::Setup as i32);
            self.ended.get_or_init(|| if has_failed { status } else { ExitStatus::default() });
            // These wake the two threads that wait for a client.
            lock(&self.clients).idle_thread = None;
            shutdown(&self.claim.socket.listener, Shutdown::Both).ok();
            status
        })
    }

    fn listen<'s>(&'s self, scope: &'s Scope<'s, '_>, mut lifetime: Lifetime) {
        let listener = &self.claim.socket.listener;
        while self.ended.get().is_none() {
            let left = lifetime.idle.map(|idle| match *lock(&self.clients) {
                Clients { count: 0, last_left, .. } => idle.saturating_sub(last_left.elapsed()),
                _ => idle,
            });
            let mut all = Vec::from_iter(
                [listener.as_fd()]
                    .into_iter()
                    .chain(lifetime.owner.as_ref().map(AsFd::as_fd))
                    .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
            );
            poll(&mut all, left.and_then(|left| left.try_into().ok()).as_ref()).ok();
            let [has_client, is_orphan] =
                [0, 1].map(|place| all.get(place).is_some_and(|own| !own.revents().is_empty()));
            if is_orphan || !has_client && left == Some(Duration::ZERO) {
                self.commands.entrance.end().ok();
                lifetime = Lifetime::default();
            } else if has_client {
                match accept_with(listener, SocketFlags::CLOEXEC) {
                    Ok(socket) => self.admit(scope, socket.into()),
                    // Out of descriptors, until some client leaves.
                    Err(_) if self.ended.get().is_none() => {
                        thread::sleep(Duration::from_millis(20))
                    }
                    Err(_) => {}
                }
            }
        }
    }

    fn admit<'s>(&'s self, scope: &'s Scope<'s, '_>, client: Connection) {
        let mut clients = lock(&self.clients);
        let unattended = match clients.idle_thread.take() {
            Some(thread) => thread.send(client).err().map(|unsent| unsent.0),
            None => Some(client),
        };
        let spawn = |client| thread::Builder::new().spawn_scoped(scope, || self.attend_all(client));
        if unattended.is_none_or(|client| spawn(client).is_ok()) {
            clients.count += 1;
            clients.was_busy |= clients.count > 1;
        }
    }

    /// One thread stays for the next client, which is quicker than to start another.
    fn attend_all(&self, first: Connection) {
        let mut next = Some(first);
        while let Some(client) = next {
            let is_one_too_many = lock(&self.clients).count > MAX_CLIENTS;
            self.attend(client, is_one_too_many);
            let ((sender, receiver), mut clients) = (mpsc::channel(), lock(&self.clients));
            (clients.count, clients.last_left) = (clients.count - 1, Instant::now());
            if clients.count == 0 && mem::take(&mut clients.was_busy) {
                launcher::shrink_heap();
            }
            if clients.idle_thread.is_some() || self.ended.get().is_some() {
                return;
            }
            clients.idle_thread = Some(sender);
            drop(clients);
            next = receiver.recv().ok();
        }
    }

    /// A client that says nothing does not keep us from exiting.
    fn hear(&self, client: &Connection) -> Result<(Request, Option<File>)> {
        let ControlSocket { listener, key, .. } = &self.claim.socket;
        let mut both =
            [PollFd::new(client, PollFlags::IN), PollFd::new(listener, PollFlags::empty())];
        poll(&mut both, Some(&CLIENT_TIMEOUT.try_into()?))?;
        ensure!(!both[0].revents().is_empty(), "no request came in time");
        client.set_timeout(CLIENT_TIMEOUT)?;
        protocol::hear(client, *key)
    }

    fn attend(&self, client: Connection, is_one_too_many: bool) {
        let (reporter, outcome) = match self.hear(&client) {
            Ok((Request::Exec { .. }, _)) if is_one_too_many => {
                let problem = format!(
                    "this sandbox runs {MAX_CLIENTS} commands already; wait for some to end"
                );
                (self.reporter.for_client(None, None), Err(Kind::Setup.because(problem).into()))
            }
            Ok((Request::Exec { exec, .. }, status)) => {
                let number = self.execs.fetch_add(1, Ordering::Relaxed) + 1;
                let reporter = self.reporter.for_client(Some(number), status);
                let outcome = self
                    .commands
                    .run(&client, exec, &reporter)
                    .inspect_err(|error| reporter.refused_client(&Refusal::of(error)));
                (reporter, outcome)
            }
            Ok((Request::Stop, _)) => {
                let reporter = self.reporter.for_client(None, None);
                let ended = self.commands.entrance.end().map(|()| *self.ended.wait());
                if protocol::answer(
                    client,
                    reporter,
                    ended.map_err(|error| Refusal::of(&error.into())),
                ) {
                    self.claim.withdraw_report();
                }
                return;
            }
            Ok((Request::Pending, _)) => {
                let notes =
                    Vec::from_iter(self.granter.requests.pending().into_iter().map(Note::Pending));
                client.answer(&notes, ExitStatus::default()).ok();
                return;
            }
            Ok((Request::Allow { grant, resolved, save }, _)) => {
                let reporter = self.reporter.for_client(None, None);
                let outcome = self.granter.allow([&grant, &resolved], save, &reporter);
                (reporter, outcome.map(|()| ExitStatus::default()))
            }
            Ok((Request::Decline(grant), _)) => {
                let answer = Err("the user said no; go on without it, and do not ask again".into());
                self.granter.requests.answer(|own| *own == grant, &answer);
                (self.reporter.for_client(None, None), Ok(ExitStatus::default()))
            }
            Err(error) => (self.reporter.for_client(None, None), Err(error)),
        };
        protocol::answer(client, reporter, outcome.map_err(|error| Refusal::of(&error)));
    }
}
