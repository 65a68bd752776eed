//! Secrets that the caller offers for one launch, and flags over a profile's `env.set`.

use crate::fixture::{CANARY, case};

const OFFER: &str = "--secrets-fd 7 7</srv/offer";

#[test]
fn secrets_come_by_descriptor_as_if_they_were_exported() {
    case(|rig| {
        rig.env("GH_TOKEN", "the-exported-value");
        rig.write(
            "/srv/offer",
            format!(
                "\u{feff}{{\r\n\"GH_TOKEN\": \"the-offered-value\", \"COLOUR\": \"{CANARY}\"}}\r\n"
            ),
        );
        rig.run(&format!("{OFFER} --secret GH_TOKEN"), "test ! -e /dev/fd/7 && echo $GH_TOKEN")
            .prints("the-offered-value");
        // Whatever its name, it is a secret.
        rig.run(&format!("{OFFER} --inherit all"), "env").lacks(CANARY).lacks("GH_TOKEN");
        rig.run(&format!("{OFFER} -e COLOUR --mask"), "echo $COLOUR").prints("<secret-hidden>");
        rig.sh(&format!("stockade why {OFFER} COLOUR")).shows("--secret COLOUR (then: passed)");
        rig.config("secrets.RENAMED.env = 'COLOUR'");
        rig.start(&format!("{OFFER} --secret RENAMED")).exec("", "echo $RENAMED").prints(CANARY);
        rig.config("never = ['COLOUR']");
        rig.refuses(&format!("{OFFER} --secret COLOUR"), &["never"]);
    });
}

