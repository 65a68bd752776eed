//! Exit statuses, signals and `--status-fd`: what a program that starts stockade relies on.

use rustix::process::{Signal, kill_process_group};

use crate::fixture::{CANARY, LANDLOCK_ONLY, STATUS, case, events, wait_until};

#[test]
fn the_exit_status_is_the_commands_own() {
    case(|rig| {
        for flags in rig.hosts().into_iter().chain(["--exec"]) {
            for code in [0, 1, 42, 125, 127, 137, 255] {
                rig.run(flags, &format!("exit {code}")).exits(code);
            }
        }
    });
}

#[test]
fn stockade_dies_of_the_signal_that_ended_the_command() {
    case(|rig| {
        for flags in rig.hosts().into_iter().chain(["--exec"]) {
            for signal in [Signal::TERM, Signal::KILL, Signal::INT, Signal::SEGV, Signal::PIPE] {
                let script = format!("ulimit -c 0; kill -{} $$", signal.as_raw());
                rig.run(flags, &script).dies_of(signal);
            }
        }
        rig.sh("ls").prints("README.md");
    });
}

#[test]
fn a_command_that_cannot_be_executed_gives_126() {
    case(|rig| {
        rig.sh("mkdir folder").succeeds();
        for flags in ["", "--exec"] {
            for command in ["./README.md", "./folder"] {
                rig.sh(&format!("stockade run {flags} -- {command}")).exits(126).says(&[command]);
            }
        }
    });
}

#[test]
fn a_command_that_is_not_found_gives_127() {
    case(|rig| {
        rig.program("here", "true");
        for flags in ["", "--exec"] {
            for command in ["no-such-command", "./absent", "/absent/command", "here"] {
                rig.sh(&format!("stockade run {flags} -- {command}")).exits(127).says(&[command]);
            }
        }
    });
}

#[test]
fn each_signal_reaches_the_command_once() {
    case(|rig| {
        let signals = [
            (Signal::HUP, "<HUP>"),
            (Signal::INT, "<INT>"),
            (Signal::QUIT, "<QUIT>"),
            (Signal::TERM, "<TERM>"),
            (Signal::USR1, "<USR1>"),
            (Signal::USR2, "<USR2>"),
            (Signal::ALARM, "<ALRM>"),
            (Signal::WINCH, "<WINCH>"),
        ];
        let expected = format!("<ready>{}", signals.map(|(_, name)| name).concat());
        let _sandbox = rig.start("--name it");
        let runs = rig.hosts().into_iter().map(|flags| format!("run {flags}"));
        for launcher in runs.chain(["exec it".into()]) {
            for send in [rustix::process::kill_process, kill_process_group] {
                let mut job = rig.spawn(&format!("exec stockade {launcher} -- probe report"));
                job.expect("<ready>");
                for (signal, name) in signals {
                    send(job.pid(), signal).unwrap();
                    job.expect(name);
                }
                job.wait().prints(&expected);
            }
        }
    });
}

#[test]
fn sigterm_lets_the_command_finish_its_work() {
    case(|rig| {
        rig.program(
            "agent",
            "trap 'touch saved; exit 3' TERM; echo ready; while :; do sleep 0.01; done",
        );
        let mut job = rig.spawn("exec stockade run -- ./agent");
        job.expect("ready");
        job.signal(Signal::TERM);
        job.wait().exits(3);
        assert!(rig.exists("saved"));
    });
}

#[test]
fn sigterm_ends_a_command_that_does_not_handle_it() {
    case(|rig| {
        let mut job = rig.spawn("exec stockade run -- sh -c 'echo ready; exec sleep 600'");
        job.expect("ready");
        job.signal(Signal::TERM);
        job.wait().dies_of(Signal::TERM);
    });
}

#[test]
fn ignored_and_blocked_signals_are_as_the_caller_left_them() {
    case(|rig| {
        let show = "grep -E '^Sig(Ign|Blk)' /proc/self/status";
        rig.sh("trap '' QUIT; stockade start --name it").succeeds();
        for setting in ["", "trap '' HUP INT;", "trap '' PIPE;", "trap '' CHLD;"] {
            let mut outcomes =
                ["", "stockade run --", "stockade run --exec --", "stockade exec it --"]
                    .into_iter()
                    .map(|launcher| {
                        rig.sh(&format!("bash -c \"{setting} exec {launcher} {show}\""))
                            .succeeds()
                            .stdout()
                    });
            let outside = outcomes.next().unwrap();
            outcomes.for_each(|inside| assert_eq!(inside, outside, "after {setting:?}"));
        }
    });
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    case(|rig| {
        let script = "bash -c 'stockade run -- yes | head -1; echo ${PIPESTATUS[0]}'";
        rig.sh(script).prints("y\n141").is_quiet();
    });
}

