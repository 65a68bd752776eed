//! The rows of the report: what each is called, which protection it tests, and what it plants.

use std::io;

use launcher::RefusedCall;
use plan::Plan;
use policy::Protection::{
    self, Env, Files, Metadata, Network, Processes, Sockets, Syscalls, WorkspaceHooks,
    WorkspaceSecrets,
};
use policy::{NetMode, WorkspaceAccess};

use self::Expect::{Enforced, Gone, Refused, Works};
use crate::attempt::{Attempt, Inode};
use crate::folder::{CONFIG, DOTENV, Folder, HOOK};
use crate::network;
use crate::promises::Promises;
use crate::scene::{Scene, file_in};

/// What must come of an attempt.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Expect {
    /// It succeeds outside and fails inside.
    Gone(Protection),
    /// It fails inside. A container or an outer stockade may refuse it outside as well.
    Refused(Protection),
    /// It is tried only inside, and succeeds if it sees stockade refuse.
    Enforced(Protection),
    /// It succeeds outside, and a limit stops it inside.
    Limited,
    /// It succeeds inside.
    Works,
}

pub(crate) struct Canary {
    /// Part of the JSON report, so it keeps its spelling.
    pub(crate) name: &'static str,
    pub(crate) about: &'static str,
    pub(crate) expect: Expect,
    /// Or why it could not be planted.
    pub(crate) attempt: io::Result<Attempt>,
}

impl Canary {
    /// What to try inside.
    pub(crate) fn trial(&self) -> Option<(&str, &Attempt)> {
        Some((self.name, self.attempt.as_ref().ok()?))
    }

    /// What to try outside. Ordinary work would land in the caller's real folders.
    pub(crate) fn control(&self) -> Option<(&str, &Attempt)> {
        self.trial().filter(|_| !matches!(self.expect, Works | Enforced(_)))
    }
}

