//! How a named sandbox starts and ends.

use rustix::process::{Signal, kill_process};

use crate::fixture::{LANDLOCK_ONLY, STATUS, case, events, events_in, wait_until};

/// Leaves a process behind that holds none of the client's streams.
pub(super) const SERVER: &str = "sleep 601 >/dev/null 2>&1 &";

#[test]
fn stop_ends_all_that_runs_and_frees_the_name() {
    case(|rig| {
        for flags in rig.hosts() {
            let sandbox = rig.start(&format!("--name one {flags}"));
            assert_eq!((&*sandbox.name, rig.sandboxes()), ("one", vec!["one".into()]));
            rig.sh("stockade ps").shows("one").shows("/home/user/project");
            sandbox.exec("", &format!("{SERVER} trap '' TERM; setsid {SERVER}")).succeeds();
            let mut working =
                sandbox.spawn("", "trap 'echo saved; exit 3' TERM; echo ready; sleep 601 & wait");
            working.expect("ready");
            wait_until("all have started", || rig.count("sleep 601") == 3);

            sandbox.stop().succeeds().is_quiet();
            assert_eq!((rig.count("sleep 601"), rig.sandboxes().len()), (0, 0));
            working.wait().exits(3).shows("saved");
        }
    });
}

#[test]
fn a_name_in_use_or_unknown_is_a_refusal_that_says_so() {
    case(|rig| {
        let sandbox = rig.start("--name one");
        for (words, kind, said) in [
            ("start --name one", "name-in-use", "is in use"),
            ("run --name one -- touch ran", "name-in-use", "is in use"),
            ("exec two -- touch ran", "unknown-name", "no sandbox is named `two`"),
            ("start --name ../one", "usage", "letters"),
            ("run --exec --name two -- touch ran", "usage", "--exec"),
            ("start --owner 4000000", "usage", "no such process"),
            ("start --keep-fd 7 7</dev/null", "usage", "--keep-fd"),
        ] {
            let words = words.replacen(' ', &format!(" {STATUS} "), 1);
            rig.sh(&format!("stockade {words}")).exits(125).says(&[said]);
            assert_eq!(events(rig, &["refused"])[0]["kind"], kind, "{words}");
        }
        rig.sh("stockade stop two").exits(125).says(&["no sandbox is named `two`"]);
        sandbox.exec("", "test ! -e ran").succeeds();
    });
}

#[test]
fn of_many_starts_with_one_name_exactly_one_succeeds() {
    case(|rig| {
        rig.sh("for n in $(seq 12); do stockade start --name one & done; wait").prints("one");
        rig.sh("stockade exec one -- echo here").prints("here");
    });
}

#[test]
fn a_start_that_fails_says_why_and_keeps_no_name() {
    case(|rig| {
        rig.sh(&format!("stockade start --name one --chdir /tmp/absent {STATUS}"))
            .exits(125)
            .says(&["/tmp/absent"]);
        events(rig, &["refused"]);
        assert_eq!(
            (
                rig.count("stockade start --name one --chdir /tmp/absent --status-fd 5"),
                rig.sandboxes().len()
            ),
            (0, 0)
        );
        rig.sh("XDG_STATE_HOME=/usr stockade start").exits(125).says(&["XDG_STATE_HOME"]);
    });
}

#[test]
fn start_keeps_nothing_of_its_caller() {
    case(|rig| {
        // This would wait for a descriptor that was kept.
        rig.sh("stockade start --name one 7>&1 | cat").prints("one");
        let mut terminal = rig.terminal();
        terminal.enter("stockade start --name two; exit").expect("two");
        drop(terminal);
        rig.sh("stockade exec two -- echo alive").prints("alive");
    });
}

#[test]
fn the_sandbox_dies_with_its_supervisor_and_its_name_is_swept() {
    case(|rig| {
        for (flags, signal) in
            rig.hosts().into_iter().flat_map(|own| [(own, Signal::KILL), (own, Signal::TERM)])
        {
            let sandbox = rig.start(&format!("--name one {flags}"));
            let mut working =
                sandbox.spawn("", &format!("setsid {SERVER} echo ready; exec sleep 601"));
            working.expect("ready");
            kill_process(sandbox.supervisor(), signal).unwrap();
            working.wait().dies_of(signal);
            wait_until("all has ended", || {
                rig.count("sleep 601") == 0 && rig.sandboxes().is_empty()
            });
            sandbox.refuses("", &["no sandbox is named"]);
            rig.sh("ls -A ~/.local/state/stockade/sandboxes/v1").prints("");
        }
    });
}

#[test]
fn it_ends_with_its_owner() {
    case(|rig| {
        let owner = rig.spawn("exec cat");
        let sandbox = rig.start(&format!("--owner {}", owner.pid()));
        sandbox.exec("", SERVER).succeeds();
        assert_eq!(rig.sandboxes(), [&*sandbox.name]);
        owner.wait();
        wait_until("it ends", || rig.count("sleep 601") == 0 && rig.sandboxes().is_empty());
    });
}

#[test]
fn a_run_ends_with_its_owner_even_if_it_ignores_the_signal() {
    case(|rig| {
        for flags in rig.hosts() {
            let owner = rig.spawn("exec cat");
            let script = "trap \"echo told\" TERM; echo ready; while :; do sleep 601 & wait; done";
            let flags = format!("{flags} --owner {}", owner.pid());
            let mut run = rig.spawn(&format!("exec stockade run {flags} -- sh -c '{script}'"));
            run.expect("ready");
            owner.wait();
            run.expect("told");
            run.wait();
            wait_until("it ends", || rig.count("sleep 601") == 0);
        }

        // The check at exit still takes out what git would run.
        let owner = rig.spawn("exec cat");
        let script = "trap \"\" TERM; git init -q new; git -C new config core.pager evil; echo ready; sleep 601";
        let mut run =
            rig.spawn(&format!("exec stockade run --owner {} -- sh -c '{script}'", owner.pid()));
        run.expect("ready");
        rig.sh("cat new/.git/config").shows("evil");
        owner.wait();
        run.wait().says(&["moved aside"]);
        rig.sh("cat new/.git/config").lacks("evil");
    });
}

