//! Spreads system calls over a few threads, where there are enough to pay for starting them.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Scope, ScopedJoinHandle};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// A thread takes this many items at a time. For two such batches or fewer, none is started.
const BATCH: usize = 32;

/// More than this many only wait for each other in the kernel.
const MAX_THREADS: u32 = 8;

/// `work` on each item, in the items' order. Every thread has been joined when it returns.
pub(super) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if items.len() <= 2 * BATCH {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_batches = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(batch) = items.chunks(BATCH).nth(index) else { return done };
            done.push((index, batch.iter().map(&work).collect::<Vec<R>>()));
        }
    };
    let processors = sched_getaffinity(None).map_or(1, |set| set.count());
    let mut batches = thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        let start = |_| start_beside(scope, take_batches);
        let helpers: Vec<_> = (1..processors.min(MAX_THREADS)).map_while(start).collect();
        let mut batches = take_batches();
        batches.extend(helpers.into_iter().flat_map(join));
        batches
    });
    batches.sort_unstable_by_key(|(index, _)| *index);
    batches.into_iter().flat_map(|(_, results)| results).collect()
}

/// Starts a thread that at once moves to another processor. The kernel often queues a new one behind
/// its maker, even while another processor is idle.
pub(super) fn start_beside<'scope, R: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> R + Send + 'scope,
) -> Option<ScopedJoinHandle<'scope, R>> {
    let ours = sched_getcpu().min(CpuSet::MAX_CPU - 1);
    let leave = move || {
        let all = sched_getaffinity(None)?;
        let mut others = all;
        others.unset(ours);
        sched_setaffinity(None, &others).and_then(|()| sched_setaffinity(None, &all))
    };
    let helper = thread::Builder::new().spawn_scoped(scope, move || {
        leave().ok();
        work()
    });
    thread::yield_now();
    helper.ok()
}

pub(super) fn join<R>(helper: ScopedJoinHandle<'_, R>) -> R {
    helper.join().unwrap_or_else(|panic| resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_item_is_done_once_and_in_order() {
        for count in [0, 64, 65, 5000] {
            let items: Vec<usize> = (0..count).collect();
            assert_eq!(super::map(&items, |item| *item), items);
        }
    }
}