#[test]
fn stockade_stops_and_continues_with_the_command() {
    case(|rig| {
        let mut job = rig.spawn("exec stockade run -- sh -c 'kill -STOP $$; echo continued'");
        let status = format!("/proc/{}/status", job.pid().as_raw_pid());
        wait_until("stockade stops", || rig.read(&status).contains("State:\tT"));
        job.signal(Signal::CONT);
        job.expect("continued");
        job.wait().succeeds();
    });
}

#[test]
fn status_lines_tell_the_commands_125_from_a_refusal() {
    case(|rig| {
        rig.run(STATUS, "exit 125").exits(125).is_quiet();
        let lines = events(rig, &["started", "exited"]);
        assert_eq!(lines[0]["missing"], serde_json::json!([]));
        assert_eq!(lines[1]["code"], 125);

        rig.env("COWORKER_API_TOKEN", CANARY);
        for (flags, word) in [
            ("-e COWORKER_API_TOKEN", "COWORKER_API_TOKEN"),
            ("--read /absent", "/absent"),
            ("-p absent", "absent"),
            ("--chdir /absent", "/absent"),
        ] {
            rig.refuses(&format!("{STATUS} {flags}"), &[word]);
            let refusal = &events(rig, &["refused"])[0];
            assert!(!refusal["code"].is_null(), "{refusal}");
            assert!(refusal["message"].as_str().unwrap().contains(word), "{refusal}");
        }
    });
}

#[test]
fn a_command_that_never_ran_is_not_reported_as_started() {
    case(|rig| {
        rig.sh(&format!("stockade run {STATUS} -- no-such-command")).exits(127);
        events(rig, &["refused"]);
    });
}

#[test]
fn status_lines_give_the_pid_and_the_signal() {
    case(|rig| {
        let mut job = rig.spawn(&format!("exec stockade run {STATUS} -- probe report"));
        job.expect("<ready>");
        wait_until("the line is written", || rig.read("/srv/status").ends_with('\n'));
        let pid = &events(rig, &["started"])[0]["pid"];
        assert_eq!(rig.read(&format!("/proc/{pid}/comm")), "probe\n");
        rig.sh(&format!("kill -KILL {pid}")).succeeds();
        job.wait().dies_of(Signal::KILL);
        let exited = &events(rig, &["started", "exited"])[1];
        assert!(exited["signal"] == 9 && exited["code"].is_null(), "{exited}");
    });
}

#[test]
fn status_lines_name_what_is_missing() {
    case(|rig| {
        if rig.has_landlock(2) {
            rig.run(&format!("{STATUS} {LANDLOCK_ONLY}"), "true").succeeds();
            let missing = &events(rig, &["started", "exited"])[0]["missing"];
            assert!(missing.as_array().unwrap().contains(&"metadata".into()), "{missing}");
        }
    });
}

#[test]
fn the_command_cannot_write_status_lines() {
    case(|rig| {
        let script = "echo forged >&5; for fd in /proc/*/fd/5; do echo forged > $fd; done";
        rig.run(STATUS, script);
        events(rig, &["started", "exited"]);
        rig.run(&format!("{STATUS} --exec"), "echo forged >&5").fails();
        events(rig, &["started"]);
    });
}

#[test]
fn a_status_descriptor_that_is_closed_is_refused() {
    case(|rig| {
        rig.refuses("--status-fd 3 3<&-", &["3"]);
    });
}

#[test]
fn a_status_reader_that_leaves_does_not_change_the_exit_status() {
    case(|rig| {
        rig.sh("mkfifo /srv/status").succeeds();
        let job = rig.spawn(&format!("exec stockade run {STATUS} -- sh -c 'cat; exit 7'"));
        rig.sh("head -1 /srv/status").shows("started");
        job.wait().exits(7);
    });
}
