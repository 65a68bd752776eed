//! The part of a plan that init and the command's process need. They are made before the plan is
//! finished, so it reaches them over the channel.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::net::SocketAddrV4;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use plan::internal::path_bytes;
use plan::{Access, Plan, Store, View};
use policy::{Environment, NetMode};
use serde::{Deserialize, Serialize};

/// What init builds.
#[derive(Deserialize, Serialize)]
pub(crate) struct Blueprint<'a> {
    pub(crate) view: Cow<'a, View>,
    /// The private home's path inside.
    #[serde(with = "path_bytes")]
    pub(crate) home: PathBuf,
    pub(crate) store: Store,
    pub(crate) has_name_server: bool,
    /// Whether there is a parent for the command to ask.
    pub(crate) has_inner_socket: bool,
    /// As in the plan.
    pub(crate) waiting: Vec<OsString>,
    /// Where the gateway listens.
    pub(crate) listeners: BTreeSet<SocketAddrV4>,
}

/// What the command's process becomes.
#[derive(Deserialize, Serialize)]
pub(crate) struct Command {
    pub(crate) words: Vec<OsString>,
    /// Each as `NAME=value`. They may be secret.
    pub(crate) variables: Vec<OsString>,
    #[serde(with = "path_bytes")]
    pub(crate) cwd: PathBuf,
    /// The workspace, if the command must be able to write it.
    pub(crate) writable: Option<OsString>,
    /// Whether it starts with the terminal. Only the parent can tell, from its own process group.
    pub(crate) takes_terminal: bool,
}

impl<'a> Blueprint<'a> {
    pub(crate) fn of(plan: &'a Plan) -> Self {
        Self {
            view: Cow::Borrowed(&plan.view),
            home: plan.home.path.clone(),
            store: plan.home.store.clone(),
            has_name_server: plan.net.mode == NetMode::Allow,
            has_inner_socket: plan.has_inner_socket,
            waiting: plan.waiting.iter().map(Into::into).collect(),
            listeners: if plan.net.needs_gateway() {
                plan.net.listeners()
            } else {
                BTreeSet::new()
            },
        }
    }
}

impl Blueprint<'static> {
    /// One that is nothing but `view`.
    pub(crate) fn of_view(view: View) -> Self {
        Self {
            view: Cow::Owned(view),
            home: PathBuf::new(),
            store: Store::Temporary,
            has_name_server: false,
            has_inner_socket: false,
            waiting: Vec::new(),
            listeners: BTreeSet::new(),
        }
    }
}

impl Command {
    pub(crate) fn of(plan: &Plan, environment: &Environment, takes_terminal: bool) -> Self {
        let is_writable = plan.view.covering(&plan.workspace).access == Access::Write;
        Self {
            writable: is_writable.then(|| plan.workspace.clone().into()),
            takes_terminal,
            ..Self::new(plan.command.clone(), environment, plan.cwd.clone())
        }
    }

    pub(crate) fn new(words: Vec<OsString>, environment: &Environment, cwd: PathBuf) -> Self {
        let variables = environment.iter().map(|(name, value)| {
            OsString::from_vec([name.as_encoded_bytes(), value.expose()].join(&b'='))
        });
        Self { words, variables: variables.collect(), cwd, writable: None, takes_terminal: false }
    }
}
