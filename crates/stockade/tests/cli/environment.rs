//! Which ordinary variables and handles reach the command.

use crate::fixture::{HOME, Rig, case};

/// Sets each variable, and asserts that it arrives unchanged.
#[track_caller]
fn passes(rig: &mut Rig, flags: &str, variables: &[(&str, &str)]) {
    for (name, value) in variables {
        rig.env(name, value);
    }
    let outcome = rig.run(flags, "echo; env");
    for (name, value) in variables {
        outcome.shows(&format!("\n{name}={value}\n"));
    }
}

#[test]
fn known_settings_pass_by_default() {
    case(|rig| {
        let settings = [
            ("LC_ALL", "C"),
            ("TZ", "UTC"),
            ("TERM", "xterm-256color"),
            ("NO_COLOR", "1"),
            ("RUSTFLAGS", "-Dwarnings"),
            ("CFLAGS", "-O2 -g"),
            ("NODE_ENV", "test"),
            ("GOFLAGS", "-mod=mod"),
            ("GIT_AUTHOR_NAME", "A. Tester"),
            ("GIT_AUTHOR_EMAIL", "tester@example.test"),
            ("https_proxy", "http://proxy.test:3128"),
            ("NO_PROXY", "localhost,.test"),
            ("PIP_INDEX_URL", "https://mirror.test/simple"),
        ];
        passes(rig, "", &settings);
        rig.run("", "true").is_quiet();
    });
}

#[test]
fn unknown_and_code_loading_variables_pass_only_under_inherit_all() {
    case(|rig| {
        let variables = [("ZEBRA_STRIPES", "many"), ("BASH_ENV", "/none"), ("LD_PRELOAD", " ")];
        passes(rig, "--inherit all", &variables);
        for flags in ["", "--inherit known"] {
            rig.run(flags, "env").lacks("ZEBRA_STRIPES").lacks("BASH_ENV").lacks("LD_PRELOAD");
        }
    });
}

#[test]
fn inherit_none_leaves_path_home_and_the_profile() {
    case(|rig| {
        rig.env("RUSTFLAGS", "-g");
        rig.run("", "env").shows("RUSTFLAGS=").shows("LANG=");
        let outcome = rig.run("--inherit none", "env");
        outcome.shows("PATH=/").shows(&format!("HOME={HOME}\n")).shows("STOCKADE=default\n");
        outcome.lacks("RUSTFLAGS=").lacks("LANG=");
    });
}

#[test]
fn an_empty_environment_still_starts() {
    case(|rig| {
        let script = r#"env -i "$(command -v stockade)" run -- sh -c 'cd "$HOME" && ls -d /'"#;
        rig.sh(script).prints("/");
    });
}

#[test]
fn settings_that_only_look_like_secrets_pass() {
    case(|rig| {
        let settings = [
            ("TOKENIZERS_PARALLELISM", "false"),
            ("MAX_THINKING_TOKENS", "31999"),
            ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "8192"),
            ("KEYBOARD_LAYOUT", "dvorak-programmer"),
            ("GIT_AUTHOR_NAME", "A. Tester"),
            ("BUILD_COMMIT", "0123456789abcdef0123456789abcdef01234567"),
            ("DOCS_URL", "https://docs.test:8443/a@b"),
            ("AUXILIARY_VISION_MODEL", "small-model"),
            ("GATEWAY_RELAY_URL", "https://relay.test"),
            ("GATEWAY_RELAY_ROUTE_KEYS", "north,south"),
        ];
        passes(rig, "--inherit all", &settings);
    });
}

#[test]
fn git_settings_pass_or_go_together() {
    case(|rig| {
        let group = [
            ("GIT_CONFIG_COUNT", "2"),
            ("GIT_CONFIG_KEY_0", "core.abbrev"),
            ("GIT_CONFIG_VALUE_0", "17"),
            ("GIT_CONFIG_KEY_1", "remote.origin.url"),
            ("GIT_CONFIG_VALUE_1", "https://git.test/a"),
        ];
        passes(rig, "", &group);
        rig.run("", "git config core.abbrev").prints("17");
        rig.run("--unset GIT_CONFIG_KEY_1", "git status && env").succeeds().lacks("GIT_CONFIG_");

        rig.env("GIT_CONFIG_VALUE_1", "https://bot:made-up-password@git.test/a");
        for flags in ["", "--inherit all"] {
            rig.run(flags, "git status && env").succeeds().lacks("GIT_CONFIG_COUNT=");
            rig.run(flags, "env").lacks("GIT_CONFIG_KEY_0=").lacks("made-up-password");
        }
    });
}

#[test]
fn env_passes_a_variable_by_name_or_glob_and_sets_one() {
    case(|rig| {
        passes(rig, "-e ZEBRA --env 'APP_*'", &[("ZEBRA", "1"), ("APP_A", "2"), ("APP_B", "")]);
        passes(rig, "--inherit none -e ZEBRA", &[("ZEBRA", "1")]);
        rig.run("-e ZEBRA=a=b -e EMPTY=", "echo $ZEBRA ${EMPTY-unset}.").prints("a=b .");
        rig.run("-e ABSENT", "echo ${ABSENT-unset}").prints("unset");
    });
}

#[test]
fn unset_wins_in_any_order() {
    case(|rig| {
        rig.env("APP_A", "1").env("APP_B", "2");
        for flags in [
            "-e 'APP_*' --unset APP_A",
            "--unset APP_A -e APP_A -e APP_B",
            "--unset APP_A -e APP_A=3 -e APP_B",
            "--inherit all --unset '*_A'",
        ] {
            rig.run(flags, "echo ${APP_A-unset} $APP_B").prints("unset 2");
        }
        rig.run("--unset LANG", "echo ${LANG-unset}").prints("unset");
    });
}

#[test]
fn handles_pass_only_by_name() {
    case(|rig| {
        let handles = [
            ("SSH_AUTH_SOCK", "/tmp/agent.sock"),
            ("DOCKER_HOST", "unix:///run/docker.sock"),
            ("KUBECONFIG", "/home/user/.kube/config"),
        ];
        passes(rig, "-e SSH_AUTH_SOCK -e DOCKER_HOST -e KUBECONFIG", &handles);
        for flags in ["", "--inherit all", "-e '*'"] {
            rig.run(flags, "echo $SSH_AUTH_SOCK$DOCKER_HOST$KUBECONFIG").prints("");
        }
    });
}

#[test]
fn a_variable_cannot_pose_as_the_profile() {
    case(|rig| {
        rig.env("STOCKADE", "other");
        rig.run("--inherit all", "echo $STOCKADE").prints("default");
    });
}
