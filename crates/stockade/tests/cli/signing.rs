//! git signs whenever its key is in reach, and otherwise still commits.

use crate::fixture::{Rig, case, wait_until};

const COMMIT: &str = "git commit -q --allow-empty -m More && git tag -fm More more >/dev/null";

fn is_signed(rig: &Rig) -> bool {
    rig.sh("git cat-file -p HEAD").stdout().contains("gpgsig")
}

#[test]
fn an_ssh_key_signs_through_the_agent_however_it_is_named() {
    case(|rig| {
        if !rig.has("ssh-agent") {
            return;
        }
        rig.env("SSH_AUTH_SOCK", "/srv/agent");
        let _agent = rig.spawn("exec ssh-agent -Da /srv/agent");
        wait_until("the agent", || rig.exists("/srv/agent"));
        let script = "mkdir ~/keys && ssh-keygen -qt ed25519 -N '' -f ~/keys/k && ssh-add -q ~/keys/k && \
            git config --global gpg.format ssh && git config --global commit.gpgSign true";
        rig.sh(script).succeeds();
        for key in ["~/keys/k.pub", "~/keys/k", "'~/keys/k.pub'", "\"key::$(cat ~/keys/k.pub)\""] {
            rig.sh(&format!("git config --global user.signingKey {key}")).succeeds();
            rig.run("--ssh-agent", COMMIT).succeeds().is_quiet();
            assert!(is_signed(rig), "{key}");
            rig.denies("--ssh-agent", "cat ~/keys/k");
        }
        rig.sh("git config --global user.signingKey ~/keys/k").succeeds();
        rig.run("--read ~/keys", COMMIT).succeeds().is_quiet();
        assert!(is_signed(rig));
        rig.run("", COMMIT).succeeds().says(&["not signed", "--ssh-agent"]);
        assert!(!is_signed(rig));
    });
}

#[test]
fn without_its_key_signing_is_off_wherever_it_was_set_and_that_is_said_once() {
    case(|rig| {
        rig.run("", COMMIT).succeeds().is_quiet();
        rig.as_root(
            "printf '[tag]\\nforceSignAnnotated\\n' > /etc/gitconfig; chmod 644 /etc/gitconfig",
        );
        rig.env("GIT_CONFIG_SYSTEM", "/etc/gitconfig").sh(COMMIT).fails();
        rig.run("", COMMIT).succeeds().says(&["not signed"]);
        for scope in ["--global", "--local"] {
            rig.sh(&format!("git config {scope} commit.gpgSign true")).succeeds();
            rig.run("", COMMIT).succeeds().is_quiet();
        }
        rig.env("SSH_AUTH_SOCK", "/run/agent.sock");
        let _agent = rig.listen("/run/agent.sock");
        rig.run("--ssh-agent", COMMIT).succeeds();
    });
}
