//! Answers the command: one thread that accepts, and one for each question.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Component, Path};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use policy::HostRule;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvFlags, Shutdown, recv, shutdown};
use serde_json::{Value, json};

use super::browser::Browser;
use super::protocol::{MAX_QUESTION, MAX_WAIT, NetworkRules, PathVerdict, Question};
use super::{clipboard, signer};
use crate::events::{Event, Reporter};
use crate::grants::{Grant, Granter, Pending, with_advice};
use crate::keys;
use crate::resolved_path::verdict;

const MAX_CLIENTS: usize = 16;
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_REASON: usize = 300;
const LONGEST_PATH: usize = 512;

pub(crate) struct InnerServer<'a> {
    pub(crate) listener: UnixListener,
    granter: &'a Granter<'a>,
    reporter: &'a Reporter,
    browser: Browser,
    clients: AtomicUsize,
    is_closed: AtomicBool,
}

impl<'a> InnerServer<'a> {
    pub(crate) fn new(
        listener: UnixListener,
        granter: &'a Granter<'a>,
        reporter: &'a Reporter,
    ) -> Self {
        Self {
            listener,
            granter,
            reporter,
            browser: Browser::default(),
            clients: 0.into(),
            is_closed: false.into(),
        }
    }

    /// Returns after `close`.
    pub(crate) fn serve<'s>(&'s self, scope: &'s Scope<'s, '_>) {
        while !self.is_closed.load(Ordering::Relaxed) {
            let has_room = self.clients.load(Ordering::Relaxed) < MAX_CLIENTS;
            let Some(Ok((client, _))) = has_room.then(|| self.listener.accept()) else {
                thread::sleep(Duration::from_millis(5));
                continue;
            };
            self.clients.fetch_add(1, Ordering::Relaxed);
            let leave = || _ = self.clients.fetch_sub(1, Ordering::Relaxed);
            let attend = move || {
                self.attend(client);
                leave();
            };
            if thread::Builder::new().spawn_scoped(scope, attend).is_err() {
                leave();
            }
        }
    }

    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        shutdown(&self.listener, Shutdown::Both).ok();
    }

    fn attend(&self, mut client: UnixStream) {
        client
            .set_read_timeout(Some(CLIENT_TIMEOUT))
            .and(client.set_write_timeout(Some(CLIENT_TIMEOUT)))
            .ok();
        // A message for an ssh agent starts with its length, and so with a NUL, which no JSON does.
        let mut first = [b'{'];
        if let Some(signer) = &self.granter.launch.plan.signer
            && recv(&client, &mut first, RecvFlags::PEEK).is_ok_and(|_| first == [0])
        {
            let problem = "your ssh agent did not sign for --sign; add the key of `user.signingKey` to it with ssh-add";
            signer::serve(signer, &client, || self.reporter.notice(problem)).ok();
            return;
        }
        let mut bytes = Vec::new();
        let answer =
            read_question(&client).and_then(|question| self.answer(question, &client, &mut bytes));
        let line = json!(answer.map_err(|error| format!("{error:#}")));
        client.write_all(&[format!("{line}\n").into(), bytes].concat()).ok();
    }

    fn answer(
        &self,
        question: Question,
        client: &UnixStream,
        bytes: &mut Vec<u8>,
    ) -> Result<Value> {
        let (granter, request) = (self.granter, &self.granter.launch.request);
        let can_ask = |grant| granter.check(&grant).is_ok();
        Ok(match question {
            Question::Path(path) => {
                let view = &granter.paths().running.view;
                let ((word, rule), grant) =
                    (verdict(view, path.as_ref()), view.covering(path.as_ref()));
                let (reason, decided_at) = (grant.reason, grant.path.clone().into());
                json!(PathVerdict {
                    word: word.into(),
                    rule,
                    reason,
                    decided_at,
                    can_ask: can_ask(Grant::Read(path))
                })
            }
            Question::Network => {
                let (rules, can_ask) = (granter.network.rules(), can_ask(Grant::Read("/".into())));
                let [allow, deny] = [&rules.allow, &rules.deny]
                    .map(|own| own.iter().map(ToString::to_string).collect());
                json!(NetworkRules {
                    mode: rules.mode,
                    allow,
                    deny,
                    host_ports: Vec::from_iter(rules.host_ports),
                    can_ask
                })
            }
            Question::Request(text) => {
                let action = text.parse().map_err(anyhow::Error::msg)?;
                json!(keys::verdict(request.selection, &action))
            }
            Question::Ask { grant, reason, timeout } => {
                json!(self.ask(grant, reason, timeout, client)?)
            }
            Question::Open(url) => json!(self.browser.open(granter, &url, self.reporter)?),
            Question::ImageTypes => json!(clipboard::types(request)?),
            Question::Image(kind) => json!(*bytes = clipboard::image(request, &kind)?),
        })
    }

    fn ask(
        &self,
        grant: Grant,
        reason: Option<String>,
        timeout: Duration,
        client: &UnixStream,
    ) -> Result<()> {
        let grant = checked(grant)?;
        let reason = reason.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
        let length = reason.as_ref().map_or(0, |text| text.chars().count());
        ensure!(
            length <= LONGEST_REASON,
            "the reason is over {LONGEST_REASON} characters; shorten it"
        );
        let said = format!("{} {}", grant.value(), reason.as_deref().unwrap_or_default());
        ensure!(
            !self.granter.launch.holds_secret(&said),
            "the request holds a secret's value; take that out"
        );
        if self.granter.has(&grant) {
            return Ok(());
        }
        self.granter.check(&grant).map_err(|error| with_advice(error, &grant))?;

        let event =
            Event::Asked { flag: grant.flag(), value: grant.value(), reason: reason.clone() };
        let deadline = Instant::now() + timeout.min(MAX_WAIT);
        let has_left = || {
            poll(&mut [PollFd::new(client, PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1)
        };
        let is_wanted =
            || Instant::now() < deadline && !has_left() && !self.is_closed.load(Ordering::Relaxed);
        let pending = Pending { grant, reason, is_asked: true };
        self.granter
            .requests
            .ask(pending, || self.reporter.emit(&event), is_wanted)
            .map_err(anyhow::Error::msg)
    }
}

fn read_question(client: &UnixStream) -> Result<Question> {
    let mut line = Vec::new();
    BufReader::new(client.take(MAX_QUESTION)).read_until(b'\n', &mut line)?;
    serde_json::from_slice(&line)
        .ok()
        .context("the request is too long, or is not this release's; shorten it")
}

/// The person must read in a request exactly what it would grant.
fn checked(grant: Grant) -> Result<Grant> {
    let is_plain = |path: &Path| {
        let text = path.to_str().filter(|text| text.len() <= LONGEST_PATH && !text.contains("  "));
        // Control characters, and those that turn or hide text, are the ones that get escaped.
        let is_visible = |text: &str| {
            text.split(['\'', '"', '\\']).all(|part| part.escape_debug().eq(part.chars()))
        };
        path.is_absolute()
            && path.components().all(|part| part != Component::ParentDir)
            && text.is_some_and(is_visible)
    };
    let problem = format!(
        "the path must be plain text of at most {LONGEST_PATH} bytes, with no `..`, doubled space or invisible character; ask for a folder above it"
    );
    ensure!(grant.path().is_none_or(|(path, _)| is_plain(path)), problem);
    let tidy = |path: std::ffi::OsString| {
        Path::new(&path).components().collect::<std::path::PathBuf>().into()
    };
    Ok(match grant {
        Grant::Host(rule) => {
            Grant::Host(rule.parse::<HostRule>().map_err(anyhow::Error::msg)?.to_string())
        }
        Grant::Read(path) => Grant::Read(tidy(path)),
        Grant::Write(path) => Grant::Write(tidy(path)),
        port => port,
    })
}
