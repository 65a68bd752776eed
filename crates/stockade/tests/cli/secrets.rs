//! Secrets and `never` variables: what is withheld, and how to select one.

use crate::fixture::{CANARY, case};

const EVERY_SECRET: &str = r#"
never = ["ACME_CONTROL_*"]

[profiles.open]
secrets = "all"
env = { inherit = "all", pass = ["*"] }
"#;

#[test]
fn credentials_are_withheld_by_name_in_any_letter_case() {
    case(|rig| {
        for name in [
            "ANTHROPIC_API_KEY",
            "openai_api_key",
            "AWS_SECRET_ACCESS_KEY",
            "GH_TOKEN",
            "Acme_Password",
            "PGPASSWORD",
            "CARGO_REGISTRY_TOKEN",
            "CARGO_REGISTRIES_ACME_TOKEN",
            "npm_config__authToken",
            "UV_INDEX_ACME_PASSWORD",
        ] {
            rig.env(name, format!("{name}-{CANARY}"));
        }
        for flags in ["", "--inherit all", "-e '*'", "--exec"] {
            rig.withholds(flags, "env");
        }
    });
}

#[test]
fn credentials_are_withheld_by_value() {
    case(|rig| {
        let padding = "0aZ".repeat(12);
        for (name, value) in [
            ("DATABASE_URL", format!("postgres://app:{CANARY}@db.test/app")),
            ("CACHE", format!("redis://:{CANARY}@cache.test")),
            ("PIP_INDEX_URL", format!("https://me:{CANARY}@mirror.test/simple")),
            ("HTTPS_PROXY", format!("http://me:{CANARY}@proxy.test:3128")),
            ("GOPROXY", format!("https://a.test,https://me:{CANARY}@b.test,direct")),
            ("NOTE", format!("-----BEGIN PRIVATE KEY-----\n{CANARY}\n-----END PRIVATE KEY-----")),
            ("LABEL", format!("sk-ant-api03-{CANARY}{padding}")),
        ] {
            rig.env(name, value).withholds("--inherit all", "env");
            rig.withholds("", "env");
            rig.unset(name);
        }
        rig.env("LABEL", format!("ghp_{padding}"));
        rig.run("--inherit all", "env").lacks(&padding);
    });
}

#[test]
fn a_secret_copied_into_a_harmless_name_is_withheld() {
    case(|rig| {
        rig.env("COPY", CANARY).env("CFLAGS", format!("-O2 -DX={CANARY} -g"));
        rig.run("--inherit all", "echo $COPY").prints(CANARY);
        rig.env("DEPLOY_TOKEN", CANARY);
        for flags in ["", "--inherit all", "-e 'CO*'"] {
            rig.withholds(flags, "env");
        }
    });
}

#[test]
fn short_values_are_not_compared() {
    case(|rig| {
        rig.env("DEPLOY_TOKEN", "1234567").env("CFLAGS", "-DX=1234567");
        rig.run("", "echo $CFLAGS $DEPLOY_TOKEN").prints("-DX=1234567");
    });
}

#[test]
fn a_known_variable_dropped_for_its_value_is_named() {
    case(|rig| {
        rig.env("HTTPS_PROXY", format!("http://me:{CANARY}@proxy.test"));
        rig.run("", "true").succeeds().says(&["HTTPS_PROXY"]).lacks(CANARY);
    });
}

#[test]
fn a_secret_named_by_a_flag_passes_alone() {
    case(|rig| {
        rig.env("SELECTED_TOKEN", "the-selected-one").env("UNRELATED_TOKEN", CANARY);
        for flags in ["--secret SELECTED_TOKEN", "-e SELECTED_TOKEN"] {
            rig.run(flags, "env").shows("SELECTED_TOKEN=the-selected-one\n").lacks(CANARY);
        }
        rig.run("--secret SELECTED_TOKEN --unset SELECTED_TOKEN", "env").lacks("the-selected-one");
    });
}

#[test]
fn a_profile_selects_exactly_its_secrets() {
    case(|rig| {
        rig.env("A_TOKEN", "first-value").env("B_TOKEN", "second-value");
        rig.config(
            r#"[profiles]
            none = { secrets = [], env = { inherit = "all" } }
            one = { secrets = ["A_TOKEN", "ABSENT_TOKEN"] }
            all = { secrets = "all" }"#,
        );
        let script = "echo ${A_TOKEN-no} ${B_TOKEN-no} ${ABSENT_TOKEN-no}";
        rig.run("-p none", script).prints("no no no");
        rig.run("-p one", script).prints("first-value no no").is_quiet();
        rig.run("-p one --secret B_TOKEN", script).prints("first-value second-value no");
        rig.run("-p all", script).prints("first-value second-value no");
    });
}

#[test]
fn a_pass_list_carries_no_secret() {
    case(|rig| {
        rig.env("APP_TOKEN", CANARY).env("APP_MODE", "fast");
        rig.config(
            "[profiles.glob]\nenv.pass = ['APP_*']\n[profiles.name]\nenv.pass = ['APP_TOKEN']",
        );
        rig.run("-p glob", "env").shows("APP_MODE=fast").lacks(CANARY);
        rig.sh("stockade run -p name -- env").lacks(CANARY);
    });
}

