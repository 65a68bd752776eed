//! `stockade clean`.

use crate::fixture::{CANARY, case};

const HOMES: &str = "~/.local/state/stockade/homes";

#[test]
fn homes_are_listed_and_only_those_named_are_removed() {
    case(|rig| {
        rig.sh("stockade clean").succeeds().shows("no private homes");
        rig.config("[profiles.a]");
        rig.run("", "head -c 3145728 /dev/urandom > ~/big").succeeds();
        rig.run("-p a", "touch ~/mark").succeeds();
        rig.sh("stockade clean").succeeds().shows("3.0 MiB").shows("profile a in");
        for wrong in ["..", "''", "/home/user", "a"] {
            rig.sh(&format!("cd {HOMES}; stockade clean a-* {wrong}")).exits(125);
        }
        rig.sh(&format!("cd {HOMES}; stockade clean default-*")).succeeds();
        rig.run("", "test ! -e ~/big").succeeds();
        rig.run("-p a", "test -e ~/mark").succeeds();
    });
}

#[test]
fn a_home_in_use_is_kept() {
    case(|rig| {
        for flags in rig.hosts().into_iter().chain(["--exec"]) {
            let script = "touch ~/mark; echo ready; read line; test -e ~/mark";
            let mut job = rig.spawn(&format!("exec stockade run {flags} -- sh -c '{script}'"));
            job.expect("ready");
            rig.sh("stockade clean").shows("(in use)");
            rig.sh("stockade clean --all").succeeds().says(&["in use"]);
            rig.sh(&format!("stockade clean $(ls {HOMES})")).exits(125).says(&["in use"]);
            job.send("\n");
            job.wait().succeeds();
            rig.sh(&format!("stockade clean --all >&2; ls -A {HOMES}")).prints("");
        }
    });
}

#[test]
fn closed_folders_are_removed_and_no_link_is_followed() {
    case(|rig| {
        rig.plant("/srv/keep/a-0123456789abcdef/file");
        let script = "cd; mkdir -p a/b; ln -s /srv/keep a/b/link; chmod 500 a/b; chmod 0 a";
        rig.run("", script).succeeds();
        rig.sh(&format!("chmod 555 /srv/keep; ln -s /srv/keep {HOMES}/b-0123456789abcdef"));
        rig.sh(&format!("stockade clean --all >&2 && ls {HOMES}")).prints("b-0123456789abcdef");
        rig.sh("stockade clean b-0123456789abcdef").exits(125);
        rig.sh(&format!("rm -r {HOMES}; ln -s /srv/keep {HOMES}; stockade clean --all")).exits(125);
        rig.sh("stat -c %a /srv/keep; cat /srv/keep/*/file").prints(&format!("555\n{CANARY}"));
    });
}

#[test]
fn a_launch_that_races_with_clean_keeps_its_home() {
    case(|rig| {
        let cleaner =
            rig.spawn("until test -e /srv/stop; do stockade clean --all; done >/dev/null 2>&1");
        for flags in ["", "--exec"].repeat(15) {
            rig.run(flags, "touch ~/mark && sleep 0.02 && rm ~/mark").succeeds();
        }
        rig.write("/srv/stop", "");
        cleaner.wait();
    });
}
