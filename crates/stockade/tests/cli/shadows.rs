//! A shadow lasts, follows the real file, and never takes its place.

use crate::fixture::{CANARY, Rig, case};

fn secrets() -> String {
    format!("PORT=3000\nAPI_KEY={CANARY}\n")
}

fn mcp(rig: &Rig) {
    rig.write(".mcp.json", format!(r#"{{"env": {{"API_TOKEN": "{CANARY}"}}}}"#));
}

#[test]
fn a_line_that_is_added_inside_lasts_and_the_real_file_is_followed() {
    case(|rig| {
        rig.write(".env", secrets());
        rig.run("", "echo DEBUG=1 >> .env").succeeds().says(&["only inside", ".env"]);
        assert_eq!(rig.read(".env"), secrets());
        rig.sh("sed -i s/3000/4000/ .env").succeeds();
        rig.run("", "cat .env").prints("PORT=4000\n# API_KEY=<secret-hidden>\nDEBUG=1").is_quiet();
        rig.sh(&format!("grep -r {CANARY} ~/.local/state")).exits(1);
        rig.sh("stockade clean --all").succeeds();
        rig.run("", "cat .env").lacks("DEBUG");
    });
}

#[test]
fn where_both_sides_changed_a_file_the_hosts_wins_and_the_other_is_kept() {
    case(|rig| {
        let file = ".claude/settings.local.json";
        rig.write(file, "{}");
        rig.run("", &format!("echo '[1]' > {file}")).succeeds();
        rig.run("", &format!("cat {file}")).prints("[1]").is_quiet();
        rig.write(file, "[2]");
        let said = rig.run("", &format!("cat {file}")).prints("[2]").stderr();
        assert_eq!(rig.read(said.trim_end().rsplit(' ').next().unwrap()), "[1]\n");
    });
}

#[test]
fn a_shadow_that_the_command_ruins_does_not_stop_the_next_launch() {
    case(|rig| {
        rig.write(".env", secrets());
        rig.plant("~/.ssh/key");
        for ruin in [
            "rm $f",
            "rm $f; mkfifo $f",
            "ln -sf ~/.ssh/key $f",
            "rm $f; mkdir $f",
            "truncate -s 1G $f",
        ] {
            rig.run("", &format!("for f in /run/stockade/*/.env /run/stockade/*/config; do test -f $f || exit; {ruin}; done")).succeeds();
            rig.run("", "cat .env && git status -s").succeeds().shows("PORT=3000").lacks(CANARY);
            assert_eq!(rig.read("~/.ssh/key"), CANARY);
        }
    });
}

#[test]
fn no_use_of_git_puts_a_shadow_in_place_of_the_real_file() {
    case(|rig| {
        rig.write(".env", secrets());
        mcp(rig);
        let real = rig.sh("cat .env .mcp.json").stdout();
        for (number, script) in [
            "git add -A",
            "git add -f .",
            "git add -f .env .mcp.json",
            "git stash -qu && git stash pop -q",
            "git stash -qa",
            "git clean -qfdx",
            "echo '!.env' > .gitignore; git add -A",
        ]
        .into_iter()
        .enumerate()
        {
            let commit = "git commit -q --allow-empty -m More; git switch -q main";
            rig.run("", &format!("git switch -qc b{number}; touch new; {script}; {commit}"));
            rig.sh(&format!("git switch -qf b{number}; git reset -q --hard; git switch -qf main"));
            assert_eq!(rig.sh("cat .env .mcp.json").stdout(), real, "{script}");
        }
    });
}

#[test]
fn a_copy_that_is_staged_by_hand_is_reported_until_that_is_undone() {
    case(|rig| {
        rig.write(".env", secrets());
        let script =
            "git update-index --add --cacheinfo 100644 $(git hash-object -w --stdin < .env) .env";
        rig.run("", script).says(&[".env", "git rm --cached"]).lacks(CANARY);
        rig.run("", "true").says(&["git rm --cached"]);
        rig.sh("git rm -qf --cached .env").succeeds();
        rig.run("", "true").is_quiet();
    });
}

#[test]
fn nothing_in_the_index_lifts_a_guard() {
    case(|rig| {
        rig.run(
            "",
            "touch .env .mcp.json; git add .; cp .git/index .git/sharedindex.0; rm .env .mcp.json",
        );
        rig.write(".env", secrets());
        mcp(rig);
        rig.withholds("", "cat .env .mcp.json");

        // A stub is tracked, and the user has filled it in.
        rig.sh(
            "git reset -q; echo API_KEY=changeme > app.env; git add app.env; git commit -qm Stub",
        )
        .succeeds();
        rig.run("", "cat app.env").prints("API_KEY=changeme");
        rig.write("app.env", secrets());
        rig.withholds("", "cat app.env");
        rig.run("", "touch new; git add -A && git commit -qm New").succeeds().is_quiet();
        rig.sh("git show HEAD:app.env").prints("API_KEY=changeme");

        // git has only what a filter made of it.
        rig.write("locked.env", secrets());
        let script = "git config filter.crypt.clean base64; echo 'locked.env filter=crypt' > .gitattributes; git add locked.env";
        rig.sh(script).succeeds();
        rig.withholds("", "cat locked.env");
    });
}

#[test]
fn every_writable_grant_is_guarded() {
    case(|rig| {
        rig.write("~/lib/.env", secrets());
        rig.write("~/lib/.vscode/tasks.json", "{}");
        rig.withholds("--write ~/lib", "cat ~/lib/.env");
        rig.protects(
            "--write ~/lib",
            "~/lib/.vscode/tasks.json",
            "echo >> ~/lib/.vscode/tasks.json",
        );
    });
}

#[test]
fn with_no_state_folder_a_guarded_file_is_read_only() {
    case(|rig| {
        rig.write(".env", secrets());
        rig.as_root("mkdir /srv/ro; mount -t tmpfs -o ro ro /srv/ro");
        rig.env("XDG_STATE_HOME", "/srv/ro");
        rig.withholds("", "cat .env");
        rig.denies("", "echo >> .env");
        rig.denies("", "git config user.name Other");
    });
}
