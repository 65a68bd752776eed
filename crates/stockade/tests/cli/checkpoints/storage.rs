//! How much checkpoints keep, and for how long.

use super::{STORE, assert_state, ids, launch, state, undo};
use crate::fixture::{Caller, Rig, case, case_as, wait_until};

fn kibibytes(rig: &Rig) -> u64 {
    rig.sh(&format!("du -sk {STORE} | cut -f1")).stdout().trim().parse().unwrap()
}

#[test]
fn each_content_is_kept_once() {
    case(|rig| {
        rig.sh("head -c 3M /dev/urandom > one; cp one two; cp -a . /srv/other").succeeds();
        launch(rig, "cp one three; touch one").succeeds();
        rig.run("--checkpoint --workspace /srv/other", "rm one").succeeds();
        assert!((3072..4096).contains(&kibibytes(rig)));
        rig.sh("stockade checkpoints").shows(&ids(rig)[1]).lacks(&ids(rig)[0]);
        undo(rig, "--workspace /srv/other");
        rig.sh("cmp one /srv/other/one").succeeds();
    });
}

#[test]
fn the_oldest_go_when_the_store_is_too_large_or_they_are_too_old() {
    case(|rig| {
        rig.config("checkpoints.max_size = '4M'");
        let mut taken = Vec::new();
        for _ in 0..5 {
            launch(rig, "head -c 1M /dev/urandom > data").succeeds();
            taken.insert(0, ids(rig).remove(0));
            assert!(kibibytes(rig) <= 4096);
        }
        assert_eq!(ids(rig), taken[..2]);
        undo(rig, "");
        undo(rig, &taken[1]).shows("Undone");

        rig.config("checkpoints.max_age = '1ms'");
        let running = rig.start("--checkpoint");
        let in_use = ids(rig);
        assert_eq!(in_use.len(), 1);
        running.exec("", "rm README.md").succeeds();
        launch(rig, "true").succeeds();
        assert!(ids(rig).contains(&in_use[0]) && kibibytes(rig) < 2048);
        running.stop();
        undo(rig, &in_use[0]);
        assert!(rig.exists("README.md"));
    });
}

#[test]
fn a_launch_that_writes_more_than_fits_can_still_be_undone() {
    case(|rig| {
        rig.config("checkpoints.max_size = '1M'");
        launch(rig, "rm README.md; git commit -qam Gone; for own in a b c; do head -c 2M /dev/urandom > $own; done")
            .says(&["3 files added"]);
        rig.sh("stockade diff").shows("1 commit added");
        undo(rig, "").shows("no room").lacks("renamed");
        rig.sh("git fsck 2>&1; git log --format=%s").prints("Start");
        assert!(rig.exists("README.md") && rig.exists("a") && kibibytes(rig) <= 1024);

        rig.sh("rm a b c").succeeds();
        launch(rig, "head -c 2M /dev/urandom > README.md").succeeds();
        rig.sh("stockade diff").shows("[no copy: there was no room for it] README.md");
        rig.sh("stockade undo </dev/null").shows("as it is now:\n  README.md");
    });
}

#[test]
fn clean_removes_those_that_are_not_in_use() {
    case(|rig| {
        launch(rig, "head -c 1M /dev/urandom > data").succeeds();
        launch(rig, "rm data").succeeds();
        let running = rig.start("--checkpoint");
        let all = ids(rig);
        rig.sh("stockade clean").shows("Checkpoints: 3, in 1.");
        rig.sh(&format!("stockade clean {}", all[0])).exits(125).says(&["in use"]);
        rig.sh(&format!("stockade clean {}", all[2]))
            .prints(&format!("removed checkpoint {}", all[2]));
        assert!(kibibytes(rig) > 1024);
        rig.sh("stockade clean --checkpoints").succeeds();
        assert!(ids(rig) == all[..1] && kibibytes(rig) < 1024);
        running.stop();
        wait_until("all is removed", || {
            rig.sh("stockade clean --all").status.success() && ids(rig).is_empty()
        });
        rig.sh(&format!("find {STORE}/v1/objects -type f")).prints("");
    });
}

#[test]
fn a_bad_limit_is_named() {
    case(|rig| {
        for (line, word) in [
            ("max_size = 5", "64K"),
            ("max_age = 'soon'", "90s"),
            ("max_age = 14", "14d"),
            ("max_age = '14'", "14d"),
            ("remade = ['a/b']", "names of folders"),
            ("size = '1G'", "max_size"),
        ] {
            rig.config(format!("[checkpoints]\n{line}"));
            rig.refuses("--checkpoint", &["config.toml", word]);
        }
    });
}

