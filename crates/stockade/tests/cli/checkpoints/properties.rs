//! For seeded trees and seeded damage, undo gives back the same bytes, modes and links.

use super::{assert_state, ids, launch, state, undo};
use crate::fixture::{Caller, Random, Rig, case_as, case_for_each};

const SEEDS: u64 = 4;
const ROUNDS: usize = 4;

/// Few enough that they collide.
const NAMES: &str = r"
a
b
a
b
two words
-n
\377\376
line\nbreak";

/// `$p` and `$q` are paths, and `$n` is a number. Many fail in some states.
const GROWTH: &str = r#"
    echo $n > "$p"
    echo $n >> "$p"
    : > "$p"
    seq 60000 > "$p"; echo $n >> "$p"
    mkdir -p "$p"
    mkdir -p "$p"; echo $n > "$p/a"
    mkdir -p "$p/b"; echo $n > "$p/b/a"
    ln -sT "$q" "$p"
    ln -sT /srv/outside "$p"
    ln -T "$q" "$p"
    test -L "$p" || chmod 555 "$p"
    test -L "$p" || chmod 2750 "$p"
    git add -A; git commit -qm $n
    git branch b$n
    git gc -q"#;

const DAMAGE: &str = r#"
    rm -rf "$p"
    mv -T "$p" "$q"
    rm -rf "$p"; mkdir -p "$p/a"
    rm -rf "$p"; echo $n > "$p"
    rm -rf "$p"; ln -s /srv/outside "$p"
    rm -rf "$p"; mkfifo "$p"; rm "$q"
    chmod 0 "$p"
    chmod -R a-w "$p"
    touch -r "$p" /tmp/time; printf X | dd conv=notrunc of="$p"; touch -r /tmp/time "$p"
    for file in $(find .git/objects -type f); do chmod u+w $file; : > $file; done
    git reset -q --hard HEAD~1; git reflog expire --expire=now --all; git gc -q --prune=now
    git switch -qc new$n; git commit -q --allow-empty -m $n
    git clean -qfdx
    git init -q "$p"
    rm -rf .git
    rm -rf ./* ./.*"#;

fn script(random: &mut Random, steps: usize, tables: &[&str]) -> String {
    let mut text =
        String::from("exec 2>/dev/null; export GIT_CONFIG_PARAMETERS=\"'maintenance.auto=0'\"\n");
    for _ in 0..steps {
        let [p, q] = [(); 2].map(|()| {
            let names: Vec<_> = (0..=random.below(2)).map(|_| random.line(NAMES)).collect();
            format!("$(printf './{}')", names.join("/"))
        });
        let table = tables[random.below(tables.len())];
        // A write to a FIFO would wait for ever.
        let line = format!(r#"test -p "$p" || ({})"#, random.line(table));
        text += &format!("p={p} q={q} n={}; {line}\n", random.below(1000));
    }
    text + "true"
}

const GIT_STATE: &str = "git fsck --full --no-dangling 2>&1 && git for-each-ref && git ls-files -s";

#[test]
fn undo_gives_back_any_tree_after_any_damage_and_can_itself_be_undone() {
    let seeds = || (0..SEEDS).map(|seed| seed.to_string()).collect();
    case_for_each(&[Caller::User, Caller::Root], seeds, |rig, seed| {
        let mut random = Random(seed.parse::<u64>().unwrap() + u64::from(rig.uid));
        for _ in 0..ROUNDS {
            rig.sh("mkdir -p /srv/outside").succeeds();
            rig.sh(&script(&mut random, 25, &[GROWTH])).succeeds();
            let (before, git) = (state(&rig.path("")), rig.sh(GIT_STATE).succeeds().stdout());
            let outside = state("/srv/outside".as_ref());
            let damage = script(&mut random, 12, &[GROWTH, DAMAGE, DAMAGE]);
            launch(rig, &damage).succeeds();
            let (launch_id, damaged) = (ids(rig).remove(0), state(&rig.path("")));
            assert_ne!(damaged, before, "the control: {damage}");
            rig.sh("stockade diff").succeeds();

            let context = format!("{damage}\n{}", undo(rig, "").stdout());
            assert_state(rig, "", &before, &context);
            assert_state(rig, "/srv/outside", &outside, &context);
            assert_eq!(rig.sh(GIT_STATE).succeeds().stdout(), git);

            // A FIFO has no copy to come back from.
            if !damage.contains("mkfifo") {
                undo(rig, &ids(rig)[0]);
                assert_state(rig, "", &damaged, &context);
                undo(rig, &launch_id);
                assert_state(rig, "", &before, &context);
            }
        }
    });
}

fn plant_every_kind(rig: &Rig) {
    let script = "mkdir -p folder/inner shut empty; echo 1 > folder/inner/file; echo 2 > shut/file; \
        echo 3 > file; echo 4 > edited; ln -s file link; chmod 555 shut";
    rig.sh(script).succeeds();
}

const EVERY_DAMAGE: &str = "rm -r folder file link empty; echo 5 > folder; mkdir -p file/inner; \
    echo 6 > file/inner/new; chmod 0 file/inner; ln -s edited link; echo 7 >> edited; chmod 0 edited; \
    chmod 755 shut; rm shut/file; chmod 555 shut; git commit -q --allow-empty -m New";

#[test]
fn an_undo_that_is_killed_at_any_step_can_be_run_again() {
    case_as(&[Caller::User], |rig| {
        if !rig.has("strace") {
            return;
        }
        plant_every_kind(rig);
        let before = state(&rig.path(""));
        for calls in ["?renameat,?renameat2", "unlinkat", "fchownat", "?chmod,?fchmodat"] {
            // Only the first thread is traced, which makes the steps.
            let is_killed_at = |number: &usize| {
                launch(rig, EVERY_DAMAGE).succeeds();
                let kill =
                    format!("strace -o /dev/null -e inject={calls}:signal=KILL:when={number}");
                let first = rig.sh(&format!("set -f; {kill} stockade undo --yes"));
                let context = format!("{calls} {number}: {}", undo(rig, "").stdout());
                assert_state(rig, "", &before, &context);
                !first.status.success()
            };
            let stride = if calls == "unlinkat" { 2 } else { 1 };
            assert!((1..).step_by(stride).take_while(is_killed_at).count() > 3, "{calls}");
        }
        rig.sh("git fsck").succeeds();
    });
}

#[test]
fn a_full_disk_loses_nothing() {
    case_as(&[Caller::User], |rig| {
        let own = format!("-o size=8m,uid={0},gid={0}", rig.uid);
        rig.as_root(&format!("mkdir /srv/disk; mount -t tmpfs {own} disk /srv/disk"));
        rig.sh("cp -a ~/project /srv/disk; cd /srv/disk/project; seq 200000 > data").succeeds();
        let (top, fill) = ("/srv/disk/project", "cat /dev/zero > /srv/disk/filler");
        let (flags, before) = (format!("--checkpoint --workspace {top}"), state(top.as_ref()));
        let again = format!("stockade undo --yes --workspace {top}");

        // The workspace's disk fills up halfway through the undo.
        rig.run(&flags, "rm -rf data .git; echo new > README.md");
        rig.sh(fill).fails();
        rig.sh(&again).exits(125).says(&["No space", "free some space"]);
        rig.sh(&format!("rm /srv/disk/filler; {again}")).succeeds();
        assert_state(rig, top, &before, "");

        // The store's disk is full before the launch, at its end, and before the undo.
        rig.env("XDG_STATE_HOME", "/srv/disk/state");
        rig.sh(&format!(
            "stockade run --workspace {top} -- true; {fill}; truncate -s -100K /srv/disk/filler"
        ))
        .succeeds();
        rig.refuses(&flags, &["cannot take a checkpoint", "No space"]);
        assert!(ids(rig).is_empty());
        rig.sh("rm /srv/disk/filler").succeeds();
        rig.run(&flags, "rm data; echo new > README.md; cat /dev/zero > filler")
            .shows("is not recorded");
        let damaged = state(top.as_ref());
        rig.sh(&again).exits(125).says(&["free some space"]);
        assert_state(rig, top, &damaged, "");
        rig.sh(&format!("rm {top}/filler; {again}")).succeeds();
        assert_state(rig, top, &before, "");
    });
}