#[test]
fn a_bad_offer_is_refused_without_being_quoted() {
    case(|rig| {
        let large = format!(r#"{{"A": "{}"}}"#, "x".repeat(5 << 20));
        for text in [
            "",
            CANARY,
            &format!("\"{CANARY}\""),
            &format!(r#"{{"A": ["{CANARY}"]}}"#),
            &format!(r#"{{"A={CANARY}": ""}}"#),
            "{} {}",
            &large,
        ] {
            rig.write("/srv/offer", text);
            rig.refuses(OFFER, &["--secrets-fd 7"]);
        }
        for flags in ["--secrets-fd 7", "--secrets-fd 0", "--secrets-fd 7 7>/dev/null"] {
            rig.refuses(flags, &["--secrets-fd", "above 2"]);
        }
    });
}

#[test]
fn offered_selects_what_the_caller_has_and_runs_no_other_source() {
    case(|rig| {
        rig.env("GH_TOKEN", "the-exported-value")
            .env("COWORKER_API_TOKEN", CANARY)
            .env("BOTH", "the-callers-value");
        rig.write("/srv/offer", r#"{"COLOUR": "the-offered-value"}"#);
        rig.config(
            "secrets.STORED.command = ['sh', '-c', 'touch /srv/fetched; echo the-stored-value']
            secrets.BOTH.command = ['echo', 'the-stored-value']
            profiles.default = { secrets = 'offered', locked = true }
            profiles.all.secrets = 'all'",
        );
        let show = "echo $GH_TOKEN $COLOUR $BOTH ${STORED:-none} ${COWORKER_API_TOKEN:-none}";
        rig.run(OFFER, show)
            .prints("the-exported-value the-offered-value the-stored-value none none");
        rig.run("--secret GH_TOKEN", "true").succeeds();
        rig.refuses("--secret STORED", &["locked"]);
        assert!(!rig.exists("/srv/fetched"));
        rig.run("-p all", "echo $STORED").prints("the-stored-value");
    });
}

#[test]
fn a_withheld_variable_passes_only_by_its_name() {
    case(|rig| {
        rig.env("A_TOKEN", "first-made-up").env("B_TOKEN", "second-made-up").env("A_URL", "third");
        rig.config(
            "profiles.open = { env.inherit = 'all', secrets = 'offered' }
            profiles.default = { env = { inherit = 'all', withhold = ['A_*'] }, secrets = 'offered' }
            profiles.all = { extends = 'default', secrets = 'all' }
            profiles.listed = { extends = 'default', secrets = ['A_TOKEN'], env.pass = ['A_URL'] }
            profiles.locked = { extends = 'default', locked = true }",
        );
        for (flags, expected) in [
            ("-p open", "first-made-up,second-made-up,third"),
            ("", ",second-made-up,"),
            ("-p all -e 'A_*'", ",second-made-up,"),
            ("--secret A_TOKEN -e A_URL", "first-made-up,second-made-up,third"),
            ("-p listed", "first-made-up,,third"),
        ] {
            rig.run(flags, "echo $A_TOKEN,$B_TOKEN,$A_URL").prints(expected);
        }
        rig.refuses("-p locked --secret A_TOKEN", &["locked"]);
    });
}

#[test]
fn flags_apply_last_also_over_env_set() {
    case(|rig| {
        rig.config("profiles.default.env.set = { MODE = 'profile', LEVEL = 'profile' }");
        rig.env("MODE", "caller");
        for (flags, expected) in [
            ("", "profile"),
            ("-e MODE", "caller"),
            ("-e 'MO*'", "caller"),
            ("-e MODE=flag", "flag"),
            ("--unset MODE", ""),
        ] {
            rig.run(flags, "echo $MODE").prints(expected);
        }
        rig.run("-e LEVEL", "echo $LEVEL").prints("profile");
    });
}

#[test]
fn variables_come_by_descriptor_and_a_copy_of_ones_own_asks_for_no_secret() {
    case(|rig| {
        rig.env("GH_TOKEN", CANARY).env("COWORKER_API_TOKEN", format!("{CANARY}-too"));
        rig.env("COLOUR", "green").env("DOCKER_HOST", CANARY);
        rig.sh(r"{ env -0; printf 'NPM_TOKEN=two\nlines\0LD_PRELOAD=\0'; } >/srv/variables")
            .succeeds();
        let (flag, script) = ("--env-fd 7 7</srv/variables", "env; test ! -e /dev/fd/7");
        rig.run("", "env").lacks("COLOUR");
        for outcome in [
            rig.run(flag, script),
            rig.start("").exec(flag, script),
            rig.start(flag).exec("", script),
        ] {
            outcome.succeeds().lacks(CANARY);
            outcome.shows("COLOUR=green\n").shows("NPM_TOKEN=two\nlines\n").shows("LD_PRELOAD=\n");
        }

        // A sandbox that began without a secret still takes it if its profile selects it.
        rig.config("profiles.default.secrets = ['GH_TOKEN']");
        rig.unset("GH_TOKEN");
        let _sandbox = rig.start("--name late");
        let exec = format!("GH_TOKEN={CANARY} stockade exec late");
        rig.sh(&format!("{exec} -- env")).succeeds().lacks(CANARY);
        rig.sh(&format!("{exec} {flag} -- printenv GH_TOKEN")).prints(CANARY);
    });
}

#[test]
fn variables_by_descriptor_are_judged_as_flags_and_never_quoted() {
    case(|rig| {
        let flag = "--env-fd 7 7</srv/variables";
        for text in
            [CANARY, &format!("A={CANARY}\n"), &format!("{CANARY}\0"), &"A=1\0".repeat(2 << 20)]
        {
            rig.write("/srv/variables", text);
            rig.refuses(flag, &["--env-fd 7"]);
        }
        rig.write("/srv/variables", format!("COWORKER_API_TOKEN={CANARY}\0"));
        rig.refuses(flag, &["never"]);
        rig.write("/srv/variables", format!("GH_TOKEN={CANARY}\0"));
        rig.config("profiles.default.locked = true");
        rig.refuses(flag, &["locked"]);
        rig.refuses("--env-fd 3", &["--env-fd", "above 2"]);
    });
}
