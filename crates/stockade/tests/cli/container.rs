//! `stockade container`, with a stand-in for the engine's client.

use crate::fixture::{CANARY, Rig, case};

/// Takes `VERB [--env NAME | -e NAME]... IMAGE COMMAND...`, and as Docker does, gives the command
/// only the variables that are named and set.
const ENGINE: &str = r#"echo "$@" > /srv/arguments; env -0 > /srv/client; shift
keep=' PATH '
while [ "$1" = --env ] || [ "$1" = -e ]; do keep="$keep$2 "; shift 2; done; shift
for name in $(env | cut -d= -f1); do case $keep in *" $name "*) ;; *) unset "$name";; esac; done
exec "$@""#;

/// Puts `program` on `PATH`, outside the workspace.
pub(crate) fn install(rig: &mut Rig, program: &str, script: &str) {
    rig.program(&format!("/srv/bin/{program}"), script);
    rig.env("PATH", "/srv/bin:/opt/rig/bin:/usr/bin:/bin");
}

pub(crate) fn install_engine(rig: &mut Rig) {
    install(rig, "engine", ENGINE);
}

#[test]
fn the_container_gets_what_is_named_and_no_value_is_in_an_argument() {
    case(|rig| {
        install_engine(rig);
        rig.env("SELECTED_TOKEN", "the-selected-value").env("UNRELATED_TOKEN", CANARY);
        rig.env("APP_MODE", "fast").env("DOCKER_HOST", "unix:///srv/engine.sock");
        rig.sh("engine run -e UNRELATED_TOKEN image env").shows(CANARY);
        for verb in ["run", "create", "exec"] {
            let flags = "--secret SELECTED_TOKEN -e APP_MODE -e CI=1";
            let rest = "-e UNRELATED_TOKEN image env";
            let inside = rig.sh(&format!("stockade container {flags} -- engine {verb} {rest}"));
            inside.shows("SELECTED_TOKEN=the-selected-value").shows("APP_MODE=fast").shows("CI=1");
            inside.lacks(CANARY).lacks("DOCKER_HOST").is_quiet();
            let added = "--env APP_MODE --env CI --env SELECTED_TOKEN";
            assert_eq!(rig.read("/srv/arguments"), format!("{verb} {added} {rest}\n"));
            rig.sh("cat /srv/client").shows("DOCKER_HOST=unix:///srv/engine.sock").lacks(CANARY);
        }
    });
}

#[test]
fn the_client_keeps_content_trust_and_the_agent_of_an_ssh_context() {
    case(|rig| {
        install_engine(rig);
        rig.env("DOCKER_CONTENT_TRUST", "1").env("SSH_AUTH_SOCK", "/srv/agent");
        let run = "stockade container -- engine run image env";
        rig.sh(run).succeeds();
        rig.sh("cat /srv/client").shows("DOCKER_CONTENT_TRUST=1").lacks("SSH_AUTH_SOCK");
        for (variable, file) in [
            ("", "~/.docker/contexts/meta/1a/meta.json"),
            ("DOCKER_CONFIG=", "~/.docker/contexts/meta/1a/meta.json"),
            ("", "~/.config/containers/containers.conf.d/a.conf"),
            ("CONTAINERS_CONF=/srv/a.conf", "/srv/a.conf"),
        ] {
            rig.write(file, "ssh://me@build.test");
            rig.sh(&format!("{variable} {run}")).succeeds().lacks("SSH_AUTH_SOCK");
            rig.sh(&format!("rm {file}; cat /srv/client")).shows("SSH_AUTH_SOCK=/srv/agent");
        }
    });
}

#[test]
fn the_clients_input_and_status_are_its_own() {
    case(|rig| {
        install_engine(rig);
        for flags in ["", "--mask"] {
            let run = format!("stockade container {flags} -- engine run image sh -c");
            rig.sh(&format!("echo input | {run} 'cat; exit 7'")).exits(7).shows("input");
            rig.sh(&format!("exec {run} 'kill $$'")).dies_of(rustix::process::Signal::TERM);
        }
    });
}

#[test]
fn another_verb_is_refused() {
    case(|rig| {
        install_engine(rig);
        for words in ["engine", "engine build .", "engine --debug run image"] {
            rig.sh(&format!("stockade container -- {words}")).exits(125).says(&["create or exec"]);
        }
        assert!(!rig.exists("/srv/arguments"));
    });
}

#[test]
fn the_engine_is_never_taken_from_the_workspace() {
    case(|rig| {
        rig.program("bin/engine", "echo planted");
        for engine in ["engine", "bin/engine"] {
            let path = "PATH=$PWD/bin:bin:$PATH";
            rig.sh(&format!("{path} {engine}")).prints("planted");
            let outcome = rig.sh(&format!("{path} stockade container -- {engine} run image"));
            outcome.fails().says(&["engine"]).lacks("planted");
        }
    });
}
