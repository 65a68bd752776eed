//! The sandbox is built while its plan is still being made, and while the host goes on changing.

use crate::fixture::{CANARY, case, wait_until};

#[test]
fn a_plan_of_many_messages_arrives_whole_with_names_that_are_not_text() {
    case(|rig| {
        let name = r#"/srv/$(printf 'a\377%0200d' $n)"#;
        rig.sh(&format!("for n in $(seq 400); do mkdir {name}; done")).succeeds();
        let long = "x".repeat(100_000);
        rig.env("EDITOR", &long);
        let flags = format!("$(for n in $(seq 400); do echo --read {name}; done)");
        rig.run(&flags, "ls /srv | wc -l; printf %s $EDITOR | wc -c").prints("400\n100000");
    });
}

#[test]
fn a_mount_that_appears_before_the_start_is_there_inside() {
    case(|rig| {
        rig.write("/srv/data/below", "");
        let source = "touch /srv/asked; until test -e /srv/data/above; do sleep 0.01; done; echo a";
        rig.config(format!("[secrets.A_TOKEN]\ncommand = ['/bin/sh', '-c', '{source}']"));
        let job = rig.spawn("stockade run --secret A_TOKEN --read /srv/data -- ls /srv/data");
        wait_until("the source", || rig.exists("/srv/asked"));
        rig.as_root("mount -t tmpfs none /srv/data && touch /srv/data/above");
        job.wait().prints("above");
    });
}

/// The kernel says ENOENT when a rename has just replaced the file that is to take a mount.
#[test]
fn a_file_that_is_replaced_as_it_is_mounted_over_is_still_covered() {
    case(|rig| {
        if !rig.has("strace") {
            return;
        }
        rig.write(".env", format!("API_KEY={CANARY}\n"));
        rig.plant("hidden");
        rig.sh("cat .env hidden").shows(CANARY);
        let trace = "strace -fqq -o /srv/trace -e trace=move_mount";
        let run = "stockade run --hide hidden -- sh -c 'cat .env hidden; echo ran'";
        rig.sh(&format!("{run} && {trace} {run}")).shows("ran");
        let mounts = rig.read("/srv/trace").matches("move_mount(").count();
        let survives = |when: &usize| {
            let inject = format!("-e inject=move_mount:error=ENOENT:when={when}");
            rig.sh(&format!("{trace} {inject} {run}")).lacks(CANARY).stdout().contains("ran")
        };
        // The others are mounts in folders of our own, which nobody replaces.
        let survived = (1..=mounts).filter(survives).count();
        assert!(survived >= [".env", ".git/config", "hidden"].len(), "{survived} of {mounts}");
    });
}

#[test]
fn the_command_keeps_every_processor_however_long_the_parent_pauses() {
    case(|rig| {
        let all = rig.sh("nproc").stdout();
        if !rig.has("strace") || !rig.can(all.trim() != "1", "there is only one processor") {
            return;
        }
        let pause = "-e inject=sched_setaffinity:delay_enter=200000:when=2";
        rig.sh(&format!("strace -qq -o /dev/null {pause} stockade run -- nproc"))
            .prints(all.trim());
    });
}

#[test]
fn a_start_that_fails_or_begins_again_leaves_no_orphan() {
    const ADOPT: &str = "
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
status = subprocess.run(sys.argv[1:]).returncode
try:
    os.wait()
    print(status, 'orphans')
except ChildProcessError:
    print(status, 'none')";
    case(|rig| {
        if !rig.has("python3") || !rig.has_landlock(2) {
            return;
        }
        rig.write("adopt.py", ADOPT);
        rig.sh("python3 adopt.py sh -c 'sleep 0.1 &'").prints("0 orphans");
        for (arguments, status) in [
            ("--without proc --read /nonexistent -- true", 125),
            ("--without proc --hide /sys -- true", 0),
            ("--without proc -- nosuch", 127),
            ("--without namespaces -- nosuch", 127),
        ] {
            rig.sh(&format!("python3 adopt.py stockade run {arguments}"))
                .prints(&format!("{status} none"));
        }
    });
}
