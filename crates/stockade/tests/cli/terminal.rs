//! Job control under an interactive shell. Each scene is played without stockade first, so it
//! asks for nothing but what the bare command does.

use crate::fixture::{Rig, Terminal, case, wait_until};

/// Plays `scene` with `$RUN` empty, and then with `$RUN` as the launcher.
fn as_outside(scene: impl Fn(&Rig, &mut Terminal)) {
    case(|rig| {
        rig.sh("stockade start --name it").succeeds();
        for launcher in ["", "stockade run --", "stockade run --exec --", "stockade exec it --"] {
            eprintln!("with RUN={launcher:?}");
            rig.env("RUN", launcher);
            scene(rig, &mut rig.terminal());
        }
    });
}

/// A command that prints "ready" and then waits for ever, without reading or writing. One program
/// does both, since a shell loses a SIGINT that arrives just before it executes the next.
pub(crate) fn ready_then_idle(rig: &Rig) -> &'static str {
    rig.sh("echo ready > greeting; test -p silence || mkfifo silence").succeeds();
    "cat greeting silence"
}

/// Presses Ctrl-C and Ctrl-\ at a running `probe report`, and ends it.
fn interrupt_once(terminal: &mut Terminal) {
    terminal.expect("<ready>").control(b'C').expect("<INT>").control(b'\\').expect("<QUIT>");
    terminal.enter("alive").expect("<alive>").enter("quit");
    let screen = terminal.screen();
    assert_eq!([screen.matches("<INT>").count(), screen.matches("<QUIT>").count()], [1, 1]);
}

/// Stops a running `probe report` twice, uses the shell meanwhile, and ends it.
pub(crate) fn suspend_and_resume(rig: &Rig, terminal: &mut Terminal) {
    terminal.expect("<ready>");
    for _ in 0..2 {
        terminal.control(b'Z').expect("Stopped").prompt();
        // The shell waits only for its own children, and a reader that still runs takes a line.
        let stopped = || rig.sh("grep -q '(probe) T' /proc/[0-9]*/stat").status.success();
        wait_until("the command stops", stopped);
        terminal.enter("echo =$((6 * 7))=").expect("=42=").prompt();
        terminal.enter("fg").expect("<CONT>").enter("back").expect("<back>");
    }
    terminal.enter("quit");
}

#[test]
fn ctrl_c_is_caught_once() {
    as_outside(|_, terminal| {
        interrupt_once(terminal.enter("$RUN probe report"));
        terminal.prompt().enter("echo =$?=").expect("=0=");
    });
}

#[test]
fn ctrl_c_ends_the_command_and_its_children() {
    as_outside(|rig, terminal| {
        terminal.enter(&format!("$RUN sh -c '{} | cat'", ready_then_idle(rig))).expect("ready");
        terminal.control(b'C').prompt().enter("echo =$?=").expect("=130=");
    });
}

#[test]
fn ctrl_z_stops_and_fg_resumes() {
    as_outside(|rig, terminal| {
        suspend_and_resume(rig, terminal.enter("$RUN probe report"));
        terminal.prompt().enter("echo =$?=").expect("=0=");
    });
}

#[test]
fn a_command_can_suspend_itself_as_editors_do() {
    as_outside(|_, terminal| {
        terminal.enter("$RUN sh -c 'kill -TSTP 0; exec probe report'").expect("Stopped").prompt();
        terminal.enter("fg").expect("<ready>").enter("back").expect("<back>");
    });
}

#[test]
fn a_background_job_leaves_the_terminal_to_the_shell_and_stops_to_read() {
    as_outside(|_, terminal| {
        terminal.enter("set -b; $RUN probe report &").expect("Stopped");
        terminal.enter("echo =$((6 * 7))=").expect("=42=").prompt();
        terminal.enter("fg").expect("<CONT>").enter("back").expect("<back>");
    });
}

#[test]
fn bg_lets_a_stopped_job_finish_without_the_terminal() {
    as_outside(|rig, terminal| {
        rig.sh("rm -f go; mkfifo go").succeeds();
        terminal.enter("$RUN sh -c 'echo ready; read line < go; exit 7'").expect("ready");
        terminal.control(b'Z').expect("Stopped").prompt().enter("bg").prompt();
        terminal.enter("echo > go; wait %1; echo =$?=").expect("=7=").prompt();
        terminal.enter("echo =$((6 * 7))=").expect("=42=");
    });
}

#[test]
fn a_job_brought_to_the_foreground_while_it_runs_gets_the_keyboard() {
    as_outside(|rig, terminal| {
        rig.sh("rm -f go; mkfifo go").succeeds();
        terminal.enter("$RUN sh -c 'echo started; read line < go; exec probe report' &");
        terminal.expect("started").enter("fg").expect("exec probe report");
        terminal.wait_for_a_foreground_job();
        rig.sh("echo > go").succeeds();
        terminal.expect("<ready>").enter("typed").expect("<typed>");
    });
}

#[test]
fn a_resize_reaches_the_command() {
    as_outside(|_, terminal| {
        terminal.enter("$RUN sh -c 'probe report; stty size'").expect("<ready>");
        terminal.resize(33, 111).expect("<WINCH>").enter("quit").expect("33 111");
    });
}

#[test]
fn the_terminal_can_be_opened_and_set() {
    as_outside(|_, terminal| {
        let script = "test -t 0 && stty raw && stty -raw && echo a > /dev/tty && echo b > /dev/stderr \
            && probe report < /dev/tty";
        terminal.enter(&format!("$RUN sh -c '{script}'")).expect("a\r\nb\r\n<ready>");
        terminal.enter("typed").expect("<typed>");
    });
}

