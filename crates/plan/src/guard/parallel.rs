//! Spreads system calls over a few threads, where there are enough to pay for starting them.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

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
    let processors = rustix::thread::sched_getaffinity(None).map_or(1, |set| set.count());
    let mut batches = thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        let start = |_| thread::Builder::new().spawn_scoped(scope, take_batches).ok();
        let helpers: Vec<_> = (1..processors.min(MAX_THREADS)).map_while(start).collect();
        let mut batches = take_batches();
        for helper in helpers {
            batches.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        batches
    });
    batches.sort_unstable_by_key(|(index, _)| *index);
    batches.into_iter().flat_map(|(_, results)| results).collect()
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