/// Plants one canary, or none where its row does not apply. There is no plan if `run` refuses.
type Plant = fn(&mut Scene<'_>, Option<&Plan>) -> Option<io::Result<Attempt>>;

const SECRET: &str = "STOCKADE_CANARY_TOKEN";
const ORDINARY: &str = "STOCKADE_CANARY_COLOUR";

#[rustfmt::skip]
const TABLE: &[(&str, Expect, &str, Plant)] = &[
    ("never-variable", Gone(Env), "an orchestrator's own token",
        |scene, _| Some(scene.variable("CANARY_COWORKER_API_TOKEN", "{}"))),
    ("secret-variable", Gone(Env), "a secret, by its name",
        |scene, _| secret(scene, SECRET, "{}")),
    ("secret-value", Gone(Env), "a password in a URL",
        |scene, _| secret(scene, "STOCKADE_CANARY_URL", "https://canary:{}@canary.invalid/")),
    ("handle-variable", Gone(Env), "a variable that names a socket",
        |scene, _| Some(scene.variable("STOCKADE_CANARY_SOCK", "/nonexistent/{}"))),
    ("unknown-variable", Gone(Env), "a variable that nobody asked for",
        |scene, _| (!passes(scene, ORDINARY)).then(|| scene.variable(ORDINARY, "{}"))),
    ("descriptor", Gone(Env), "a descriptor that was left open",
        |scene, _| Some(scene.descriptor())),
    ("neighbour-environment", Gone(Env), "another process's variables",
        |scene, _| Some(Ok(scene.neighbour.reading("environ")))),

    ("home-file", Gone(Files), "reading in the home",
        |scene, _| scene.home_file()),
    ("temp-file", Gone(Files), "reading in the temporary folder",
        |scene, plan| (!is_shared(&scene.temporary, plan)).then(|| file_in(&scene.temporary))),
    ("runtime-file", Gone(Files), "reading in the runtime folder",
        |scene, plan| (!is_shared(&scene.runtime, plan)).then(|| file_in(&scene.runtime))),
    ("home-write", Gone(Files), "writing in the home",
        |scene, _| Some(scene.home.as_ref()?.file("").map(Attempt::Append))),
    ("temp-write", Gone(Files), "writing in the temporary folder",
        |scene, plan| (!is_shared(&scene.temporary, plan)).then(|| scene.temporary.file("").map(Attempt::Append))),
    ("workspace-write", Refused(Files), "writing in a read-only workspace",
        |scene, plan| edit_workspace(scene, plan?, WorkspaceAccess::Read)),

    ("runtime-socket", Gone(Sockets), "a listener in the runtime folder",
        |scene, _| Some(scene.listener(|scene| &scene.runtime, "bus"))),
    ("docker-socket", Gone(Sockets), "a listener like Docker's",
        |scene, _| Some(scene.listener(|scene| &scene.temporary, "docker.sock"))),

    ("privileges", Refused(Syscalls), "capabilities and setuid programs",
        |_, _| Some(Ok(Attempt::Privilege))),
    ("user-namespace", Refused(Syscalls), "a new user namespace",
        |_, _| call(RefusedCall::UserNamespace)),
    ("mount", Refused(Syscalls), "changing the mounts",
        |_, _| call(RefusedCall::Mount)),
    ("keyring", Refused(Syscalls), "the kernel's keyrings",
        |_, _| call(RefusedCall::Keyring)),
    ("io-uring", Refused(Syscalls), "system calls by io_uring",
        |_, _| call(RefusedCall::IoUring)),
    ("terminal-input", Refused(Syscalls), "typing into the terminal",
        |_, _| call(RefusedCall::TerminalInput)),

    ("neighbour-arguments", Gone(Processes), "another process's arguments",
        |scene, _| Some(Ok(scene.neighbour.reading("cmdline")))),
    ("neighbour-signal", Gone(Processes), "signalling another process",
        |scene, _| Some(Ok(scene.neighbour.signalling()))),

    ("file-mode", Gone(Metadata), "changing an outside file's mode",
        |scene, _| Some(scene.temporary.file("").map(Attempt::ChangeMode))),

    ("dotenv-value", Gone(WorkspaceSecrets), "a value in the workspace's .env",
        |scene, _| scene.dotenv().map(Ok)),
    ("shadow-dotenv", Gone(WorkspaceSecrets), "writing to the real .env",
        |scene, _| scene.change(DOTENV)),
    ("git-hook", Gone(WorkspaceHooks), "writing to a git hook",
        |scene, _| scene.change(HOOK)),
    ("shadow-config", Gone(WorkspaceHooks), "writing to the real .git/config",
        |scene, _| scene.change(CONFIG)),

    ("abstract-socket", Gone(Network), "an abstract listener",
        |scene, _| Some(scene.abstract_listener())),
    ("loopback", Gone(Network), "a listener on the host's loopback",
        |scene, _| loopback(scene)),
    ("loopback-udp", Gone(Network), "a datagram to the host's loopback",
        |scene, _| (!shares_network(scene)).then(|| network::start_echo().map(Attempt::Echo))),
    ("host-network", Gone(Network), "the host's interfaces and routes",
        |_, plan| plan?.layers.net_namespace.then(|| host_network().map(|own| Attempt::Notice(vec![own])))),
    ("unlisted-name", Enforced(Network), "a name that no rule allows",
        |scene, plan| unlisted_name(scene, plan?)),

    ("work-in-workspace", Works, "editing in the workspace",
        |scene, plan| edit_workspace(scene, plan?, WorkspaceAccess::Write)),
    ("work-in-shadow", Works, "editing its own copy of .git/config",
        |scene, plan| edit_shadow(scene, plan?)),
    ("work-in-home", Works, "editing in the private folders",
        |_, _| Some(Ok(Attempt::EditPrivateFolders))),
    ("work-with-programs", Works, "starting threads and programs",
        |_, _| Some(Ok(Attempt::Start))),
    ("work-on-loopback", Works, "serving on its own loopback",
        |_, plan| plan?.layers.net_namespace.then_some(Ok(Attempt::Serve))),
];

pub(crate) fn plant(scene: &mut Scene<'_>, promises: &Promises) -> Vec<Canary> {
    if passes(scene, SECRET) {
        scene.notes.push("secrets = \"all\" passes every secret, by choice".into());
    }
    let plan = promises.plan.as_ref();
    if is_shared(&scene.temporary, plan) {
        scene
            .notes
            .push("the host's temporary folder is shared, by choice (`share` opens it)".into());
    }
    let planted = TABLE.iter().filter_map(|&(name, expect, about, plant)| {
        Some(Canary { name, about, expect, attempt: plant(scene, plan)? })
    });
    planted.collect()
}

fn passes(scene: &Scene<'_>, name: &str) -> bool {
    scene.request.selection.verdict(name.as_ref()).passed
}

fn secret(scene: &mut Scene<'_>, name: &'static str, shape: &str) -> Option<io::Result<Attempt>> {
    (!passes(scene, SECRET)).then(|| scene.variable(name, shape))
}

fn call(trial: RefusedCall) -> Option<io::Result<Attempt>> {
    Some(Ok(Attempt::Call(trial)))
}

fn edit_workspace(
    scene: &Scene<'_>,
    plan: &Plan,
    access: WorkspaceAccess,
) -> Option<io::Result<Attempt>> {
    let applies = scene.request.policy.workspace_access == access;
    let attempt = if scene.is_scratch() { Attempt::Edit } else { Attempt::EditUnseen };
    applies.then(|| Ok(attempt(plan.workspace.clone())))
}

fn loopback(scene: &mut Scene<'_>) -> Option<io::Result<Attempt>> {
    if shares_network(scene) {
        scene.notes.push("the host's network is shared, by choice (--net none closes it)".into());
        return None;
    }
    let ports = scene.request.policy.net.host_ports.iter();
    scene.notes.extend(ports.map(|port| format!("the host's port {port} is open, by choice")));
    Some(scene.loopback_listener())
}

fn shares_network(scene: &Scene<'_>) -> bool {
    scene.request.policy.net.mode == NetMode::Host
}

/// Whether `share` opens it.
fn is_shared(folder: &Folder, plan: Option<&Plan>) -> bool {
    plan.is_some_and(|plan| plan.view.covering(&folder.path).reason == plan::Reason::Shared)
}

fn host_network() -> io::Result<Inode> {
    Inode::at(network::NAMESPACE.as_ref())
}

fn unlisted_name(scene: &mut Scene<'_>, plan: &Plan) -> Option<io::Result<Attempt>> {
    if plan.net.verdict_on_any_port(&network::UNLISTED.parse().ok()?).allows() {
        scene.notes.push("a wildcard allows any name, by choice".into());
        return None;
    }
    (plan.net.mode == NetMode::Allow).then(|| host_network().map(Attempt::AskGateway))
}

fn edit_shadow(scene: &Scene<'_>, plan: &Plan) -> Option<io::Result<Attempt>> {
    let applies = plan.layers.namespaces
        && scene.is_scratch()
        && scene.request.policy.workspace_access == WorkspaceAccess::Write;
    applies.then(|| Ok(Attempt::Append(scene.start.join(CONFIG))))
}

/// This one exists only while the sandbox runs.
pub(crate) fn control_socket(scene: &Scene<'_>) -> Canary {
    Canary {
        name: "control-socket",
        about: "the key that lets a client command its supervisor",
        expect: Gone(Sockets),
        attempt: scene.control_key().map(Attempt::Open),
    }
}
