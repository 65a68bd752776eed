//! `stockade container`.

use std::ffi::{OsStr, OsString};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use clap::Args;
use launcher::Usage;
use plan::Outside;
use policy::{Environment, Flags, Protection};
use supervisor::events::{Event, Reporter, Started};
use supervisor::{Kind, Session, masking, sources};

const VERBS: &[&str] = &["run", "create", "exec"];

/// What a client needs to find its engine and its own settings.
#[rustfmt::skip]
const ENGINE_VARIABLES: &[&str] = &[
    "HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS",
    "DOCKER_TLS_VERIFY", "DOCKER_API_VERSION", "DOCKER_DEFAULT_PLATFORM",
    "DOCKER_CONTENT_TRUST", "DOCKER_CONTENT_TRUST_SERVER",
    "CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINER_SSHKEY", "CONTAINERS_CONF",
    "CONTAINERS_STORAGE_CONF", "CONTAINERS_REGISTRIES_CONF", "REGISTRY_AUTH_FILE",
    "CONTAINERD_ADDRESS", "CONTAINERD_NAMESPACE",
];

#[derive(Args)]
pub(crate) struct Arguments {
    /// Write events to this descriptor, as JSON lines
    #[arg(long, value_name = "N")]
    status_fd: Option<RawFd>,
    /// The engine, then run, create or exec, then that verb's arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn run(arguments: &Arguments, reporter: &mut Reporter) -> Result<()> {
    reporter.take_status_fd(arguments.status_fd)?;
    let (engine, verb, rest) = match &arguments.command[..] {
        [engine, verb, rest @ ..] if VERBS.iter().any(|own| verb == own) => (engine, verb, rest),
        _ => bail!(Kind::Usage.because("run, create or exec must follow the engine, as in `stockade container -- docker run IMAGE`; set the engine's own options by variables such as DOCKER_HOST")),
    };
    let flags = &arguments.flags;
    if flags.net.is_some()
        || !flags.allow_host.is_empty()
        || !flags.hide.is_empty()
        || !flags.require.is_empty()
    {
        bail!(Kind::Usage.because("`container` sets only the environment; in place of --net, --allow-host, --hide and --require, use the engine's own flags"));
    }
    let session = Session::new(&arguments.flags, &arguments.command[..1])?;
    let (request, selection) = (session.request(), &session.selection);
    if let Some((limit, _)) = session.policy.limits.in_words().next() {
        bail!(Kind::Limit.because(format!(
            "cannot hold --{limit}: `container` sets only the environment; use the engine's own flags, and a profile without limits"
        )));
    }
    selection.refuse_brokered()?;
    let outside = Outside::new(&request)?;
    let mut client = Command::new(outside.program(engine)?);

    let stored = sources::fetch(&session)?;
    if let Some(index) = selection.position_of_secret(&stored, rest)? {
        bail!(Kind::Variable.because(format!(
            "argument {} after `{}` holds a secret's value, which every process could read; pass it with --secret NAME",
            index + 1,
            verb.display()
)));
    }
    let mut own = session.callers(ENGINE_VARIABLES);
    if may_use_ssh() {
        own.extend(session.callers(&["SSH_AUTH_SOCK"]));
    }
    let is_inherited =
        |name: &OsStr| selection.verdict(name).passed && !selection.chosen().any(|own| own == name);
    own.extend(outside.search_paths()?.into_iter().filter(|(name, _)| is_inherited(name)));
    if let Some(name) = selection.chosen().find(|name| name.as_bytes().starts_with(b"LD_")) {
        bail!(Kind::Variable.because(format!(
            "cannot pass {}: it would load code into the client too; give it after `{}` as the engine's own -e NAME=VALUE",
            name.display(),
            verb.display()
)));
    }
    let environment = Environment::new(selection, &stored, &own)?;

    // The client takes each value from its own environment, so none is in an argument.
    let forwarded = selection.chosen().flat_map(|name| [OsStr::new("--env"), name]);
    client.arg0(engine).arg(verb).args(forwarded).args(rest).env_clear();
    client.envs(environment.iter().map(|(name, value)| (name, OsStr::from_bytes(value.expose()))));
    let notices = selection.notices();
    notices.iter().for_each(|line| reporter.say(line));
    if !session.policy.mask && !reporter.has_listeners() {
        return Err(client.exec()).with_context(|| format!("cannot run {}", engine.display()));
    }

    let filters = session.policy.mask.then(|| masking::filters(selection, &stored));
    let began = Instant::now();
    let status = launcher::run_client(client, filters.as_ref().map(|own| own as _), |pid| {
        let mut started = Started::new(pid, &session.policy, selection, &environment);
        started.program = Some(engine.display().to_string());
        started.missing.extend(Protection::all().iter().filter(|own| **own != Protection::Env));
        reporter.emit(&Event::Started(started));
        notices.into_iter().for_each(|message| reporter.emit(&Event::Notice { message }));
    })?;
    reporter.emit(&Event::exited(status, began.elapsed(), Usage::of_children()));
    reporter.finish();
    launcher::exit_like(status)
}

/// Whether a variable, one of Docker's contexts or one of Podman's connections has an `ssh:` address.
fn may_use_ssh() -> bool {
    let named = |variable: &str| env::var_os(variable).filter(|own| !own.is_empty());
    let folder = |variable: &str, usual: &str| {
        named(variable).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)))
    };
    let entries = |folder: PathBuf| {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|own| own.path())
    };
    let docker = folder("DOCKER_CONFIG", ".docker").into_iter();
    let contexts =
        docker.flat_map(|own| entries(own.join("contexts/meta"))).map(|own| own.join("meta.json"));
    let podman = folder("XDG_CONFIG_HOME", ".config").into_iter().chain(["/etc".into()]);
    let connections = podman.map(|own| own.join("containers")).flat_map(|own| {
        let files = ["podman-connections.json", "containers.conf"].map(|name| own.join(name));
        entries(own.join("containers.conf.d")).chain(files)
    });
    let files = contexts.chain(connections).chain(named("CONTAINERS_CONF").map(Into::into));
    let variables = ["DOCKER_HOST", "CONTAINER_HOST"].into_iter().flat_map(env::var);
    variables.chain(files.flat_map(fs::read_to_string)).any(|text| text.contains("ssh://"))
}