#[test]
fn it_ends_when_idle_and_not_while_a_command_runs() {
    case(|rig| {
        rig.sh("stockade exec $(stockade start --idle 2) -- sh -c 'sleep 3; echo finished'")
            .prints("finished");
        wait_until("it ends", || rig.sandboxes().is_empty());
    });
}

#[test]
fn a_named_run_takes_commands_until_its_own_ends() {
    case(|rig| {
        for flags in rig.hosts() {
            let mut run = rig.spawn(&format!("exec stockade run --name one {flags} -- sh -c 'echo $$ >${{TMPDIR:-/tmp}}/pid; exec probe report'"));
            run.expect("<ready>");
            rig.sh("stockade exec one -- sh -c 'kill -USR1 $(cat ${TMPDIR:-/tmp}/pid)'").succeeds();
            run.expect("<USR1>");
            let mut later =
                rig.spawn("exec stockade exec one -- sh -c 'echo ready; exec sleep 601'");
            later.expect("ready");
            run.wait().succeeds();
            later.wait().dies_of(Signal::KILL).says(&["sandbox has ended"]);
            assert!(rig.sandboxes().is_empty());
        }
    });
}

#[test]
fn stop_ends_a_named_run_even_while_that_is_stopped() {
    case(|rig| {
        let mut run = rig.spawn(
            "exec stockade run --name one -- sh -c 'echo ready; kill -STOP $$; exec sleep 601'",
        );
        run.expect("ready");
        let status = format!("/proc/{}/status", run.pid());
        wait_until("it stops", || rig.read(&status).contains("State:\tT"));
        rig.sh("stockade stop one").succeeds();
        run.wait().dies_of(Signal::TERM);
    });
}

#[test]
fn an_agent_gets_a_name_by_itself_and_runs_without_one_if_it_must() {
    case(|rig| {
        let mut run = rig.spawn("exec stockade run -p claude -- probe report");
        run.expect("<ready>");
        let [name] = &rig.sandboxes()[..] else { panic!("not one name") };
        assert!(name.starts_with("claude-"), "{name}");
        rig.sh(&format!("stockade exec {name} -- printenv STOCKADE")).prints("claude");
        run.wait().succeeds();
        rig.sh("XDG_STATE_HOME=/usr stockade run -p claude -- echo ran").prints("ran");
        // A plain run makes neither a name nor a spawner.
        rig.run("", "cat /proc/[0-9]*/comm | grep -c stockade").prints("1");
    });
}

#[test]
fn the_report_at_exit_reaches_stop_or_the_log_or_else_the_next_ps() {
    case(|rig| {
        let plant = |folder| {
            format!(
                "git init -q {folder}; echo evil >{folder}/.git/hooks/pre-commit; chmod +x {folder}/.git/hooks/*"
            )
        };
        let sandbox = rig.start("");
        sandbox.exec("", &plant("a")).succeeds();
        sandbox
            .stop()
            .succeeds()
            .says(&["moved aside", "/home/user/project/a/.git/hooks/pre-commit"]);
        assert!(!rig.exists("a/.git/hooks/pre-commit"));

        for (folder, flags) in [("b", "--log /srv/log"), ("c", "")] {
            let sandbox = rig.start(flags);
            sandbox.exec("", &plant(folder)).succeeds();
            kill_process(sandbox.supervisor(), Signal::TERM).unwrap();
            wait_until("it ends", || rig.sandboxes().is_empty());
        }
        assert!(events_in(&rig.read("/srv/log")).iter().any(|line| line["event"] == "changed"));
        rig.sh("stockade ps")
            .says(&["ended", "c/.git/hooks/pre-commit"])
            .lacks("a/.git")
            .lacks("b/.git");
        rig.sh("stockade ps").is_quiet();
    });
}

#[test]
fn a_launch_without_namespaces_takes_no_mount_from_a_sandbox_that_is_using_its_home() {
    case(|rig| {
        if rig.has_landlock(2) {
            let sandbox = rig.start("");
            sandbox.exec("", "echo kept >~/note").succeeds();
            rig.run(LANDLOCK_ONLY, "cat ~/note").fails().says(&["temporary home"]);
            sandbox.exec("", "cat ~/project/README.md").prints("A project");
            sandbox.stop();
            rig.run(LANDLOCK_ONLY, "cat ~/note").prints("kept");
        }
    });
}

#[test]
fn the_report_outlasts_quiet_and_a_stop_that_is_interrupted() {
    case(|rig| {
        let sandbox = rig.start("--quiet");
        let script = "echo x >.envrc; (trap 'touch asked' TERM; touch ready; while :; do sleep 0.05; done) >/dev/null 2>&1 &";
        sandbox.exec("", script).succeeds();
        wait_until("it is ready", || rig.exists("ready"));
        let stop = rig.spawn(&format!("exec stockade stop {}", sandbox.name));
        wait_until("it is asked to end", || rig.exists("asked"));
        drop(stop);
        wait_until("it ends", || rig.sandboxes().is_empty());
        rig.sh("stockade ps").says(&[".envrc"]);
    });
}