#[test]
fn the_terminal_has_a_name_that_opens() {
    as_outside(|_, terminal| {
        terminal.enter(r#"$RUN sh -c 'name=$(tty) && echo =$((6 * 7))= > "$name"'"#).expect("=42=");
    });
}

#[test]
fn a_shell_inside_has_job_control_of_its_own() {
    as_outside(|rig, terminal| {
        terminal.enter("$RUN env PS1=[prompt] bash --norc --noediting -i").prompt();
        suspend_and_resume(rig, terminal.enter("probe report"));
        terminal.prompt().enter("exit 7").prompt().enter("echo =$?=").expect("=7=");
    });
}

#[test]
fn ctrl_c_is_caught_once_in_a_pipeline() {
    as_outside(|_, terminal| {
        interrupt_once(terminal.enter("$RUN probe report | (trap '' INT QUIT; cat)"));
        terminal.prompt();
    });
}

#[test]
fn ctrl_c_ends_a_whole_pipeline() {
    as_outside(|rig, terminal| {
        terminal.enter(&format!("{} | $RUN cat | cat", ready_then_idle(rig))).expect("ready");
        terminal.control(b'C').prompt();
    });
}

#[test]
fn ctrl_z_stops_a_whole_pipeline() {
    as_outside(|rig, terminal| {
        suspend_and_resume(rig, terminal.enter("$RUN probe report | cat"));
        terminal.prompt();
    });
}

#[test]
fn a_pager_after_the_command_can_read_the_keyboard() {
    as_outside(|_, terminal| {
        terminal.enter("$RUN yes | { read line; probe report < /dev/tty; }").expect("<ready>");
        terminal.enter("typed").expect("<typed>").enter("quit").prompt();
    });
}

#[test]
fn a_command_fed_by_a_pipe_can_read_the_keyboard() {
    as_outside(|_, terminal| {
        terminal.enter("echo piped | $RUN sh -c 'cat; probe report < /dev/tty'").expect("piped");
        terminal.expect("<ready>").enter("typed").expect("<typed>").enter("quit").prompt();
    });
}

#[test]
fn a_wrapper_script_gets_the_terminal_back() {
    as_outside(|rig, terminal| {
        rig.program("wrapper", "trap : INT QUIT; $RUN probe report; probe report");
        interrupt_once(terminal.enter("./wrapper"));
        terminal.expect("<ready>").enter("typed").expect("<typed>").enter("quit").prompt();
    });
}

#[test]
fn ctrl_c_ends_a_wrapper_script_too() {
    as_outside(|rig, terminal| {
        rig.write("wrapper", "$RUN sh -c 'echo ready; read line'; echo $? > went-on");
        for shell in ["sh", "bash"] {
            terminal.enter(&format!("{shell} wrapper")).expect("ready").control(b'C').prompt();
            assert!(!rig.exists("went-on"), "under {shell}, after status {}", rig.read("went-on"));
        }
    });
}

#[test]
fn ctrl_z_stops_a_wrapper_script_too() {
    as_outside(|rig, terminal| {
        rig.program("wrapper", "$RUN probe report; echo =$?=");
        suspend_and_resume(rig, terminal.enter("./wrapper"));
        terminal.expect("=0=").prompt();
    });
}

#[test]
fn a_command_that_outlives_its_wrapper_leaves_the_terminal_to_the_next_job() {
    case(|rig| {
        let lingering = "trap '' QUIT; echo ready; until [ -e go ]; do sleep 0.05; done";
        rig.write(
            "wrapper",
            format!("stockade run --status-fd 3 -- sh -c \"{lingering}\" 3>status; :"),
        );
        let mut terminal = rig.terminal();
        terminal.enter("sh wrapper").expect("ready").control(b'\\').prompt();
        terminal.enter("probe report").expect("<ready>");
        rig.write("go", "");
        wait_until("the first command to end", || rig.read("status").contains("exited"));
        terminal.enter("typed").expect("<typed>").enter("more").expect("<more>");
        terminal.enter("quit").prompt();
    });
}

/// Starts an interactive bash under its arguments as OpenHands does: in a new session, on a
/// terminal that is nobody's.
const WITHOUT_OWNER: &str = r#"
import os, pty, select, subprocess, sys
master, slave = pty.openpty()
command = sys.argv[1:] + ["env", "PS1=[prompt]", "bash", "--norc", "--noediting", "-i"]
shell = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, start_new_session=True)
screen = b""
for keys, expected in [
    (b"", b"[prompt]"), (b"probe report\n", b"<ready>"), (b"\x03", b"<INT>"), (b"\x1a", b"Stopped"),
    (b"fg\n", b"<CONT>"), (b"quit\n", b"[prompt]"),
]:
    os.write(master, keys)
    while expected not in screen:
        assert select.select([master], [], [], 10)[0], (expected, screen)
        screen += os.read(master, 4096)
        assert b"no job control" not in screen, screen
    screen = screen.split(expected, 1)[1]
os.write(master, b"exit 7\n")
sys.exit(shell.wait())
"#;

#[test]
fn a_terminal_that_has_no_owner_gives_job_control() {
    case(|rig| {
        rig.write("/srv/drive.py", WITHOUT_OWNER);
        let _sandbox = rig.start("--name it");
        let launchers = ["run", "run --exec", "run --mask", "run --without namespaces", "exec it"];
        for launcher in launchers.into_iter().filter(|_| rig.has("python3") && rig.has_landlock(2))
        {
            rig.sh(&format!("python3 /srv/drive.py stockade {launcher} --")).exits(7);
        }
    });
}
