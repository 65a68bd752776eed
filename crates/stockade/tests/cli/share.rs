//! `--share`, under Landlock alone. `cargo xtask e2e` shows it in Docker.

use crate::fixture::{CANARY, LANDLOCK_ONLY, case};

#[test]
fn each_word_opens_its_folders_and_no_others() {
    case(|rig| {
        let jobs = [
            ("tmp", "touch /tmp/a /var/tmp/a && test -z \"$TMPDIR\""),
            ("shm", "python3 -c 'import multiprocessing as m; m.Pool(2).map(abs, [1])'"),
            ("pts", "python3 -c 'import os; a, b = os.openpty(); open(os.ttyname(b))'"),
        ];
        for (word, _) in jobs.iter().filter(|_| rig.has_landlock(2) && rig.has("python3")) {
            let folder = if *word == "tmp" { "/tmp".into() } else { format!("/dev/{word}") };
            rig.sh(&format!("stockade why {LANDLOCK_ONLY} {folder}"))
                .shows(&format!("--share {word} (then"));
            for (needed, job) in jobs {
                let outcome = rig.run(&format!("{LANDLOCK_ONLY} --share {word}"), job);
                assert_eq!(outcome.status.success(), needed == *word, "--share {word}: {outcome}");
            }
        }
    });
}

#[test]
fn with_namespaces_it_changes_nothing_and_without_them_the_rest_still_holds() {
    case(|rig| {
        rig.plant("/tmp/file");
        rig.plant("~/.ssh/key");
        rig.config("profiles.default.share = ['tmp', 'shm', 'pts']");
        rig.withholds("", "cat /tmp/file");
        if rig.has_landlock(2) {
            rig.run(LANDLOCK_ONLY, "cat /tmp/file").prints(CANARY);
            rig.withholds(LANDLOCK_ONLY, "cat /home/user/.ssh/key");
            let daemon = rig.listen("/tmp/daemon.sock");
            rig.denies(LANDLOCK_ONLY, "probe connect /tmp/daemon.sock");
            drop(daemon);
            rig.sh(&format!("stockade selftest {LANDLOCK_ONLY}")).succeeds();
        }
    });
}
