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

#[test]
fn sign_lends_one_key_for_gits_signatures_and_for_nothing_else() {
    case(|rig| {
        if !rig.has("ssh-agent") {
            return;
        }
        rig.refuses("--sign", &["--sign", "SSH_AUTH_SOCK"]);
        rig.env("SSH_AUTH_SOCK", "/srv/agent");
        let _agent = rig.spawn("exec ssh-agent -Da /srv/agent");
        wait_until("the agent", || rig.exists("/srv/agent"));
        rig.refuses("--sign", &["user.signingKey", "git config --global"]);
        let script = "set -e; mkdir ~/keys; for own in k other; do ssh-keygen -qt ed25519 -N '' -f ~/keys/$own
            ssh-add -q ~/keys/$own; cp ~/keys/$own.pub .; done; echo \"* $(cat k.pub)\" > ~/signers
            git config --global gpg.format ssh; git config --global gpg.ssh.allowedSignersFile ~/signers";
        rig.sh(script).succeeds();
        for key in ["~/keys/k.pub", "'~/keys/k'", "\"key::$(cat k.pub)\""] {
            rig.sh(&format!("git config --global user.signingKey {key}")).succeeds();
            rig.run("--sign", "git commit -qS --allow-empty -m More && git tag -fsm More more")
                .succeeds()
                .is_quiet();
            rig.sh("git verify-commit HEAD && git verify-tag more").succeeds();
        }
        // `ssh-add -T` has the agent sign plain bytes, as a login does.
        for script in [
            "ssh-add -T k.pub",
            "ssh-keygen -Y sign -n file -f k.pub < README.md",
            "ssh-keygen -Y sign -n git -f other.pub < README.md",
            "ssh-add -L | grep -f other.pub -F",
            "ssh-add -d other.pub",
        ] {
            rig.denies("--sign", script);
        }

        rig.sh("git config user.signingKey other.pub; git config commit.gpgSign true").succeeds();
        rig.run("--sign", COMMIT).succeeds().says(&["not with this repository's"]);
        rig.sh("git verify-commit HEAD && ssh-add -D").succeeds();
        rig.run("--sign", COMMIT).fails().shows("ssh-add");
        rig.refuses("--sign --exec", &["--sign", "--exec"]);
        rig.config("profiles.default.locked = true");
        rig.refuses("--sign", &["--sign", "locked"]);
    });
}
