//! Asks the person a question.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::termios::{QueueSelector, tcflush};

use crate::output;

/// A popup opens while the person types to the agent, and those keys are no answer.
const SETTLE: Duration = Duration::from_millis(300);
const RECHECK: Duration = Duration::from_millis(500);

pub(crate) fn is_at_terminal() -> bool {
    io::stdin().is_terminal()
}

/// The answer in lower case. `None` if there is no more input, or it `is_wanted` no longer.
pub(crate) fn line(question: &str, is_wanted: impl Fn() -> bool) -> Result<Option<String>> {
    let stdin = rustix::stdio::stdin();
    if is_at_terminal() {
        thread::sleep(SETTLE);
        tcflush(stdin, QueueSelector::IFlush)?;
    }
    output::print(output::printable(question))?;
    // Byte by byte, so that the next question finds its own line.
    let (mut line, mut byte) = (Vec::new(), [0]);
    while byte != *b"\n" {
        let has_input =
            poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&RECHECK.try_into()?))? > 0;
        if !has_input && is_wanted() {
            continue;
        }
        if !has_input || rustix::io::read(stdin, &mut byte)? == 0 {
            break;
        }
        line.extend(byte);
    }
    if !is_at_terminal() || byte != *b"\n" {
        output::print("\n")?;
    }
    Ok((!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim().to_lowercase()))
}
