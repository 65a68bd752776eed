//! Which variables a command under `exec` gets.

use crate::fixture::{CANARY, case};

#[test]
fn exec_takes_only_the_variables_that_it_names() {
    case(|rig| {
        rig.config("[profiles.default]\nenv = { inherit = 'all', set = { MODE = 'set' } }");
        rig.sh(&format!("FIRST=1 GH_TOKEN={CANARY} stockade start --name it -e LEVEL=1"))
            .succeeds();
        let with = |variables: &str, flags: &str| {
            rig.sh(&format!("{variables} stockade exec it {flags} -- env"))
        };
        with("LATER=2 FIRST=2", "").shows("FIRST=1").lacks("LATER").lacks(CANARY);
        with("LATER=2 OTHER=3 MODE=own LEVEL=2", "-e LATER -e MODE -e LEVEL -e NEW=4 -e ABSENT")
            .shows("LATER=2")
            .shows("MODE=own")
            .shows("LEVEL=2")
            .shows("NEW=4")
            .lacks("OTHER")
            .lacks("ABSENT");
        with(&format!("APP_A=1 APP_TOKEN={CANARY}"), "-e 'APP_*'").shows("APP_A=1").lacks(CANARY);
        with("GH_TOKEN=the-clients-own", "--secret GH_TOKEN").shows("GH_TOKEN=the-clients-own");
        // Nothing stays for the next command, and what the starter had is not to be had.
        with("", "").shows("MODE=set").lacks("GH_TOKEN").lacks("NEW");
        with("", "--secret GH_TOKEN").exits(125).says(&["GH_TOKEN", "not set"]).lacks(CANARY);
    });
}

#[test]
fn never_and_locked_hold_for_exec() {
    case(|rig| {
        rig.config("never = ['CONTROL']\n[profiles.shut]\nlocked = true\nsecrets = ['OK_TOKEN']\nenv.unset = ['GONE']");
        rig.sh("stockade start --name open; stockade start --name shut -p shut").succeeds();
        rig.env("CONTROL", CANARY)
            .env("GH_TOKEN", "a-made-up-token")
            .env("OK_TOKEN", "an-allowed-token");
        rig.env("SSH_AUTH_SOCK", "/run/agent.sock");
        let exec = |words: &str| rig.sh(&format!("stockade exec {words} -- env"));
        for flags in ["-e CONTROL", "--secret CONTROL", "-e COPY=x$CONTROL"] {
            exec(&format!("open {flags}")).exits(125).says(&["never"]).lacks(CANARY);
        }
        for flags in ["--secret GH_TOKEN", "-e GH_TOKEN", "-e COPY=$GH_TOKEN", "-e SSH_AUTH_SOCK"] {
            exec(&format!("open {flags}")).succeeds();
            exec(&format!("shut {flags}")).exits(125).says(&["locked"]);
        }
        exec("shut --secret OK_TOKEN -e CI=1 -e GONE=1")
            .shows("OK_TOKEN=an-allowed-token")
            .shows("CI=1")
            .lacks("GONE");
    });
}

#[test]
fn a_secret_of_one_command_does_not_reach_the_events_by_a_request() {
    case(|rig| {
        rig.plant("/srv/token");
        rig.config("secrets.LATE.file = '/srv/token'");
        let sandbox = rig.start("--log ~/log");
        let ask = "stockade ask --timeout 1s --read";
        sandbox.exec("", &format!("{ask} /srv/a --reason for-control"));
        sandbox.exec("--secret LATE", &format!("{ask} /srv/b --reason for-$LATE"));
        sandbox.stop().succeeds();
        rig.sh("cat ~/log").shows("for-control").lacks(CANARY);
    });
}

#[test]
fn a_secret_is_fetched_for_one_command_and_masked_for_the_later_ones() {
    case(|rig| {
        rig.plant("/srv/token");
        rig.config(
            "[secrets]\nSTORED = { command = ['sh', '-c', 'touch /srv/fetched; cat /srv/token'] }",
        );
        let sandbox = rig.start("--mask");
        sandbox.exec("", "echo ${STORED:-absent}").prints("absent");
        assert!(!rig.exists("/srv/fetched"));
        sandbox.exec("--secret STORED", "echo $STORED | tee /tmp/kept").prints("<secret-hidden>");
        sandbox
            .exec("", "cat /tmp/kept; echo ${STORED:-absent}; wc -c </tmp/kept")
            .prints("<secret-hidden>\nabsent\n18");
    });
}

#[test]
fn a_named_secret_is_the_clients_own_and_may_come_by_descriptor() {
    case(|rig| {
        rig.config("secrets.KEY.env = 'RAW'");
        rig.sh(&format!("RAW=the-first-value stockade start --name with --secret KEY; RAW={CANARY} stockade start --name without")).succeeds();
        rig.sh("RAW=the-second-value stockade exec with --secret KEY -- printenv KEY")
            .prints("the-second-value");
        rig.sh("stockade exec with --secret KEY -- printenv KEY").prints("the-first-value");
        rig.sh("stockade exec without --secret KEY -- printenv KEY").exits(125).lacks(CANARY);
        rig.write("/srv/offer", r#"{"APP_MODE": "the-offered-value"}"#);
        let exec = "stockade exec without --secrets-fd 7 7</srv/offer";
        rig.sh(&format!("{exec} --secret APP_MODE -- printenv APP_MODE"))
            .prints("the-offered-value");
        rig.sh(&format!("{exec} -e 'APP_*' -- printenv APP_MODE")).exits(1);
    });
}

#[test]
fn the_sandboxs_own_variables_win_as_under_run() {
    case(|rig| {
        if rig.has_landlock(2) {
            let sandbox = rig.start("--without namespaces");
            let own = sandbox.exec("", "echo $HOME $XDG_RUNTIME_DIR").stdout();
            sandbox.exec("-e HOME -e 'X*'", "echo $HOME $XDG_RUNTIME_DIR").prints(own.trim_end());
        }
    });
}

#[test]
fn a_client_that_passes_its_path_gets_that_one() {
    case(|rig| {
        let sandbox = rig.start("");
        sandbox.exec("", "echo $PATH").shows("/run/stockade/bin:");
        rig.sh(&format!("PATH=$PATH:/own stockade exec {} -e PATH -- printenv PATH", sandbox.name))
            .shows(":/own");
    });
}
