//! Failures that may pass: before the start they are refusals, and after it they are explained.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::fixture::{CANARY, Job, STATUS, case, events};

#[test]
fn a_failure_that_may_pass_never_leads_to_a_weaker_sandbox() {
    case(|rig| {
        if !rig.has("strace") || !rig.has_landlock(2) {
            return;
        }
        let run = |call: &str, errno: &str, flags: &str| {
            let strace = format!("strace -fqq -o /dev/null -e inject={call}:error={errno}");
            rig.sh(&format!("{strace} stockade run {flags} -- echo the command ran"))
        };
        for flags in ["", "--exec"] {
            for call in ["clone", "mount", "fsopen", "landlock_create_ruleset", "seccomp"] {
                for errno in ["EAGAIN", "ENOMEM", "EMFILE", "ENOSPC"] {
                    run(call, errno, flags).exits(125).lacks("ran\n").lacks("running without");
                }
            }
            run("mount", "EPERM", flags).prints("the command ran").says(&["running without"]);
        }
    });
}

#[test]
fn a_message_that_cannot_be_sent_ends_the_launch_and_says_why() {
    case(|rig| {
        if !rig.has("strace") {
            return;
        }
        let run = |tracing: &str, when: &str| {
            let inject = format!("-e inject=sendmsg:error=ENOBUFS:when={when}");
            let launch = "stockade run --net allow -- echo it ran";
            rig.sh(&format!("strace {tracing} -o /srv/trace -e trace=sendmsg {inject} {launch}"))
        };
        // The parent's six messages. If only the first fails, another init is started.
        for when in ["1+", "2", "3", "4", "5", "6"] {
            run("-qq", when).exits(125).lacks("it ran").says(&["No buffer space"]);
        }
        run("-qq", "1").prints("it ran");

        // With the gateway's sockets, init sends more than the parent does. Its last four let the command
        // go, and give the parent the inner socket, the start and the end.
        run("-fqq", "100").prints("it ran");
        let sent = rig
            .sh("grep ' sendmsg(' /srv/trace | cut -d' ' -f1 | sort | uniq -c | sort -n | tail -1");
        let sent: u32 = sent.stdout().split_whitespace().next().unwrap().parse().unwrap();
        run("-fqq", &(sent - 3).to_string()).exits(125).lacks("it ran").says(&["No buffer space"]);
        for when in [sent - 2, sent - 1] {
            run("-fqq", &when.to_string()).fails().says(&["killed the command"]);
        }
    });
}

/// The sandbox's init: the only child of the process that the test started.
fn init_of(job: &Job) -> Pid {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.pid())).unwrap();
    Pid::from_raw(children.trim().parse().unwrap()).unwrap()
}

#[test]
fn the_death_of_init_is_explained() {
    case(|rig| {
        let mut job = rig.spawn(&format!("exec stockade run {STATUS} -- probe report"));
        job.expect("<ready>");
        kill_process(init_of(&job), Signal::KILL).unwrap();
        job.wait().dies_of(Signal::KILL).says(&["killed the command", "init"]);
        events(rig, &["started", "killed", "exited"]);
    });
}

#[test]
fn a_file_that_cannot_be_covered_again_ends_the_command_and_is_named() {
    case(|rig| {
        if !rig.has("strace") {
            return;
        }
        rig.write(".env", format!("API_KEY={CANARY}\n"));
        let trace = "strace -fqq -o /srv/trace -e trace=move_mount";
        // The first launch also makes the private home.
        rig.run("", "true").succeeds();
        rig.sh(&format!("{trace} stockade run -- true")).succeeds();
        let next = rig.read("/srv/trace").matches("move_mount(").count() + 1;
        let inject = format!("-e inject=move_mount:error=ENOMEM:when={next}+");
        let command = "sh -c 'echo ready; exec sleep 100'";
        let mut job =
            rig.spawn(&format!("exec {trace} {inject} stockade run {STATUS} -- {command}"));
        job.expect("ready");
        rig.sh("sed -i s/KEY/TOKEN/ .env").succeeds();
        job.wait().fails().says(&["killed the command", ".env"]);
        let lines = events(rig, &["started", "killed", "exited"]);
        assert!(lines[1]["reason"].as_str().unwrap().contains("keep guarding"));
    });
}
