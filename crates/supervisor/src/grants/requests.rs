//! The requests that wait for an answer, and the hosts that were refused.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Grant;
use crate::events::lock;

const MAX_WAITING: usize = 5;
const MAX_ASKED_PER_MINUTE: usize = 10;
const MAX_REFUSED_HOSTS: usize = 20;
const MAX_NOTIFIED_HOSTS_PER_MINUTE: usize = 3;

/// How often one that waits looks whether its command is still there.
const RECHECK: Duration = Duration::from_millis(100);

/// Something for the person to answer.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Pending {
    /// What would be granted.
    pub grant: Grant,
    /// The command's own words.
    pub reason: Option<String>,
    /// Whether the command has asked. Otherwise it has only tried a host, and was refused.
    pub is_asked: bool,
}

pub(crate) struct Requests {
    board: Mutex<Board>,
    changed: Condvar,
    /// To the notifier, which ends on `None`.
    news: mpsc::Sender<Option<Pending>>,
}

#[derive(Default)]
struct Board {
    entries: Vec<Entry>,
    numbered: u64,
    asked: RateLimit,
    notified: RateLimit,
}

struct Entry {
    number: u64,
    pending: Pending,
    answer: Option<Result<(), String>>,
}

/// What has happened in the last minute.
#[derive(Default)]
pub(crate) struct RateLimit(VecDeque<Instant>);

impl RateLimit {
    /// Counts one more, unless that would be more than `most`.
    pub(crate) fn admits(&mut self, most: usize) -> bool {
        self.0.retain(|time| time.elapsed() < Duration::from_secs(60));
        let has_room = self.0.len() < most;
        self.0.extend(has_room.then(Instant::now));
        has_room
    }
}

impl Requests {
    pub(crate) fn new(news: mpsc::Sender<Option<Pending>>) -> Self {
        Self { board: Mutex::default(), changed: Condvar::new(), news }
    }

    /// Waits for the answer while it `is_wanted`. The error is for the command to read.
    pub(crate) fn ask(
        &self,
        pending: Pending,
        on_listed: impl FnOnce(),
        is_wanted: impl Fn() -> bool,
    ) -> Result<(), String> {
        let mut board = lock(&self.board);
        let waiting = board.entries.iter().filter(|own| own.pending.is_asked).count();
        if waiting >= MAX_WAITING || !board.asked.admits(MAX_ASKED_PER_MINUTE) {
            return Err(format!(
                "too many requests: {MAX_WAITING} may wait at once, and {MAX_ASKED_PER_MINUTE} be made in a minute; ask for less"
            ));
        }
        let number = board.add(pending.clone());
        on_listed();
        self.news.send(Some(pending)).ok();
        loop {
            let answer = board
                .entries
                .iter()
                .find(|own| own.number == number)
                .and_then(|own| own.answer.clone());
            if answer.is_some() || !is_wanted() {
                board.entries.retain(|own| own.number != number);
                return answer
                    .unwrap_or(Err("nobody answered in time; tell the user what you need".into()));
            }
            board =
                self.changed.wait_timeout(board, RECHECK).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Lists a host that was refused, unless it has been listed before.
    pub(crate) fn refused(&self, grant: Grant) {
        let mut board = lock(&self.board);
        if board.entries.iter().any(|own| own.pending.grant == grant) {
            return;
        }
        let mut hosts = board.entries.iter().enumerate().filter(|(_, own)| !own.pending.is_asked);
        if let Some((oldest, _)) = hosts.next().filter(|_| hosts.count() + 1 >= MAX_REFUSED_HOSTS) {
            board.entries.remove(oldest);
        }
        let pending = Pending { grant, reason: None, is_asked: false };
        board.add(pending.clone());
        if board.notified.admits(MAX_NOTIFIED_HOSTS_PER_MINUTE) {
            self.news.send(Some(pending)).ok();
        }
    }

    /// Those with no answer, each grant once, and the requests before the hosts.
    pub(crate) fn pending(&self) -> Vec<Pending> {
        let board = lock(&self.board);
        let mut open: Vec<_> = board.entries.iter().filter(|own| own.answer.is_none()).collect();
        open.sort_by_key(|own| !own.pending.is_asked);
        let mut all = Vec::<Pending>::new();
        for Entry { pending, .. } in open {
            if all.iter().all(|own| own.grant != pending.grant) {
                all.push(pending.clone());
            }
        }
        all
    }

    /// Gives `answer` to each that has none, and that it `is_for`.
    pub(crate) fn answer(&self, is_for: impl Fn(&Grant) -> bool, answer: &Result<(), String>) {
        let mut board = lock(&self.board);
        for entry in board
            .entries
            .iter_mut()
            .filter(|own| own.answer.is_none() && is_for(&own.pending.grant))
        {
            entry.answer = Some(answer.clone());
        }
        self.changed.notify_all();
    }

    /// Ends the notifier.
    pub(crate) fn close(&self) {
        self.news.send(None).ok();
    }
}

impl Board {
    fn add(&mut self, pending: Pending) -> u64 {
        self.numbered += 1;
        self.entries.push(Entry { number: self.numbered, pending, answer: None });
        self.numbered
    }
}
