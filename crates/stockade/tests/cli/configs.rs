//! Several config files, and the folders that a locked profile may be pointed at.

use crate::fixture::{CANARY, case};

const BOTH: &str = "--config /srv/first --config /srv/second";

#[test]
fn each_config_adds_to_the_last_and_all_are_read_only() {
    case(|rig| {
        rig.config("profiles.default.env.set.USERS = 'own'");
        rig.write("/srv/first", "profiles.default.env.set = { A = '1', B = '1' }");
        rig.write("second", "profiles.default.env.set.B = '2'\nprofiles.more.extends = 'default'");
        let flags = "--config /srv/first --config second";
        rig.run(flags, "echo $A$B$USERS").prints("12");
        rig.sh(&format!("stockade profiles {flags}")).shows("more");
        rig.refuses("--config /srv/first --config /srv/absent", &["/srv/absent"]);
        rig.protects(flags, "second", "echo >>second");
    });
}

#[test]
fn a_lock_holds_although_its_file_needs_a_profile_from_a_later_one() {
    case(|rig| {
        rig.write("/srv/second", "profiles = { team = {}, ci.read = ['/srv'] }");
        for first in ["job.extends = 'team'\n[profiles.ci]", "[profiles.ci]\nextends = 'team'"] {
            rig.write("/srv/first", format!("[profiles]\n{first}\n"));
            rig.run(&format!("{BOTH} -p ci"), "cat /srv/second").succeeds();
            rig.write("/srv/first", format!("[profiles]\n{first}\nlocked = true"));
            rig.refuses(&format!("{BOTH} -p ci"), &["/srv/first", "team"]);
        }
    });
}

#[test]
fn a_later_config_cannot_widen_what_an_earlier_one_locked() {
    case(|rig| {
        let first = "[profiles.shut]\nextends = 'default'\ncommands = ['sh', 'echo']\nsecrets = ['KEY']\nmask = true\nnet.mode = 'none'\nlimits.memory = '1G'\nworkspace = 'read'\n";
        rig.env("OTHER", "a-made-up-value");
        for (later, flags, key) in [
            ("profiles.shut.read = ['/srv']", "", "profiles.shut.read"),
            ("profiles.default.write = ['/srv']", "", "profiles.default.write"),
            (
                "profiles.child = { extends = 'shut', gpu = false, workspace = 'write' }",
                "-p child",
                "workspace",
            ),
            ("profiles.shut.secrets = 'all'", "", "secrets"),
            ("profiles.shut.secrets = 'offered'", "", "secrets"),
            ("profiles.shut.mask = false", "", "mask"),
            ("profiles.shut.net.mode = 'host'", "", "net.mode"),
            ("profiles.shut.env.inherit = 'all'", "", "env.inherit"),
            ("profiles.shut.limits.memory = '2G'", "", "limits.memory"),
            ("profiles.shut.workspaces = ['/srv/*']", "", "workspaces"),
            ("profiles = { open = {}, shut.extends = 'open' }", "", "extends"),
            ("profiles.open.commands = ['sh', 'echo']", "", "commands"),
            ("secrets.KEY.env = 'OTHER'", "", "secrets.KEY"),
        ] {
            rig.write("/srv/second", later);
            rig.write("/srv/first", first);
            rig.run(&format!("{BOTH} {flags}"), "true").succeeds();
            rig.write("/srv/first", format!("{first}locked = true"));
            rig.refuses(&format!("{BOTH} {flags}"), &["/srv/second", key, "locked"]);
        }
        rig.write("/srv/second", "profiles.other.read = ['/srv']\n[profiles.shut]\nlocked = false\nhide = ['README.md']\nsecrets = []\nlimits.memory = '500M'");
        rig.denies(BOTH, "cat README.md");
        rig.refuses(&format!("{BOTH} --read /srv"), &["locked"]);
    });
}

#[test]
fn workspaces_lists_what_a_locked_profile_may_be_pointed_at() {
    case(|rig| {
        rig.plant("/srv/private/key");
        rig.write("/srv/work/a/.env", format!("API_KEY={CANARY}"));
        rig.sh("cd /srv/work; git init -q a; mkdir a/sub home ~/listed; ln -s ../private link")
            .succeeds();
        rig.config("[profiles.default]\nlocked = true\nworkspaces = ['/srv/work/*', '~/listed']");
        rig.run("--workspace /srv/work/a --home /srv/work/home", "cat .env; touch made ~/made")
            .succeeds()
            .lacks(CANARY);
        assert!(rig.exists("/srv/work/a/made") && rig.exists("/srv/work/home/made"));
        rig.run("--workspace /srv/work/a/sub", "pwd").prints("/srv/work/a/sub");
        rig.run("--workspace ~/listed", "pwd").prints("/home/user/listed");
        for folder in
            ["/srv/private", "/srv/work", "/srv/work/link", "/srv/work/a/../../private", "."]
        {
            rig.refuses(&format!("--workspace {folder}"), &["--workspace", "locked"]);
            rig.refuses(&format!("--home {folder}"), &["--home", "locked"]);
        }
        for flags in [
            "--workspace /srv/work/a/.git/hooks",
            "--home /srv/work/a/.git/hooks",
            "--home /srv/work/a",
            "--workspace /srv/work/a --read /srv/work/home",
        ] {
            rig.refuses(flags, &["locked"]);
        }
    });
}

#[test]
fn a_later_config_makes_no_secret_ordinary() {
    case(|rig| {
        rig.env("FIRST", CANARY).env("SECOND", "a-made-up-value");
        rig.write(
            "/srv/first",
            "secrets.DB.env = 'FIRST'\nprofiles.default = { locked = true, secrets = ['SECOND'] }",
        );
        rig.write("/srv/second", "secrets.DB.env = 'OTHER'");
        rig.refuses(BOTH, &["secrets.DB", "locked"]);
        rig.write("/srv/second", "profiles.default.secrets = []");
        rig.refuses(&format!("{BOTH} -e SECOND"), &["locked"]);
    });
}

#[test]
fn a_listed_folder_becomes_a_home_only_while_it_is_empty() {
    case(|rig| {
        rig.plant("/srv/work/full/repository/.env");
        rig.sh("mkdir /srv/work/empty /srv/work/a").succeeds();
        rig.config("[profiles.default]\nlocked = true\nworkspaces = ['/srv/work/*']");
        rig.refuses("--home /srv/work/full", &["--home", "empty"]);
        rig.refuses("--home /srv/work/a --workspace /srv/work/a", &["--home", "workspace"]);
        rig.run("--home /srv/work/empty", "git init -q ~/clone").succeeds();
        rig.run("--home /srv/work/empty", "ls ~").shows("clone");
    });
}
