//! `why`, `profiles`, `completions`, and the advice for a command that is out of view.

use crate::fixture::{CANARY, case};

#[test]
fn why_gives_a_verdict_and_a_flag_that_works() {
    case(|rig| {
        rig.plant("/srv/my data/file");
        rig.write(".env", format!("API_TOKEN={CANARY}\n"));
        rig.sh("ln -s '/srv/my data' data; ln -s loop loop").succeeds();
        rig.env("GH_TOKEN", CANARY).env("ACME_MODE", "1").env("ACME_CONTROL", "x");
        rig.config(
            "never = ['ACME_CONTROL']\n[secrets]\nDEPLOY = { command = ['touch', '/srv/ran'] }\n\
             [profiles.a]\ncommands = ['sh']\nlocked = true\nsecrets = ['DEPLOY']",
        );
        let _daemon = rig.listen("/srv/daemon");
        for (question, verdict, change) in [
            ("README.md", ": write", "--read /home/user/project/README.md (then: read)"),
            ("data/file", ": absent", "--read '/srv/my data/file' (then: read)"),
            (".env", ": copy", "--read /home/user/project/.env (then: read)"),
            ("/srv/daemon", ": absent", "--socket /srv/daemon (then: socket)"),
            ("--hide README.md README.md", ": hidden", "drop the --hide"),
            ("loop", ": write", "does not exist"),
            ("data -- sh", ": absent", "locked"),
            ("GH_TOKEN", ": withheld", "--secret GH_TOKEN (then: passed)"),
            ("API_TOKEN", "not set", "--reveal API_TOKEN"),
            (".env", ": copy", "--reveal KEY"),
            ("ACME_MODE", ": withheld", "--env ACME_MODE (then: passed)"),
            ("ACME_CONTROL", ": withheld", "no flag"),
            ("--unset LANG LANG", ": withheld", "drop the `unset`"),
            ("HOME", "stockade sets it", "--unset HOME"),
            ("DEPLOY", ": withheld", "--secret DEPLOY (then: passed)"),
            ("DEPLOY -- sh", ": passed", "--unset DEPLOY"),
        ] {
            let answer = rig.sh(&format!("stockade why {question}"));
            answer.succeeds().shows(verdict).shows(change).lacks(CANARY);
        }
        rig.sh(&format!("stockade why A={CANARY}")).exits(125).lacks(CANARY);
        assert!(!rig.exists("/srv/ran"));
    });
}

#[test]
fn why_judges_a_host_by_the_rules() {
    case(|rig| {
        rig.write("file.test", "");
        rig.config(
            "[profiles.a]\nnet.mode = 'allow'\nnet.host_ports = [5432]\n\
             net.allow = ['*.ok.test', 'db.ok.test']\nnet.deny = ['no.ok.test']\n\
             [profiles.b]\nlocked = true\nnet.mode = 'none'",
        );
        for (question, verdict, detail) in [
            ("a.test", "a.test:443: allowed", "--net none (then: refused)"),
            ("-p a a.test", ": refused", "--allow-host a.test (then: allowed)"),
            ("-p a a.ok.test:22", ": refused", "--allow-host a.ok.test:22 (then: allowed)"),
            ("-p a a.ok.test", "*.ok.test, at public", "--deny-host a.ok.test (then: refused)"),
            ("-p a db.ok.test:80", ": allowed", "rule db.ok.test, at public or private"),
            ("-p a NO.ok.test.", ": refused", "the deny rule no.ok.test"),
            ("-p a localhost:5432", ": allowed", "a host port"),
            ("-p a 127.0.0.1:3000", ": private", "--host-port 3000 (then: allowed)"),
            ("-p a 192.0.2.1", ": refused", "rules name hosts"),
            ("--net none a.test", ": refused", "--net allow --allow-host a.test (then: allowed)"),
            ("-p b a.test", "the mode is `none`", "locked"),
            ("--net allow api.anthropic.com -- claude", ": allowed", "the allow rule"),
            ("absent.txt", ": allowed", "./absent.txt is the path"),
            ("./absent.txt", ": write", "does not exist"),
            ("file.test", ": write", "--read"),
            ("file.test:443", ": allowed", "shared"),
        ] {
            rig.sh(&format!("stockade why {question}")).succeeds().shows(verdict).shows(detail);
        }
        for word in ["a.test:0", "a.test:99999", "ftp://a.test/"] {
            rig.sh(&format!("stockade why {word}")).exits(125).says(&["HOST[:PORT]"]);
        }
    });
}

#[test]
fn a_command_out_of_view_names_the_flag_that_shows_it() {
    case(|rig| {
        rig.sh(
            "mkdir -p /srv/py-1/bin /srv/py-1/lib .venv/bin && cp /bin/true /srv/py-1/bin/python \
            && ln -s py-1 /srv/py && ln -s /srv/py/bin/python .venv/bin/python \
            && echo '#!/srv/py-1/bin/python' > script && echo '#!.venv/bin/python' > nested \
            && echo '#!/srv/absent' > broken && chmod +x script nested broken",
        )
        .succeeds();
        for flags in ["", "--exec"] {
            for command in [".venv/bin/python", "./script", "./nested"] {
                let outcome = rig.sh(&format!("stockade run {flags} -- {command}"));
                let message = outcome.exits(127).says(&["--read /srv/py-1/lib"]).stderr();
                let advice = message.rsplit_once("; add ").unwrap().1.trim();
                rig.sh(&format!("stockade run {flags} {advice} -- {command}")).succeeds();
            }
            rig.sh(&format!("stockade run {flags} -- ./broken")).exits(127).lacks("--read");
        }
    });
}

#[test]
fn profiles_lists_built_in_and_configured_ones() {
    case(|rig| {
        rig.config("[profiles.review]\nlocked = true\nworkspace = 'read'");
        let listing = rig.sh("stockade profiles");
        listing.succeeds().shows("claude").shows("review").shows("read-only workspace, locked");
    });
}

#[test]
fn completions_are_written_for_each_shell() {
    case(|rig| {
        for shell in ["bash", "zsh", "fish"] {
            rig.sh(&format!("stockade completions {shell}")).succeeds().shows("status-fd");
        }
        rig.sh("stockade completions bash | bash -n").succeeds();
    });
}
