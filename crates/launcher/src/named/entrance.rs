//! The parent's way into its running sandbox.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::resource::{Resource, setrlimit};
use plan::Plan;
use policy::Environment;

use super::session::Session;
use super::{Connection, Inheritance, Job, streams, too_late};
use crate::blueprint::Command;
use crate::channel::{self, Channel, Message};
use crate::descriptors;
use crate::error::{Error, Step};
use crate::supervise::{Filter, TerminalPair};

const MAX_INHERITANCE: usize = 1024;

/// A leader answers at once, unless something inside has stopped it.
const LEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// Starts later commands, and ends the sandbox.
pub struct Entrance {
    init: Arc<Channel>,
    spawner: Channel,
    idle_leader: Mutex<Option<Channel>>,
}

/// A command to start.
pub struct Order<'a> {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    /// Its variables.
    pub environment: &'a Environment,
    /// Where it starts.
    pub cwd: PathBuf,
    /// What its stdout and stderr go through.
    pub filter: Option<&'a dyn Fn() -> Filter>,
}

/// In init: answers `OpenTerminal`.
pub(crate) fn open_terminal(reply: &Channel) {
    let master = TerminalPair::open_master().step("open a terminal");
    reply.send(&master.map_or_else(Message::Failed, Message::Descriptor)).ok();
}

impl Entrance {
    pub(crate) fn new(init: Arc<Channel>, spawner: Channel) -> Self {
        descriptors::raise_limit();
        // A core dump would hold secrets. With 1 byte none is written, and none is piped either.
        setrlimit(Resource::RLIMIT_CORE, 1, 1).ok();
        Self { init, spawner, idle_leader: Mutex::default() }
    }

    /// Asks everything in the sandbox to end. What has not after two seconds is killed.
    pub fn end(&self) -> Result<(), Error> {
        self.init.send_if_alive(&Message::End)
    }

    /// Whether a command for `client` can still be started.
    pub fn is_open_to(&self, client: &Connection) -> bool {
        !self.spawner.is_hung_up() && !client.0.is_hung_up()
    }

    /// Starts a command for a client that is in [`Connection::attend`].
    pub fn start<'a>(
        &'a self,
        client: &'a Connection,
        plan: &Plan,
        order: Order<'_>,
    ) -> Result<Job<'a>, Error> {
        let (client, init) = (&*client.0, &*self.init);
        let inheritance: Inheritance = client.receive_value_within(MAX_INHERITANCE)?;
        let (streams, outputs) = streams::take(client, init, &inheritance, plan, order.filter)?;

        let (leader, session) = self.leader()?;
        leader.send_if_alive(&Message::Go)?;
        leader
            .send_value(&(Command::new(order.words, order.environment, order.cwd), inheritance))?;
        streams
            .into_iter()
            .try_for_each(|stream| leader.send_if_alive(&Message::Descriptor(stream)))?;
        let mut ready = None;
        loop {
            match (leader.receive()?, ready) {
                (Some((Message::Ready, Some(pid))), _) => {
                    ready = Some(pid);
                    client.send_if_alive(&Message::Process(pid))?;
                }
                (Some((typed @ Message::Typed(_), _)), _) => client.send_if_alive(&typed)?,
                // Once it was ready it may have run, even if its leader did not live to say so.
                (Some((Message::Started, _)) | None, Some(command)) => {
                    // A leader that waits would use up one of a limited number of processes.
                    let idle_leader =
                        plan.limits.values.processes.is_none().then_some(&self.idle_leader);
                    return Ok(Job {
                        idle_leader,
                        init,
                        client,
                        leader,
                        session,
                        command,
                        outputs,
                        timed_out: false,
                    });
                }
                (None, None) => return Err(too_late()),
                (other, _) => return Err(channel::unexpected(other)),
            }
        }
    }

    /// One that waits for a command, and its session: the last command's if that is still there.
    fn leader(&self) -> Result<(Channel, Session), Error> {
        let greet = |leader: Channel| match leader.receive()?.ok_or_else(too_late)? {
            (Message::Go, Some(pid)) if !leader.is_hung_up() => Ok((leader, Session::led_by(pid))),
            (Message::Go, _) => Err(too_late()),
            other => Err(channel::unexpected(Some(other))),
        };
        let idle = self.idle_leader.lock().ok().and_then(|mut idle| idle.take());
        if let Some(Ok(waiting)) = idle.map(greet) {
            return Ok(waiting);
        }
        let (leader, leaders_end) = Channel::pair()?;
        leader.set_timeout(LEADER_TIMEOUT)?;
        self.spawner.send_if_alive(&Message::Descriptor(leaders_end.0))?;
        greet(leader)
    }
}