#[test]
fn a_flag_for_a_secret_that_is_absent_is_refused() {
    case(|rig| {
        rig.refuses("--secret ABSENT_TOKEN", &["ABSENT_TOKEN"]);
    });
}

#[test]
fn never_variables_pass_by_no_route() {
    case(|rig| {
        rig.config(EVERY_SECRET);
        rig.env("OPENAI_API_KEY", "the-users-own-key");
        let names = [
            "COWORKER_API_TOKEN",
            "coworker_api_token",
            "AUXILIARY_API_KEY",
            "AUXILIARY_VISION_BASE_URL",
            "GATEWAY_RELAY_SECRET",
            "GATEWAY_RELAY_SESSION_TOKEN",
            "GATEWAY_RELAY_ID",
            "_HERMES_FORCE_GATEWAY_RELAY_ID",
            "SESSION_API_KEY",
            "OH_SESSION_API_KEYS_0",
            "OH_SECRET_KEY",
            "ACME_CONTROL_PLANE",
        ];
        for name in names {
            rig.env(name, format!("{CANARY}-{name}"));
        }
        rig.withholds("-p open", "sh -c env");
        rig.run("-p open", "echo $OPENAI_API_KEY").prints("the-users-own-key");
        for name in names {
            for flags in [format!("--secret {name}"), format!("-e {name}"), format!("-e {name}=x")]
            {
                rig.refuses(&flags, &[name, "never"]);
            }
        }
    });
}

#[test]
fn a_profile_that_names_a_never_variable_is_refused() {
    case(|rig| {
        rig.env("COWORKER_API_TOKEN", CANARY);
        for line in [
            "secrets = ['COWORKER_API_TOKEN']",
            "env.pass = ['COWORKER_API_TOKEN']",
            "env.set.COWORKER_API_TOKEN = 'x'",
        ] {
            rig.config(format!("[profiles.asking]\n{line}"));
            rig.refuses("-p asking", &["COWORKER_API_TOKEN", "never"]);
        }
    });
}

#[test]
fn a_never_value_does_not_pass_under_another_name() {
    case(|rig| {
        rig.config(EVERY_SECRET);
        rig.env("COWORKER_API_TOKEN", CANARY);
        rig.refuses(&format!("-e HARMLESS={CANARY}"), &["HARMLESS"]);
        rig.refuses(&format!("-e 'HEADER=Bearer {CANARY}.'"), &["HEADER"]);

        rig.env("COPY", CANARY).env("OTHER_TOKEN", CANARY);
        rig.refuses("-e COPY", &["COPY"]);
        rig.refuses("--secret OTHER_TOKEN", &["OTHER_TOKEN"]);
        rig.withholds("-p open", "env");
    });
}

#[test]
fn nothing_takes_from_the_never_list() {
    case(|rig| {
        rig.as_root("mkdir /etc/stockade; echo 'never = [\"SITE_*\"]' > /etc/stockade/config.toml");
        rig.env("SITE_NAME", format!("site-{CANARY}")).env("COWORKER_API_TOKEN", CANARY);
        let config = "never = []\n[profiles.open]\nsecrets = 'all'\nenv.inherit = 'all'";
        rig.config(config);
        rig.write("~/other.toml", config);
        rig.withholds("-p open", "env");
        rig.withholds("-p open --config ~/other.toml", "env");
    });
}

#[test]
fn a_login_shell_does_not_bring_secrets_back() {
    case(|rig| {
        for file in ["~/.profile", "~/.bash_profile", "~/.bashrc"] {
            rig.write(file, format!("export DEPLOY_TOKEN={CANARY}\n"));
        }
        for flags in rig.hosts() {
            rig.withholds(flags, "bash -lc env; bash -ic env; sh -lc env");
        }
    });
}

#[test]
fn no_process_shows_a_withheld_value() {
    case(|rig| {
        rig.env("DEPLOY_TOKEN", CANARY);
        let mut server = rig.spawn("exec probe report");
        server.expect("<ready>");
        let script =
            "cat /proc/*/environ /proc/*/task/*/environ /proc/$PPID/environ /proc/*/cmdline";
        for flags in rig.hosts() {
            rig.withholds(flags, script);
            rig.withholds(&format!("{flags} --exec"), script);
        }
        rig.withholds("--without proc", script);
        rig.withholds("--read /", script);
    });
}

#[test]
fn the_debug_log_holds_no_value() {
    case(|rig| {
        rig.env("STOCKADE_LOG", "debug").env("A_TOKEN", CANARY);
        rig.env("B_TOKEN", format!("b-{CANARY}"));
        let outcome = rig.run("--secret A_TOKEN", "true");
        assert!(!outcome.succeeds().lacks(CANARY).stderr.is_empty(), "nothing was traced");
    });
}

#[test]
fn a_value_in_place_of_a_secrets_name_is_not_repeated() {
    case(|rig| {
        rig.env("GH_TOKEN", CANARY);
        rig.refuses("--secret $GH_TOKEN", &["no `$`"]).lacks(CANARY);
    });
}
