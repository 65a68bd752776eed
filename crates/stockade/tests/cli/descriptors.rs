//! What a process inherits besides its environment: descriptors, keys and shared memory.

use crate::fixture::{CANARY, case};

#[test]
fn descriptors_above_2_are_closed() {
    case(|rig| {
        rig.plant("/srv/file");
        for number in [3, 7, 900] {
            let command = format!("bash -c \"cat <&{number}\" {number}</srv/file");
            rig.sh(&format!("bash -c '{command}'")).shows(CANARY);
            for flags in rig.hosts().into_iter().chain(["--exec"]) {
                let outcome = rig.sh(&format!("bash -c 'stockade run {flags} -- {command}'"));
                outcome.exits(1).shows("Bad file descriptor").lacks(CANARY);
            }
        }
    });
}

#[test]
fn the_command_gets_no_descriptor_of_stockades() {
    case(|rig| {
        for flags in ["", "--exec", "--net none", "--status-fd 5 5>/dev/null"] {
            rig.run(flags, "ls /proc/$$/fd; true").prints("0\n1\n2");
        }
    });
}

#[test]
fn a_closed_descriptor_is_not_reached_through_another_process() {
    case(|rig| {
        rig.plant("/srv/file");
        let script =
            "for fd in /proc/[0-9]*/fd/7 /proc/$PPID/fd/7; do test -f $fd && cat $fd; done";
        rig.sh(&format!("exec 7</srv/file; {script}")).shows(CANARY);
        for host in rig.hosts() {
            rig.run(&format!("{host} 7</srv/file"), script).lacks(CANARY);
        }
    });
}

#[test]
fn keep_fd_keeps_the_ones_it_names() {
    case(|rig| {
        rig.write("/srv/in", "text");
        rig.plant("/srv/other");
        for host in rig.hosts().into_iter().chain(["--exec"]) {
            let flags = format!("{host} --keep-fd 3 --keep-fd 8 3</srv/in 5</srv/other 8>/srv/out");
            rig.run(&flags, "cat <&3 >&8; cat <&5").lacks(CANARY);
            assert_eq!(rig.read("/srv/out"), "text");
        }
    });
}

#[test]
fn a_descriptor_that_is_closed_or_a_directory_cannot_be_kept() {
    case(|rig| {
        rig.refuses("--keep-fd 7 7</srv", &["7", "folder"]);
        rig.refuses("--keep-fd 3 3<&-", &["3"]);
        rig.refuses("--keep-fd 5 --status-fd 5 5>/dev/null", &["5"]);
    });
}

#[test]
fn a_directory_as_standard_input_does_not_lead_outside() {
    case(|rig| {
        rig.plant("/srv/file");
        rig.sh("cat /dev/stdin/file </srv").shows(CANARY);
        for flags in rig.hosts() {
            // Either a refusal or a failed read will do.
            rig.sh(&format!("stockade run {flags} -- cat /dev/stdin/file </srv"))
                .fails()
                .lacks(CANARY);
        }
    });
}

#[test]
fn redirected_streams_can_be_reopened() {
    case(|rig| {
        rig.write("/srv/in", "in\n");
        let script = "cat /dev/stdin /dev/fd/7 > /dev/stdout; echo err > /dev/stderr";
        for host in rig.hosts() {
            let streams = "</srv/in 7</srv/in >/srv/out 2>/srv/err";
            rig.sh(&format!("stockade run {host} --keep-fd 7 -- sh -c '{script}' {streams}"))
                .succeeds();
            assert_eq!([rig.read("/srv/out"), rig.read("/srv/err")], ["in\nin\n", "err\n"]);
            rig.run(host, "echo out > /dev/stdout; echo err > /dev/stderr")
                .prints("out")
                .shows("err\n");
        }
    });
}

#[test]
fn a_stream_is_not_reopened_in_a_wider_mode() {
    case(|rig| {
        if rig.has_landlock(3) {
            rig.write("/srv/in", "text");
            rig.run("</srv/in", "echo more >> /dev/stdin || probe truncate /dev/stdin").fails();
            rig.run("--keep-fd 7 7</srv/in", "echo more > /dev/fd/7").fails();
            assert_eq!(rig.read("/srv/in"), "text");
            rig.sh("exec </srv/in; echo more >> /dev/stdin").succeeds();

            rig.plant("/srv/log");
            rig.run("--keep-fd 7 7>>/srv/log", "cat /dev/fd/7").lacks(CANARY);
            rig.sh("cat /dev/fd/7 7>>/srv/log").shows(CANARY);
        }
    });
}

#[test]
fn closed_standard_streams_do_not_stop_the_launch() {
    case(|rig| {
        rig.sh("stockade run -- touch new <&- >&- 2>&-").succeeds();
        assert!(rig.exists("new"));
    });
}

#[test]
fn the_session_keyring_is_out_of_reach() {
    case(|rig| {
        let control = rig.sh(&format!("probe with-key {CANARY} probe read-key"));
        if rig.can(control.stdout().contains(CANARY), "this host refuses keyrings") {
            for flags in rig.hosts() {
                let script =
                    format!("probe with-key {CANARY} stockade run {flags} -- probe read-key");
                rig.sh(&script).exits(1).shows("probe:").lacks(CANARY);
            }
        }
    });
}

#[test]
fn system_v_memory_of_the_host_is_out_of_reach() {
    case(|rig| {
        rig.sh(&format!("probe write-shared {CANARY}")).succeeds();
        for flags in rig.hosts() {
            rig.withholds(flags, "probe read-shared");
        }
        rig.run("", "probe write-shared own && probe read-shared").prints("own");
        rig.sh("probe read-shared").prints(CANARY);
    });
}
