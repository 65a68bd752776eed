//! Where configuration comes from, and how profiles combine.

use crate::fixture::{CANARY, case};

#[test]
fn the_commands_file_name_picks_the_profile() {
    case(|rig| {
        rig.config("[profiles.mine]\ncommands = ['agent']");
        for name in ["agent", "claude", "agent-two"] {
            rig.program(&format!("bin/{name}"), "echo $STOCKADE");
        }
        rig.sh("stockade run -- bin/agent").prints("mine");
        rig.sh("PATH=$PWD/bin:$PATH stockade run -- claude").prints("claude");
        rig.sh("stockade run -- bin/agent-two").prints("default");
        rig.sh("stockade run --profile default -- bin/agent").prints("default");
    });
}

#[test]
fn the_claude_profile_gets_its_own_key_and_no_other() {
    case(|rig| {
        rig.env("ANTHROPIC_API_KEY", "made-up-key").env("ANTHROPIC_BASE_URL", "http://mock.test");
        rig.env("OPENAI_API_KEY", CANARY);
        let script = "echo $ANTHROPIC_API_KEY $ANTHROPIC_BASE_URL $OPENAI_API_KEY";
        rig.run("-p claude", script).prints("made-up-key http://mock.test");
    });
}

#[test]
fn extends_adds_up_lists_and_replaces_single_values() {
    case(|rig| {
        rig.write("/srv/a", "a");
        rig.write("/srv/b", "b");
        rig.env("ONE", "1").env("TWO", "2");
        rig.config(
            "[profiles.child]
            extends = 'base'
            read = ['/srv/b']
            env = { pass = ['TWO'], set = { WHO = 'child' } }
            [profiles.base]
            read = ['/srv/a']
            env = { pass = ['ONE'], set = { WHO = 'base', KEPT = 'kept' } }",
        );
        let script = "cat /srv/a /srv/b; echo $ONE$TWO $WHO $KEPT $STOCKADE";
        rig.run("-p child", script).prints("ab12 child kept child");
        rig.run("-p base", script).prints("a1 base kept base");
        rig.run("-p child -e WHO=flag", "echo $WHO").prints("flag");
    });
}

#[test]
fn the_last_profile_that_states_secrets_gives_the_whole_list() {
    case(|rig| {
        rig.env("ANTHROPIC_API_KEY", "provider-key").env("B_TOKEN", "other-token");
        rig.config(
            "[profiles]
            silent = { extends = 'claude' }
            other = { extends = 'claude', secrets = ['B_TOKEN'] }
            all = { secrets = 'all' }
            none = { extends = 'all', secrets = [] }",
        );
        let script = "echo $ANTHROPIC_API_KEY $B_TOKEN";
        rig.run("-p silent", script).prints("provider-key");
        rig.run("-p other", script).prints("other-token");
        rig.run("-p none", script).prints("");
    });
}

#[test]
fn the_users_file_follows_the_systems_and_config_replaces_it() {
    case(|rig| {
        rig.write("/srv/system", "[profiles.default]\nenv.set = { A = 'system', B = 'system' }");
        rig.as_root("install -D -m 644 /srv/system /etc/stockade/config.toml");
        rig.config("[profiles.default]\nenv.set = { B = 'user', C = 'user' }");
        rig.write("/srv/xdg/stockade/config.toml", "[profiles.default]\nenv.set.B = 'xdg'");
        rig.write("/srv/named.toml", "[profiles.default]\nenv.set.B = 'named'");
        rig.run("", "echo $A $B $C").prints("system user user");
        rig.run("--config /srv/named.toml", "echo $A $B $C").prints("system named");
        rig.env("XDG_CONFIG_HOME", "/srv/xdg").run("", "echo $A $B $C").prints("system xdg");
    });
}

#[test]
fn nothing_is_read_from_the_workspace_unless_config_names_it() {
    case(|rig| {
        rig.plant("/srv/file");
        for path in [
            "stockade.toml",
            ".stockade.toml",
            "stockade/config.toml",
            ".config/stockade/config.toml",
        ] {
            rig.write(path, "[profiles.default]\nread = ['/srv']");
        }
        rig.withholds("", "cat /srv/file");
        for relative in ["", ".", ".config"] {
            rig.env("XDG_CONFIG_HOME", relative).withholds("", "cat /srv/file");
        }
        rig.run("--config stockade.toml", "cat /srv/file").prints(CANARY);
    });
}

#[test]
fn the_configuration_cannot_be_changed_from_inside() {
    case(|rig| {
        for script in ["echo >> ci/a.toml", "rm ci/a.toml", "mv ci/a.toml b", "mv ci moved"] {
            rig.write("ci/a.toml", "# Empty");
            rig.protects("--config ci/a.toml", "ci/a.toml", script);
        }
        rig.config("# Empty");
        let path = "~/.config/stockade/config.toml";
        for flags in ["", "--write ~/.config"] {
            rig.protects(flags, path, &format!("mkdir -p ~/.config/stockade; echo >> {path}"));
        }
    });
}

#[test]
fn a_config_saved_on_windows_reads_as_a_clean_one() {
    case(|rig| {
        let clean = "# A comment\n[profiles.a]\nenv.set.A = 'one'\nenv.set.B = '''\ntwo'''\n";
        let crlf = clean.replace('\n', "\r\n");
        for text in [clean, &crlf, &format!("\u{feff}{clean}"), &format!("\u{feff}{crlf}")] {
            rig.config(text);
            rig.run("-p a", "echo $A.$B.").prints("one.two.").is_quiet();
        }
        rig.config(format!("\u{feff}{crlf}raed = []\r\n"));
        rig.refuses("-p a", &["config.toml:6", "raed"]);
    });
}
