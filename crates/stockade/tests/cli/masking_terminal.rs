//! `--mask` under an interactive shell.

use crate::container::install_engine;
use crate::fixture::{CANARY, Rig, Terminal, case};
use crate::terminal::ready_then_idle;

/// Plays `scene` on each kind of host, with `$RUN` as the launcher. The terminal's modes must end
/// as they began.
fn masked(scene: impl Fn(&Rig, &mut Terminal)) {
    case(|rig| {
        rig.env("A_TOKEN", CANARY);
        for host in rig.hosts() {
            eprintln!("with {host:?}");
            rig.env("RUN", format!("stockade run --mask --secret A_TOKEN {host} --"));
            let mut terminal = rig.terminal();
            terminal.enter("modes=$(stty -g)").prompt();
            scene(rig, &mut terminal);
            terminal.enter(r#"test "$modes" = "$(stty -g)"; echo modes=$?"#).expect("modes=0");
            assert!(!terminal.screen().contains(CANARY), "{}", terminal.screen());
        }
    });
}

#[test]
fn the_command_has_a_terminal_and_its_prompt_shows_at_once() {
    masked(|_, terminal| {
        let script = "test -t 0 -a -t 1 -a -t 2 && printf Name?; read name; echo $name $A_TOKEN";
        terminal.enter(&format!("$RUN sh -c '{script}; printf canary-of'")).expect("Name?");
        terminal.enter("Ada").expect("Ada <secret-hidden>\r\ncanary-of").prompt();
    });
}

#[test]
fn dev_tty_is_masked() {
    masked(|_, terminal| {
        terminal.enter("$RUN sh -c 'echo tty $A_TOKEN > /dev/tty'");
        terminal.expect("tty <secret-hidden>\r\n").prompt();
    });
}

#[test]
fn a_resize_reaches_the_command() {
    masked(|_, terminal| {
        let script = "trap \"stty size; exit\" WINCH; stty size; while :; do sleep 0.05; done";
        terminal.resize(24, 80).enter(&format!("$RUN sh -c '{script}'")).expect("24 80");
        terminal.resize(50, 132).expect("50 132").prompt();
    });
}

#[test]
fn ctrl_c_arrives_once() {
    masked(|rig, terminal| {
        terminal.enter("$RUN probe report").expect("<ready>").control(b'C').expect("<INT>");
        terminal.enter("alive").expect("<alive>").enter("quit").prompt();
        assert_eq!(terminal.screen().matches("<INT>").count(), 1);
        terminal.enter(&format!("$RUN {}", ready_then_idle(rig))).expect("ready").control(b'C');
        terminal.prompt().enter("echo =$?=").expect("=130=").prompt();
    });
}

#[test]
fn ctrl_z_stops_the_command_and_fg_resumes_it() {
    masked(|rig, terminal| {
        crate::terminal::suspend_and_resume(rig, terminal.enter("$RUN probe report"));
        terminal.prompt();
    });
}

#[test]
fn either_end_of_a_pipeline_works() {
    masked(|_, terminal| {
        terminal.enter("echo $A_TOKEN | $RUN sed 's/^/in /'");
        terminal.expect("in <secret-hidden>\r\n").prompt();
        terminal.enter("$RUN sh -c 'echo ready >&2; read name; echo $name $A_TOKEN' | tr a-z A-Z");
        terminal.expect("ready").enter("ada").expect("ADA <SECRET-HIDDEN>\r\n").prompt();
    });
}

#[test]
fn modes_that_the_command_leaves_behind_do_not_last() {
    masked(|_, terminal| _ = terminal.enter("$RUN sh -c 'stty raw; kill -KILL $$'").prompt());
}

#[test]
fn the_command_is_in_the_foreground_from_its_start_masked_or_not() {
    masked(|_, terminal| {
        // Its process group, then the terminal's.
        let script = "read -r stat < /proc/self/stat; set -- $stat; test $5 = $8; echo =$?=";
        for launcher in ["$RUN", "stockade run --"] {
            terminal.enter(&format!("{launcher} sh -c '{script}'")).expect("=0=").prompt();
        }
    });
}

#[test]
fn a_background_job_leaves_the_keyboard_to_the_shell_until_fg() {
    masked(|_, terminal| {
        terminal.enter("$RUN probe report &").expect("<ready>");
        terminal.enter("echo =$((6 * 7))=").expect("=42=").prompt();
        terminal.enter("fg").wait_for_a_foreground_job();
        terminal.enter("back").expect("<back>").enter("quit").prompt();
    });
}

#[test]
fn a_containers_client_keeps_its_terminal() {
    case(|rig| {
        install_engine(rig);
        let mut terminal = rig.env("A_TOKEN", CANARY).terminal();
        let run = "stockade container --mask --secret A_TOKEN -- engine run image";
        let script = "test -t 0 -a -t 1 && printf Name?; read name; echo $name $A_TOKEN >said; exec cat said -";
        terminal.enter(&format!("{run} sh -c '{script}'")).expect("Name?");
        terminal.enter("Ada").expect("Ada <secret-hidden>\r\n").control(b'C');
        terminal.prompt().enter("echo =$?=").expect("=130=");
    });
}
