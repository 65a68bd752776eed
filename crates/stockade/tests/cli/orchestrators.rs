//! The files in `deploy/orchestrators`, on every route by which a child gets its environment.

use crate::container::{install, install_engine};
use crate::fixture::{CANARY, Outcome, Rig, case};

const OPENWORKER: &str = include_str!("../../../../deploy/orchestrators/openworker.toml");
const HERMES: &str = include_str!("../../../../deploy/orchestrators/hermes.toml");
const OPENHANDS: &str = include_str!("../../../../deploy/orchestrators/openhands.toml");

#[rustfmt::skip]
const HERMES_NEVER: &[&str] = &[
    "AUXILIARY_VISION_API_KEY", "AUXILIARY_WEB_EXTRACT_BASE_URL", "AUXILIARY_API_KEY",
    "auxiliary_vision_api_key", "GATEWAY_RELAY_IDP_CLIENT_SECRET", "GATEWAY_RELAY_SECRET",
    "GATEWAY_RELAY_DELIVERY_KEY", "GATEWAY_RELAY_SESSION_TOKEN", "GATEWAY_RELAY_ID",
    "Gateway_Relay_Id", "_HERMES_FORCE_GATEWAY_RELAY_ID", "GH_TOKEN", "TELEGRAM_BOT_TOKEN",
    "MODAL_TOKEN_SECRET", "HERMES_DASHBOARD_SESSION_TOKEN",
];
#[rustfmt::skip]
const HERMES_SETTINGS: &[&str] = &[
    "AUXILIARY_VISION_PROVIDER", "AUXILIARY_VISION_MODEL", "GATEWAY_RELAY_URL",
    "GATEWAY_RELAY_PLATFORMS", "GATEWAY_RELAY_ROUTE_KEYS",
];
const PROVIDER_KEYS: &[&str] = &["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
const MORE_OF_PROVIDERS: &[&str] = &["OPENROUTER_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"];
#[rustfmt::skip]
const USERS_OWN: &[&str] = &[
    "MY_APP_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "CLAUDE_CODE_OAUTH_TOKEN",
    "TENOR_API_KEY",
];
const OPENHANDS_NEVER: &[&str] = &["SESSION_API_KEY", "OH_SESSION_API_KEYS_0", "OH_SECRET_KEY"];

fn value(name: &str) -> String {
    format!("value-of-{name}-here")
}

fn set_up(rig: &mut Rig, config: &str, names: &[&[&str]]) {
    install_engine(rig);
    rig.write("/srv/config.toml", config);
    for name in names.concat() {
        rig.env(name, value(name));
    }
}

/// The environment by each route, in capitals so that a mask leaves it alone. The
/// container is asked for every variable, as a careless caller might.
fn routes(rig: &Rig, flags: &str) -> [Outcome; 3] {
    let flags = format!("--config /srv/config.toml {flags}");
    let show = "sh -c 'env | tr a-z A-Z'";
    let all = "$(env | sed 's/=.*//; s/^/-e /')";
    [
        format!("stockade run {flags} -- {show}"),
        format!("stockade env {flags} > /srv/printed && tr a-z A-Z < /srv/printed"),
        format!("stockade container {flags} -- engine run {all} image {show}"),
    ]
    .map(|script| rig.sh(&script))
}

#[track_caller]
fn delivers(rig: &Rig, flags: &str, present: &[&[&str]], absent: &[&[&str]]) {
    for outcome in routes(rig, flags) {
        outcome.succeeds();
        for name in present.concat() {
            outcome.shows(&format!("{name}={}\n", value(name)).to_uppercase());
        }
        for name in absent.concat() {
            outcome.lacks(&value(name).to_uppercase());
        }
    }
}

#[track_caller]
fn refuses(rig: &Rig, flags: &str, words: &[&str]) {
    for outcome in routes(rig, flags) {
        assert!(outcome.exits(125).says(words).lacks("value-of").stdout.is_empty());
    }
}

#[test]
fn openworker_passes_all_but_its_token() {
    case(|rig| {
        let (users, token) = (&["OPENAI_API_KEY", "ANY_SETTING"], &["COWORKER_API_TOKEN"]);
        set_up(rig, OPENWORKER, &[users, token]);
        let flags = format!("-p shell -e EXPLICIT={}", value("EXPLICIT"));
        delivers(rig, &flags, &[users, &["EXPLICIT"]], &[token]);
        for outcome in routes(rig, "-p shell") {
            outcome.shows("PATH=/SRV/BIN:/OPT/RIG/BIN:/USR/BIN:/BIN\n");
        }
        for flag in ["-e COWORKER_API_TOKEN=other", "--secret COWORKER_API_TOKEN"] {
            refuses(rig, &format!("-p shell {flag}"), &["COWORKER_API_TOKEN", "never"]);
        }
    });
}

#[test]
fn openworkers_token_is_out_of_every_descendants_reach() {
    case(|rig| {
        set_up(rig, OPENWORKER, &[]);
        rig.env("COWORKER_API_TOKEN", CANARY).plant("~/.config/coworker/token");
        let mut server = rig.spawn("echo ready; read line");
        server.expect("ready");
        let environ = format!("cat /proc/{}/environ", server.pid().as_raw_pid());
        for host in rig.hosts() {
            let flags = format!("--config /srv/config.toml -p shell {host}");
            rig.withholds(&flags, "sh -c 'echo $COWORKER_API_TOKEN; sh -c env'");
            rig.withholds(&flags, "cat /home/user/.config/coworker/token");
            rig.withholds(&flags, &environ);
        }
    });
}

#[test]
fn hermes_delivers_by_tier() {
    case(|rig| {
        let providers = &[PROVIDER_KEYS, MORE_OF_PROVIDERS].concat();
        set_up(rig, HERMES, &[HERMES_NEVER, HERMES_SETTINGS, providers, USERS_OWN]);
        delivers(rig, "-p shell", &[HERMES_SETTINGS, USERS_OWN], &[HERMES_NEVER, providers]);
        delivers(rig, "-p model-cli", &[MORE_OF_PROVIDERS], &[]);
        let by_name = "-p shell -e OPENAI_API_KEY --secret ANTHROPIC_API_KEY -e GATEWAY_RELAY_URL";
        for flags in ["-p model-cli", by_name] {
            delivers(rig, flags, &[HERMES_SETTINGS, PROVIDER_KEYS], &[HERMES_NEVER]);
        }
    });
}

#[test]
fn hermes_refuses_its_own_secrets_by_name() {
    case(|rig| {
        set_up(rig, HERMES, &[HERMES_NEVER]);
        for name in HERMES_NEVER {
            refuses(rig, &format!("-p shell --secret {name}"), &[name, "never"]);
            refuses(rig, &format!("-p model-cli -e {name}=forced"), &[name, "never"]);
        }
        refuses(rig, "-p shell -e PLAIN=$GATEWAY_RELAY_ID", &["PLAIN", "never"]);
    });
}

#[test]
fn a_hermes_plug_in_cannot_pass_a_secret_through() {
    case(|rig| {
        let config = format!(
            "{HERMES}[profiles.plug-in]\nextends = 'shell'\nenv.pass = ['*', 'OPENAI_API_KEY']
            [profiles.greedy]\nextends = 'shell'\nenv.pass = ['GATEWAY_RELAY_ID']"
        );
        set_up(rig, &config, &[HERMES_NEVER, HERMES_SETTINGS, PROVIDER_KEYS]);
        delivers(rig, "-p plug-in", &[HERMES_SETTINGS], &[HERMES_NEVER, PROVIDER_KEYS]);
        refuses(rig, "-p greedy", &["GATEWAY_RELAY_ID", "never"]);
    });
}

#[test]
fn hermes_cannot_forward_a_withheld_variable_to_docker() {
    case(|rig| {
        set_up(rig, HERMES, &[]);
        let container = "stockade container --config /srv/config.toml -p shell -- engine run";
        for name in ["GATEWAY_RELAY_SESSION_TOKEN", "OPENAI_API_KEY"] {
            rig.env(name, CANARY).sh(&format!("engine run -e {name} image env")).shows(CANARY);
            rig.sh(&format!("{container} -e {name} image env")).succeeds().lacks(CANARY);
            let outcome = rig.sh(&format!("{container} -e {name}=${name} image env"));
            outcome.exits(125).says(&["argument 2"]).lacks(CANARY);
            rig.unset(name);
        }
    });
}

fn set_up_openhands(rig: &mut Rig) {
    set_up(rig, OPENHANDS, &[OPENHANDS_NEVER, PROVIDER_KEYS, &["UNRELATED_TOKEN"]]);
    install(rig, "pass", "touch /srv/looked-up; printf 'value-of-%s-here' DEPLOY_TOKEN");
    rig.write("~/.openhands/secrets/database-url", value("DATABASE_URL"));
    rig.env("DEPLOY_TOKEN", "offered-by-the-caller");
}

#[test]
fn openhands_lists_are_exact() {
    case(|rig| {
        set_up_openhands(rig);
        let others = &["DATABASE_URL", "UNRELATED_TOKEN", "OPENAI_API_KEY"];
        let (provider, deploy) = (&["ANTHROPIC_API_KEY"], &["DEPLOY_TOKEN"]);
        delivers(rig, "-p agent", &[], &[provider, deploy, others, OPENHANDS_NEVER]);
        delivers(rig, "-p explore", &[provider], &[deploy, others, OPENHANDS_NEVER]);
        for flag in ["--secret DEPLOY_TOKEN", "-e UNRELATED_TOKEN", "-e NEW_TOKEN=offered"] {
            refuses(rig, &format!("-p explore {flag}"), &["locked"]);
        }
        assert!(!rig.exists("/srv/looked-up"));
        delivers(rig, "-p deploy", &[deploy], &[provider, others, OPENHANDS_NEVER]);
        let (stored, offered) = others.split_at(1);
        delivers(rig, "-p trusted", &[provider, deploy, offered], &[stored, OPENHANDS_NEVER]);
        assert!(rig.exists("/srv/looked-up"));
    });
}

#[test]
fn openhands_masks_output_and_writes_no_value_down() {
    case(|rig| {
        set_up_openhands(rig);
        rig.sh("git remote add origin https://$UNRELATED_TOKEN@example.test").succeeds();
        rig.write(
            "/home/user/project/show",
            "echo $DEPLOY_TOKEN; echo $DEPLOY_TOKEN >&2; printf value-of-DEP; sleep 0.1
            echo LOY_TOKEN-here; git remote get-url origin; printf value-of",
        );
        let flags = "--config /srv/config.toml -p deploy";
        for route in [format!("run {flags} --"), format!("container {flags} -- engine run image")] {
            rig.sh(&format!("stockade {route} sh show 2> /srv/errors")).prints(
                "<secret-hidden>\n<secret-hidden>\nhttps://<secret-hidden>@example.test\nvalue-of",
            );
            assert_eq!(rig.read("/srv/errors"), "<secret-hidden>\n");
            rig.sh(&format!("STOCKADE_LOG=debug stockade {route} true")).lacks("value-of");
        }
        let search = format!("grep -rls {} ~ /tmp /var/tmp /run /srv", value("DEPLOY_TOKEN"));
        assert_eq!(rig.sh(&search).stdout(), "/srv/client\n", "only the stand-in's own record");
    });
}
