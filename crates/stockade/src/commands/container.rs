//! `stockade container`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};
use clap::Args;
use plan::Outside;
use policy::{Environment, Flags};

use supervisor::{Session, masking, sources};

use crate::output;

const VERBS: &[&str] = &["run", "create", "exec"];

/// What a client needs to find its engine and its own settings.
#[rustfmt::skip]
const ENGINE_VARIABLES: &[&str] = &[
    "HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS",
    "DOCKER_TLS_VERIFY", "DOCKER_API_VERSION", "DOCKER_DEFAULT_PLATFORM",
    "CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINER_SSHKEY", "CONTAINERS_CONF",
    "CONTAINERS_STORAGE_CONF", "CONTAINERS_REGISTRIES_CONF", "REGISTRY_AUTH_FILE",
    "CONTAINERD_ADDRESS", "CONTAINERD_NAMESPACE",
];

#[derive(Args)]
pub(crate) struct Arguments {
    /// The engine, then run, create or exec, then that verb's arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let (engine, verb, rest) = match &arguments.command[..] {
        [engine, verb, rest @ ..] if VERBS.iter().any(|own| verb == own) => (engine, verb, rest),
        _ => bail!(
            "run, create or exec must follow the engine, as in `stockade container -- docker run IMAGE`; set the engine's own options by variables such as DOCKER_HOST"
        ),
    };
    let flags = &arguments.flags;
    if flags.net.is_some()
        || !flags.allow_host.is_empty()
        || !flags.hide.is_empty()
        || !flags.require.is_empty()
    {
        bail!(
            "`container` sets only the environment; in place of --net, --allow-host, --hide and --require, use the engine's own flags"
        );
    }
    let session = Session::new(&arguments.flags, &arguments.command[..1])?;
    let (request, selection) = (session.request(), &session.selection);
    selection.refuse_brokered()?;
    let outside = Outside::new(&request)?;
    let mut client = Command::new(outside.program(engine)?);

    let stored = sources::fetch(&request)?;
    if let Some(index) = selection.position_of_secret(&stored, rest)? {
        bail!(
            "argument {} after `{}` holds a secret's value, which every process could read; pass it with --secret NAME",
            index + 1,
            verb.display()
        );
    }
    let mut own = session.callers(ENGINE_VARIABLES);
    if ["DOCKER_HOST", "CONTAINER_HOST"]
        .into_iter()
        .filter_map(env::var_os)
        .any(|host| host.as_bytes().starts_with(b"ssh:"))
    {
        own.extend(session.callers(&["SSH_AUTH_SOCK"]));
    }
    let is_inherited =
        |name: &OsStr| selection.verdict(name).passed && !selection.chosen().any(|own| own == name);
    own.extend(outside.search_paths()?.into_iter().filter(|(name, _)| is_inherited(name)));
    if let Some(name) = selection.chosen().find(|name| name.as_bytes().starts_with(b"LD_")) {
        bail!(
            "cannot pass {}: it would load code into the client too; give it after `{}` as the engine's own -e NAME=VALUE",
            name.display(),
            verb.display()
        );
    }
    let environment = Environment::new(selection, &stored, &own)?;

    // The client takes each value from its own environment, so none is in an argument.
    let forwarded = selection.chosen().flat_map(|name| [OsStr::new("--env"), name]);
    client.arg0(engine).arg(verb).args(forwarded).args(rest).env_clear();
    client.envs(environment.iter().map(|(name, value)| (name, OsStr::from_bytes(value.expose()))));
    selection.notices().iter().for_each(|line| output::say(line));
    if session.policy.mask {
        launcher::exit_like(launcher::run_filtered(client, &masking::filters(selection, &stored))?)
    }
    Err(client.exec()).with_context(|| format!("cannot run {}", engine.display()))
}
