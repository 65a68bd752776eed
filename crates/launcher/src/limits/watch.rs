//! The limits that init holds by watching: time, and memory where no cgroup does. Init does this
//! because it never stops, whereas the parent stops whenever the command does.

use std::time::{Duration, Instant};

use plan::HeldLimits;
use policy::Limit;

use super::{most_tasks, tree};
use crate::signals;

/// The next look is due before the rest of the memory could be filled at this rate.
const BYTES_A_SECOND: f64 = 4e9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Watch {
    deadline: Option<Instant>,
    memory: Option<u64>,
    /// An rlimit holds this one. It is watched only to be reported.
    tasks: Option<u64>,
    next_look: Instant,
    /// Whether the last look found that limit reached.
    was_over: bool,
    was_full: bool,
}

impl Watch {
    pub(crate) fn new(limits: &HeldLimits, helpers: u32) -> Self {
        let (now, is_ours) = (Instant::now(), |limit| !limits.by_cgroup(limit));
        Self {
            deadline: limits.values.timeout.map(|timeout| now + timeout.duration()),
            memory: limits
                .values
                .memory
                .filter(|_| is_ours(Limit::Memory))
                .map(|size| size.bytes()),
            tasks: most_tasks(limits, helpers).filter(|_| is_ours(Limit::Processes)),
            next_look: now + SHORTEST_PAUSE,
            was_over: false,
            was_full: false,
        }
    }

    /// When `check` next has something to do.
    pub(crate) fn due(&self) -> Option<Instant> {
        self.deadline.into_iter().chain(self.memory.or(self.tasks).map(|_| self.next_look)).min()
    }

    /// Kills the largest process if it must, and returns the limits that have just been reached.
    pub(crate) fn check(&mut self) -> Vec<Limit> {
        let now = Instant::now();
        if self.deadline.take_if(|deadline| *deadline <= now).is_some() {
            return vec![Limit::Timeout];
        }
        if self.due().is_none_or(|due| now < due) {
            return Vec::new();
        }
        let (all, mut reached) = (tree::descendants(), Vec::new());
        let tasks = 1 + all.iter().map(|process| process.threads as u64).sum::<u64>();
        let is_full = self.tasks.is_some_and(|most| tasks >= most);
        reached.extend((is_full && !self.was_full).then_some(Limit::Processes));
        self.was_full = is_full;

        let mut pause = LONGEST_PAUSE;
        if let Some(most) = self.memory {
            let mut sizes: Vec<u64> = all.iter().map(tree::Process::memory_at_most).collect();
            if sizes.iter().sum::<u64>() > most {
                sizes = all.iter().map(tree::Process::memory).collect();
            }
            let total: u64 = sizes.iter().sum();
            // Only on a second look: a fork or an exit in the middle of one counts pages twice.
            let largest = sizes.iter().zip(&all).max_by_key(|(size, _)| **size);
            match largest.filter(|_| total > most && self.was_over) {
                Some((_, process)) => {
                    signals::send(process.pid.as_raw_pid(), libc::SIGKILL);
                    reached.push(Limit::Memory);
                    self.was_over = false;
                }
                None => self.was_over = total > most,
            }
            pause = Duration::from_secs_f64(most.saturating_sub(total) as f64 / BYTES_A_SECOND);
        }
        // Looking takes no more than a third of a processor.
        pause = pause.max(2 * now.elapsed()).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.next_look = Instant::now() + pause;
        reached
    }
}