/// Enough for packs: 3,000 different files in `many`, and as many objects in git.
const MANY: &str = "mkdir many; seq -f 'line %g' 3000 | split -l 1 -a 4 - many/; git add many; git -c gc.auto=0 commit -qm Many";

#[test]
fn many_small_files_are_packed_once_and_come_back() {
    case(|rig| {
        rig.sh(MANY).succeeds();
        let before = state(&rig.path("."));
        launch(rig, "cp -a many more; git reset -q --hard HEAD~; rm -r .git/objects/??").succeeds();
        rig.sh(&format!("test $(find {STORE} -type f | wc -l) -lt 2000")).succeeds();
        rig.sh(&format!("grep -rahoE 'line 2999' {STORE}")).prints("line 2999");
        rig.sh("stockade diff").shows("-line 2999").shows("+line 2999").shows(" Many");
        undo(rig, "");
        assert_state(rig, ".", &before, "");
        rig.sh("git fsck 2>&1").succeeds().prints("");
    });
}

#[test]
fn what_only_a_removed_checkpoint_held_leaves_its_pack() {
    case(|rig| {
        rig.sh(MANY).succeeds();
        launch(rig, "rm many/*[a-m]").succeeds();
        let before = state(&rig.path("."));
        launch(rig, "rm -r many").succeeds();
        let kept = format!("grep -rahoE 'line [0-9]+$' {STORE} | wc -l");
        rig.sh(&kept).prints("3000");
        rig.sh(&format!("stockade clean {}", ids(rig)[1])).succeeds();
        rig.sh(&kept).prints("1495");
        undo(rig, "");
        assert_state(rig, ".", &before, "");
        rig.sh(&format!("stockade clean --checkpoints >/dev/null; find {STORE} -name '*.pack'"))
            .prints("");
    });
}

#[test]
fn packed_files_count_as_what_they_take() {
    case(|rig| {
        rig.config("checkpoints.max_size = '4M'");
        rig.sh(MANY).succeeds();
        launch(rig, "rm -r many").succeeds();
        launch(rig, "true").succeeds();
        assert!(ids(rig).len() == 2 && kibibytes(rig) <= 4096);
    });
}

#[test]
fn a_lost_copy_is_taken_again_and_a_damaged_one_costs_only_its_file() {
    case(|rig| {
        rig.sh(&format!("{MANY}; sleep 0.1")).succeeds();
        let before = state(&rig.path("."));
        launch(rig, "true").succeeds();
        // As after a loss of power.
        rig.sh(&format!("truncate -s 0 $(grep -rlaE 'line [0-9]+$' {STORE})")).succeeds();
        launch(rig, "rm -r many").succeeds();
        undo(rig, "");
        assert_state(rig, ".", &before, "");

        launch(rig, "rm -r many").succeeds();
        rig.sh(&format!("sed -i 's/line 2000$/lime 2000/' $(grep -rla 'line 2000$' {STORE})"))
            .succeeds();
        rig.sh("stockade undo --yes")
            .exits(125)
            .says(&["1 file did not"])
            .shows("damaged:\n  many/acyx");
        rig.sh("ls -A many | wc -l").prints("2999");
    });
}

#[test]
fn on_a_small_disk_nothing_needs_room_twice_and_a_failed_clean_is_finished_later() {
    case_as(&[Caller::User], |rig| {
        let own = format!("-o size=6500k,uid={0},gid={0}", rig.uid);
        rig.as_root(&format!("mkdir /srv/disk; mount -t tmpfs {own} disk /srv/disk"));
        rig.env("XDG_STATE_HOME", "/srv/disk/state");
        launch(rig, "head -c 3500k /dev/urandom > a; head -c 1000k /dev/urandom > b")
            .says(&["2 files added"]);

        rig.sh(&format!("stockade clean --checkpoints; rm a b; {MANY}")).succeeds();
        launch(rig, "rm many/*[a-m]").succeeds();
        launch(rig, "true").succeeds();
        let (old, kept) = (&ids(rig)[1], "grep -rahoE 'line [0-9]+$' /srv/disk/state | wc -l");
        // A full disk would have room again once the first objects are gone.
        rig.sh("chmod a-w /srv/disk/state/stockade/checkpoints/v1/packs").succeeds();
        rig.sh(&format!("stockade clean {old}")).exits(125).says(&["cannot tidy"]);
        rig.sh("chmod u+w /srv/disk/state/stockade/checkpoints/v1/packs").succeeds();
        launch(rig, "true").succeeds();
        rig.sh(kept).prints("1495");
    });
}
