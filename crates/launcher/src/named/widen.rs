//! A late grant, as its three processes see it. The parent has threads by now, so its helper is a new
//! run of stockade. `root/graft.rs` has the mounts.

use std::fs::File;
use std::os::fd::AsFd;
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::sched::{CloneFlags, setns, unshare};
use plan::internal::Addition;
use plan::{Account, Layers, Plan};
use storage::Storage;

use crate::channel::{Channel, Message};
use crate::error::{Error, Step};
use crate::landlock::Rules;
use crate::root::{self, Covers};
use crate::supervise::{Added, Arrivals};
use crate::{descriptors, privileges};

/// The hidden subcommand that calls [`stage`].
pub const STAGE_COMMAND: &str = "stage-late-grant";

/// The parent's side.
pub struct Widener {
    pub(crate) init: Arc<Channel>,
    pub(crate) arrivals: Arrivals,
}

impl Widener {
    /// `plan` is the one that has the grant. After an error, the command has gained nothing.
    pub fn add(&mut self, plan: &Plan, addition: &Addition) -> Result<(), Error> {
        let storage = Storage::prepare_within(plan, &addition.top)?;
        let (ours, helpers) = Channel::pair()?;
        let mut helper = Command::new("/proc/self/exe")
            .arg(STAGE_COMMAND)
            .env_clear()
            .stdin(helpers.0)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .step("start a helper")?;
        let staged = (|| {
            ours.send_descriptor(self.init.ask(Message::OpenNamespace)?)?;
            ours.send_value(&(addition, plan.account, plan.layers))?;
            ours.receive_descriptor()
        })();
        drop(ours);
        helper.wait().ok();

        let (staged, (ours, inits)) = (staged?, Channel::pair()?);
        self.arrivals.expect(Added::new(&addition.view, &addition.top, storage));
        let grafted = (|| {
            self.init.send(&Message::Graft(inits))?;
            ours.send_value(addition)?;
            ours.send_descriptor(staged)?;
            ours.expect_go()
        })();
        grafted.inspect_err(|_| self.arrivals.withdraw())
    }
}

/// The helper's side. Its channel is its standard input.
pub fn stage() -> Result<(), Error> {
    let parent = Channel(rustix::stdio::stdin().try_clone_to_owned().step("hear from the parent")?);
    let build = || {
        descriptors::raise_limit();
        let namespace = parent.receive_descriptor()?;
        let (addition, account, mut layers): (Addition, Account, Layers) =
            parent.receive_value()?;
        setns(namespace.as_fd(), CloneFlags::CLONE_NEWUSER)
            .and_then(|()| unshare(CloneFlags::CLONE_NEWNS))
            .map_err(std::io::Error::from)
            .step("join the sandbox's user namespace")?;
        privileges::switch_account(account)?;
        layers.landlock = 0;
        root::stage(&addition, &mut Rules::new(layers)?)
    };
    parent.send(&build().map_or_else(Message::Failed, Message::Descriptor))
}

/// In init: answers `OpenNamespace`.
pub(crate) fn open_namespace(reply: &Channel) {
    let namespace = File::open("/proc/self/ns/user").step("open the user namespace");
    reply.send(&namespace.map_or_else(Message::Failed, |own| Message::Descriptor(own.into()))).ok();
}

/// In init: answers `Graft`. It fails only if what has been added cannot be guarded.
pub(crate) fn graft(
    parent: &Channel,
    reply: &Channel,
    covers: &mut Covers<'_>,
) -> Result<(), Error> {
    let grafted = reply.receive_value().and_then(|addition: Addition| {
        root::graft(&addition, &reply.receive_descriptor()?).step_at("mount", &addition.top)?;
        Ok(addition)
    });
    match grafted {
        Ok(addition) => {
            // It is guarded for as long as init lives.
            let addition = Box::leak(Box::new(addition));
            covers.watch(&addition.view, &addition.top);
            parent.send(&Message::Grafted)?;
            covers.restore()?;
            reply.send_if_alive(&Message::Go)
        }
        Err(error) => reply.send_if_alive(&Message::Failed(error)),
    }
}
