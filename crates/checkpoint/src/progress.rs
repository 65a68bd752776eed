//! A progress bar on stderr, if that is a terminal and the work turns out to be long.

use std::sync::Once;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const LONG: Duration = Duration::from_millis(500);

pub(crate) struct Progress {
    bar: ProgressBar,
    /// When it appears, unless it never does.
    due: Option<Instant>,
    shown: Once,
}

impl Progress {
    /// Counts files, of which any number may come.
    pub(crate) fn of_files(work: &'static str, is_quiet: bool) -> Self {
        Self::new(work, "stockade: {msg} {spinner} {human_pos} files", 0, is_quiet)
    }

    pub(crate) fn of_bytes(work: &'static str, total: u64, is_quiet: bool) -> Self {
        Self::new(work, "stockade: {msg} {wide_bar} {bytes} of {total_bytes}", total, is_quiet)
    }

    fn new(work: &'static str, template: &str, total: u64, is_quiet: bool) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates are constants");
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        let due = (!is_quiet).then(|| Instant::now() + LONG);
        Self { bar: bar.with_style(style).with_message(work), due, shown: Once::new() }
    }

    pub(crate) fn add(&self, amount: u64) {
        if self.due.is_some_and(|due| Instant::now() > due) {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
        }
        self.bar.inc(amount);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
