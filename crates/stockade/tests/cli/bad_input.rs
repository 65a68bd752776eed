//! Bad input gives 125 and a message with the fix, and the command does not run.

use crate::fixture::{CANARY, WORKSPACE, case};

const FILE: &str = "/home/user/.config/stockade/config.toml";

#[test]
fn an_unknown_word_is_shown_with_its_file_and_line_and_the_nearest_valid_one() {
    case(|rig| {
        for (table, line, wrong, right) in [
            ("", "nevr = []", "nevr", "never"),
            ("", "[profile.a]", "profile", "profiles"),
            ("[profiles.default]", "hdie = ['a']", "hdie", "hide"),
            ("[profiles.unused]", "secret = []", "secret", "secrets"),
            ("[profiles.default]", "env = { inhert = 'none' }", "inhert", "inherit"),
            ("[profiles.default.net]", "mod = 'none'", "mod", "mode"),
            ("[profiles.default]", "net.mode = 'non'", "non", "none"),
            ("[profiles.default]", "workspace = 'raed'", "raed", "read"),
            ("[profiles.default]", "require = ['proceses']", "proceses", "processes"),
            ("[profiles.default]", "extends = 'cluade'", "cluade", "claude"),
        ] {
            rig.config(format!("# A comment\n{table}\n{line}\n"));
            rig.refuses("", &[&format!("{FILE}:3"), wrong, right]);
        }
    });
}

#[test]
fn a_wrong_type_or_bad_syntax_is_shown_with_its_file_and_line() {
    case(|rig| {
        for line in [
            "read = '/srv'",
            "read = [1]",
            "locked = 'yes'",
            "secrets = 'none'",
            "secrets = true",
            "env = 'all'",
            "env.set = { A = 1 }",
            "read = ['/srv'",
            "[profiles.default]",
        ] {
            rig.config(format!("[profiles.default]\n{line}"));
            rig.refuses("", &[&format!("{FILE}:2")]);
        }
    });
}

#[test]
fn a_message_about_a_line_does_not_show_its_values() {
    case(|rig| {
        rig.config(format!(
            "[profiles.default]\nenv = {{ set = {{ A_TOKEN = '{CANARY}' }}, x = 1 }}"
        ));
        rig.refuses("", &[&format!("{FILE}:2")]);
    });
}

#[test]
fn an_unknown_profile_is_shown_with_the_nearest_one() {
    case(|rig| {
        rig.config("[profiles.explore]");
        rig.refuses("-p cluade", &["cluade", "claude"]);
        rig.refuses("-p explor", &["explore"]);
        rig.refuses("-p ''", &["profile"]);
    });
}

#[test]
fn a_profiles_name_does_not_lead_its_home_elsewhere() {
    case(|rig| {
        rig.config("[profiles.'../../../../../../../srv/out']\nhome = 'profile'");
        // Either a refusal or a home in the usual place will do.
        rig.sh("stockade run -p ../../../../../../../srv/out -- true");
        assert!(!rig.exists("/srv/out"));
    });
}

#[test]
fn a_config_that_cannot_be_read_is_refused() {
    case(|rig| {
        rig.refuses("--config /srv/absent.toml", &["/srv/absent.toml"]);
        rig.refuses("--config /srv", &["/srv"]);
        rig.config(b"# caf\xe9\n");
        rig.refuses("", &[FILE]);
        rig.sh(&format!("ln -sf /srv/absent.toml {FILE}")).succeeds();
        rig.refuses("", &[FILE]);
        if rig.uid != 0 {
            rig.sh(&format!("rm {FILE}; touch {FILE}; chmod 0 {FILE}")).succeeds();
            rig.refuses("", &[FILE]);
        }
    });
}

#[test]
fn a_config_may_be_as_large_as_one_mebibyte() {
    case(|rig| {
        rig.config("#".repeat(1 << 20));
        rig.run("", "true").succeeds();
        rig.config("#".repeat((1 << 20) + 1));
        rig.refuses("", &[FILE, "1 MiB"]);
        rig.refuses("--config /dev/zero", &["/dev/zero"]);
        rig.config(format!("never = {}", "[".repeat(100_000)));
        rig.refuses("", &[FILE]);
    });
}

