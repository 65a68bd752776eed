//! Which streams a later command gets for those of its client.

use std::io;
use std::os::fd::OwnedFd;

use plan::Plan;
use rustix::fs::{FileType, Uid, fchown, fstat};
use rustix::{pty, termios};

use super::Inheritance;
use super::outputs::Outputs;
use crate::channel::{Channel, Message};
use crate::descriptors;
use crate::error::{Error, Step};
use crate::supervise::{Filter, TerminalPair};

/// Tells the client that it is accepted, takes its streams, and returns the command's.
pub(super) fn take(
    client: &Channel,
    init: &Channel,
    inheritance: &Inheritance,
    plan: &Plan,
    filter: Option<&dyn Fn() -> Filter>,
) -> Result<(Vec<OwnedFd>, Outputs), Error> {
    let master = inheritance.has_terminal().then(|| init.ask(Message::OpenTerminal)).transpose()?;
    match &master {
        Some(master) => client.send_descriptor(master)?,
        None => client.send(&Message::Go)?,
    }
    let theirs =
        [client.receive_descriptor()?, client.receive_descriptor()?, client.receive_descriptor()?];
    let (mut outputs, mut terminal) = (Outputs::new()?, None);
    if let Some(master) = master {
        terminal =
            Some(pty::ioctl_tiocgptpeer(&master, TerminalPair::FLAGS).step("open a terminal")?);
        outputs.copy(master, client.receive_descriptor()?, filter.map(|new| new()), true)?;
    }

    let (mut ours, mut piped) = (Vec::<OwnedFd>::new(), None);
    let again = |stream: &OwnedFd| stream.try_clone().step("copy a descriptor");
    for (number, stream) in theirs.into_iter().enumerate() {
        descriptors::refuse_folder(&stream, number as i32)?;
        let stat = fstat(&stream).step("examine a descriptor")?;
        let (file, is_terminal) = (Some((stat.st_dev, stat.st_ino)), termios::isatty(&stream));
        // Landlock's rules are fixed by now, so `> /dev/stderr` could not open a file again.
        let is_closed = FileType::from_raw_mode(stat.st_mode).is_file() && plan.layers.landlock > 0;
        ours.push(match &terminal {
            Some(terminal) if inheritance.on_terminal[number] => again(terminal)?,
            _ if number == 0 || filter.is_none() && !is_closed && !is_terminal => stream,
            // One pipe for both keeps their order.
            _ if piped == file => again(&ours[1])?,
            _ => {
                let (from, inner) = io::pipe().step("make a pipe")?;
                let owner = plan.account.switched.then(|| Uid::from_raw(plan.account.uid));
                fchown(&inner, owner, None).step("hand over a stream")?;
                outputs.copy(from.into(), stream, filter.map(|new| new()), is_terminal)?;
                piped = file;
                inner.into()
            }
        });
    }
    Ok((ours, outputs))
}
