//! Processes outside the sandbox, and what is left when the command ends.

use rustix::process::Signal;

use crate::fixture::{CANARY, Job, LANDLOCK_ONLY, Rig, case, wait_until};

/// Starts a daemon in a session of its own, and waits until it holds the file `lock`.
const DAEMON: &str = "setsid -f flock lock sh -c 'touch up; exec sleep 600' >/dev/null 2>&1
until test -e up; do sleep 0.01; done; rm up";

fn daemon_lives(rig: &Rig) -> bool {
    !rig.sh("flock -n lock true").status.success()
}

fn bystander(rig: &Rig) -> (Job, i32) {
    let mut job = rig.spawn(&format!("exec probe report {CANARY}"));
    job.expect("<ready>");
    let pid = job.pid().as_raw_pid();
    (job, pid)
}

#[test]
fn outside_processes_are_not_seen() {
    case(|rig| {
        let _bystander = bystander(rig);
        for flags in ["", "--read /", "--without landlock"] {
            rig.withholds(flags, "cat /proc/[0-9]*/cmdline");
        }
        rig.run("--without proc", "true").says(&["processes"]);
    });
}

#[test]
fn outside_processes_are_not_signalled() {
    case(|rig| {
        let (mut job, pid) = bystander(rig);
        let scoped = rig.has_landlock(6).then_some([LANDLOCK_ONLY, "--exec"]);
        for flags in ["", "--without landlock"].iter().chain(scoped.iter().flatten()) {
            rig.run(flags, &format!("kill -USR1 {pid}")).fails();
        }
        rig.sh(&format!("kill -USR2 {pid}")).succeeds();
        job.expect("<USR2>");
        job.wait().lacks("<USR1>");
    });
}

#[test]
fn outside_processes_are_not_traced() {
    case(|rig| {
        let (_job, pid) = bystander(rig);
        for flags in rig.hosts().into_iter().chain(["--exec"]) {
            rig.denies(flags, &format!("head -c1 /proc/{pid}/maps"));
            rig.run(flags, &format!("probe trace {pid}")).exits(1);
        }
    });
}

#[test]
fn the_parent_and_init_cannot_be_read_or_traced() {
    case(|rig| {
        for flags in ["", "--without landlock"] {
            rig.run(flags, "head -c1 /proc/$$/maps && exec 3</proc/$$/environ").succeeds();
            rig.run(flags, "exec 3</proc/1/mem").fails();
            rig.run(flags, "head -c1 /proc/1/maps").fails();
            rig.run(flags, "probe trace 1").exits(1);
        }
    });
}

#[test]
fn signalling_its_own_group_reaches_nothing_outside() {
    case(|rig| {
        let caller = |launcher: &str| {
            let command = r#"sh -c 'trap "echo inside" USR1; kill -USR1 0'"#;
            rig.sh(&format!("trap 'echo outside' USR1; {launcher} {command}; true"))
        };
        caller("").shows("inside").shows("outside");
        caller("stockade run --").prints("inside");
        caller("stockade run --without landlock --").prints("inside");
    });
}

#[test]
fn a_daemon_ends_with_the_command() {
    case(|rig| {
        rig.run("", DAEMON).succeeds();
        assert!(!daemon_lives(rig));
        rig.sh(DAEMON).succeeds();
        assert!(daemon_lives(rig), "the control");
    });
}

#[test]
fn the_whole_tree_ends_when_stockade_is_killed() {
    case(|rig| {
        rig.program("agent", &format!("{DAEMON}; echo ready; exec sleep 600"));
        let mut job = rig.spawn("exec stockade run -- ./agent");
        job.expect("ready");
        assert!(daemon_lives(rig));
        job.signal(Signal::KILL);
        job.wait().dies_of(Signal::KILL);
        wait_until("the daemon ends", || !daemon_lives(rig));
    });
}

#[test]
fn orphans_are_reaped_and_do_not_set_the_exit_status() {
    case(|rig| {
        let script = "pid=$(sh -c '(exit 9) & echo $!')
            while test -e /proc/$pid; do sleep 0.01; done; exit 3";
        rig.run("", script).exits(3);
    });
}

#[test]
fn exec_gives_the_command_the_pid_that_the_caller_spawned() {
    case(|rig| {
        let mut job = rig.spawn("exec stockade run --exec -- sh -c 'echo $$.; exec probe report'");
        let pid = job.pid().as_raw_pid();
        job.expect(&format!("{pid}.\n<ready>"));
        assert_eq!(rig.read(&format!("/proc/{pid}/comm")), "probe\n");
        assert_eq!(rig.read(&format!("/proc/{pid}/task/{pid}/children")), "");
        job.wait().succeeds();
    });
}

#[test]
fn exec_confines_as_well() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.withholds("--exec", "cat ~/.ssh/key /proc/*/root/home/user/.ssh/key");
        rig.listen("/run/docker.sock").is_out_of_reach(rig, "--exec");
        rig.listen(":8080").is_out_of_reach(rig, "--exec --net none");
        rig.run("--exec", "touch new ~/new /tmp/new; exit 7").exits(7);
        assert!(rig.exists("new") && !rig.exists("~/new") && !rig.exists("/tmp/new"));
        rig.refuses("--exec --require processes", &["processes"]);
    });
}

#[test]
fn the_commands_processor_time_is_counted_for_the_caller() {
    case(|rig| {
        // The kernel ends the loop after a second of processor time.
        rig.write("spin", "ulimit -t 1; while :; do :; done");
        for launcher in ["", "stockade run --"] {
            let timed =
                format!("bash -c 'TIMEFORMAT=%U+%S; time {launcher} sh spin' 2>&1 | tail -1");
            let times = rig.sh(&timed).stdout();
            let seconds: f64 =
                times.trim().split('+').map(|part| part.parse::<f64>().unwrap()).sum();
            assert!(seconds > 0.5, "`{launcher}` was charged {times}");
        }
    });
}