#[test]
fn extends_may_be_16_deep() {
    case(|rig| {
        let links = (2..=20).map(|n| format!("p{n}.extends = 'p{}'\n", n - 1));
        let chain: Vec<_> = links.collect();
        rig.config(format!("[profiles]\np1.env.set.A = 'a'\n{}", chain[..15].concat()));
        rig.run("-p p16", "echo $A").prints("a");
        rig.config(format!("[profiles]\np1.env.set.A = 'a'\n{}", chain.concat()));
        rig.refuses("-p p18", &["extends", "16"]);
    });
}

#[test]
fn a_cycle_of_profiles_is_refused() {
    case(|rig| {
        rig.config("[profiles]\nping.extends = 'pong'\npong.extends = 'ping'");
        rig.refuses("-p ping", &["ping", "pong"]);
        rig.config("[profiles]\nnarcissus.extends = 'narcissus'");
        rig.refuses("-p narcissus", &["narcissus"]);
    });
}

#[test]
fn a_missing_grant_or_workspace_is_refused() {
    case(|rig| {
        rig.sh("ln -s absent /srv/dangling; ln -s loop /srv/loop").succeeds();
        for flag in ["--read", "--write", "--workspace"] {
            for path in ["/srv/absent", "/srv/dangling", "/srv/loop"] {
                rig.refuses(&format!("{flag} {path}"), &[path]);
            }
            rig.refuses(&format!("{flag} ''"), &[]);
        }
        rig.refuses("--workspace README.md", &["README.md"]);
        rig.config("[profiles.default]\nread = ['/srv/absent']");
        rig.refuses("", &["/srv/absent"]);
        assert!(!rig.exists("/srv/absent"));
    });
}

#[test]
fn an_unwritable_workspace_is_refused_unless_it_is_only_read() {
    case(|rig| {
        rig.config("[profiles.explore]\nworkspace = 'read'");
        rig.sh("chmod 555 .").succeeds();
        rig.refuses("", &[WORKSPACE, "read"]);
        rig.run("-p explore", "cat README.md").prints("A project");
        rig.as_root("mkdir /srv/ro; mount -t tmpfs -o ro ro /srv/ro");
        rig.refuses("--workspace /srv/ro", &["/srv/ro"]);
    });
}

#[test]
fn a_current_directory_that_is_gone_is_refused() {
    case(|rig| {
        let script = "mkdir gone; cd gone; rmdir ../gone; stockade run -- echo the command ran";
        rig.sh(script).exits(125).says(&["directory"]).lacks("the command ran");
    });
}

#[test]
fn usage_errors_give_125() {
    case(|rig| {
        rig.refuses("--raed /srv", &["--raed", "--read"]);
        rig.refuses("--inherit some", &["some", "known"]);
        rig.refuses("--net off", &["off", "none"]);
        rig.refuses("--waive proceses", &["proceses", "processes"]);
        rig.refuses("--without walls", &["walls", "landlock"]);
        rig.refuses("--keep-fd many", &["many"]);
        rig.refuses("--user 1:2:3", &["1:2:3"]);
        rig.refuses("--hide 'a/[b'", &["a/[b"]);
        rig.refuses("-e =value", &[]);
        for arguments in ["run", "run --", "rnu -- true"] {
            rig.sh(&format!("stockade {arguments}")).exits(125).says(&[]);
        }
        rig.sh("stockade").exits(125).shows("run");
        rig.refuses("--publish 8080:80", &["one port"]);
        rig.sh("stockade rnu").says(&["'run'"]);
        rig.sh("stockade npm test").says(&["stockade run --"]).lacks("'pi'");
        rig.sh("stockade --net none claude").exits(125).says(&["after `run`"]);
        rig.sh("stockade allow --secret A").exits(125).says(&["new launch"]).lacks("-- --secret");
    });
}

#[test]
fn a_config_that_is_broken_or_doubtful_is_named_by_each_command_that_judges_it() {
    case(|rig| {
        rig.config("profiles.default.hide = ['README.md\u{a0}']");
        for words in ["run -- true", "why README.md"] {
            rig.sh(&format!("stockade {words}"))
                .succeeds()
                .says(&["config.toml:1", "no-break space"]);
        }
        rig.config("mask = true");
        rig.sh("stockade doctor").says(&["config.toml:1", "[profiles.default]"]);
    });
}
