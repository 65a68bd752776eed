//! `.stockade.toml` applies only as the user has trusted it.

use crate::fixture::{CANARY, WORKSPACE, case};

const FILE: &str = "/home/user/project/.stockade.toml";

#[test]
fn only_the_trusted_copy_applies() {
    case(|rig| {
        rig.write("~/data/file", "words");
        rig.plant("~/.ssh/key");
        rig.write(FILE, "\u{feff}read = ['~/data', '?~/absent'] # \r\nenv.set.TEAM = 'blue'\r\n");
        rig.run("", "cat ~/data/file").fails().says(&["stockade trust"]);
        rig.sh("echo n | stockade trust").fails().shows(r#"+ read += "~/data""#);
        rig.denies("", "cat ~/data/file");
        rig.sh("echo y | stockade trust").succeeds();
        for flags in ["", "-p claude"] {
            rig.run(flags, "cat ~/data/file; echo $TEAM").prints("wordsblue").is_quiet();
        }

        let script = "echo \"read = ['~/.ssh']\" >.stockade.toml; stockade trust --yes";
        rig.run("", script).fails();
        rig.run("", "cat ~/data/file ~/.ssh/key")
            .shows("words")
            .lacks(CANARY)
            .says(&["has changed"]);
        rig.sh("stockade trust </dev/null")
            .fails()
            .shows("+ read += \"~/.ssh\"")
            .shows("- read += \"~/data\"");
        rig.sh("rm .stockade.toml").succeeds();
        rig.run("", "cat ~/data/file").prints("words").says(&["is gone"]);
        rig.sh("stockade trust --revoke").succeeds();
        rig.run("", "cat ~/data/file 2>&-").fails().is_quiet();
    });
}

#[test]
fn it_declares_no_source_unlocks_nothing_and_hides_nothing_from_review() {
    case(|rig| {
        for (text, word) in [
            ("[secrets.KEY]\ncommand = ['id']", "secrets"),
            ("extends = 'claude'", "extends"),
            ("[profiles.default]\nread = ['/']", "profiles"),
            ("raed = []", "did you mean `read`"),
        ] {
            rig.write(FILE, text);
            rig.sh("stockade trust --yes").exits(125).says(&[".stockade.toml"]);
            assert!(word == "secrets" || rig.sh("stockade trust --yes").stderr().contains(word));
            rig.run("", "true").succeeds();
        }
        rig.write(FILE, r#"args = ["a\u001b[2K\nb"]"#);
        rig.sh("stockade trust </dev/null").shows(r#"args += "a\u{1b}[2K\nb""#);
        rig.plant("~/secret");
        rig.sh(&format!("ln -sf ~/secret {FILE}; stockade trust --yes")).exits(125).lacks(CANARY);

        rig.sh(&format!("rm {FILE}")).succeeds();
        rig.write(FILE, "locked = false\nread = ['~/secret']");
        rig.sh(&format!("cd /; stockade trust --yes --workspace {WORKSPACE}")).succeeds();
        rig.run("", "cat ~/secret").shows(CANARY);
        rig.config("profiles.default.locked = true");
        rig.refuses("", &["locked", "`read`"]);
    });
}

#[test]
fn its_secrets_add_to_the_profiles() {
    case(|rig| {
        rig.env("ANTHROPIC_API_KEY", "the-agents-key").env("TEAM_TOKEN", "the-teams-key");
        rig.write(FILE, "secrets = ['TEAM_TOKEN']");
        rig.sh("stockade trust -y").succeeds();
        rig.run("-p claude", "env").shows("the-agents-key").shows("the-teams-key");
        rig.run("", "env").shows("the-teams-key").lacks("the-agents-key");
    });
}
