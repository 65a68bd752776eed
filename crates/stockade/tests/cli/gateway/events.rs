//! The gateway's events, and the gateway under `exec`.

use serde_json::json;

use super::{CURL, arrivals, online};
use crate::fixture::{CANARY, STATUS, events, events_in, wait_until};

#[test]
fn connections_and_denials_are_events_as_they_happen_and_hold_no_secret() {
    online(|rig| {
        rig.env("GH_TOKEN", CANARY);
        let script = format!(
            "{CURL} https://ok.test; {CURL} other.test; {CURL} $GH_TOKEN.other.test 2>&-; cat"
        );
        let job = rig.spawn(&format!(
            "exec stockade run --allow-host ok.test --secret GH_TOKEN {STATUS} -- sh -c '{script}'"
        ));
        wait_until("they come", || {
            rig.exists("/srv/status") && rig.read("/srv/status").contains("secret-hidden")
        });
        let lines = events(rig, &["started", "connected", "denied", "denied"]);
        assert_eq!(
            json!([lines[1]["host"], lines[1]["port"], lines[2]["flag"]]),
            json!(["ok.test", 443, "--allow-host other.test"])
        );
        job.wait().lacks(CANARY);
    });
}

#[test]
fn a_reader_that_stalls_stalls_nothing_and_learns_how_much_it_missed() {
    online(|rig| {
        const LOOKUPS: u64 = 5000;
        let lookups = format!(
            "import socket\nfor n in range({LOOKUPS}):\n try: socket.gethostbyname(f'n{{n}}.other.test.')\n except OSError: pass"
        );
        rig.write("lookups.py", lookups);
        // The reader starts only once stockade has exited.
        let run = format!(
            "stockade run -q --allow-host ok.test --status-fd 3 -- sh -c 'python3 lookups.py; {CURL} ok.test'"
        );
        let script = format!(
            "mkfifo /srv/done; {{ {run} 3>&1 >/dev/null; echo $? >/srv/done; }} | {{ cat /srv/done >&2; cat; }}"
        );
        let outcome = rig.sh(&script);
        assert_eq!(outcome.stderr(), "0\n");
        let lines = events_in(&outcome.stdout());
        let dropped: u64 = lines.iter().filter_map(|line| line["count"].as_u64()).sum();
        let heard =
            lines.iter().filter(|line| line["event"] == "denied" || line["event"] == "connected");
        assert!(dropped > 0 && lines.last().unwrap()["event"] == "exited");
        assert_eq!(heard.count() as u64 + dropped, LOOKUPS + 1);
    });
}

#[test]
fn a_command_under_exec_has_the_gateway_and_its_broker() {
    online(|rig| {
        rig.env("REAL", CANARY).env("OTHER", "another-made-up-key");
        rig.config("[secrets]\nKEY = { env = 'REAL', hosts = ['ok.test'] }\nLATE = { env = 'OTHER', hosts = ['ok.test'] }");
        let sandbox = rig.start("--allow-host ok.test --secret KEY");
        for flags in ["", "--secret KEY"] {
            sandbox
                .exec(
                    flags,
                    &format!(
                        "env; {CURL} -o /dev/null -H \"Authorization: Bearer $KEY\" https://ok.test"
                    ),
                )
                .succeeds()
                .lacks(CANARY);
            assert!(arrivals().contains(CANARY));
        }
        sandbox.refuses("--secret LATE", &["LATE", "brokered"]);
        sandbox.exec(STATUS, "curl -s other.test").says(&["--allow-host other.test"]);
        events(rig, &["started", "denied", "blocked", "exited"]);
        assert_eq!(arrivals(), "");
        sandbox.exec("", "true").is_quiet();
    });
}

#[test]
fn an_execs_events_lie_between_its_start_and_its_exit_and_hold_none_of_its_secrets() {
    online(|rig| {
        let sandbox = rig.start("--allow-host ok.test --log /srv/audit");
        rig.sh(&format!("GH_TOKEN={CANARY} stockade exec {} --secret GH_TOKEN -- sh -c 'curl -s $GH_TOKEN.test'", sandbox.name)).says(&["secret-hidden"]).lacks(CANARY);
        sandbox
            .exec("", "while :; do curl -s 'other.test/[1-300]'; done >/dev/null 2>&1 &")
            .succeeds();
        for _ in 0..10 {
            sandbox.exec(STATUS, "true");
            let lines = events_in(&rig.read("/srv/status"));
            assert_eq!(
                [&lines[0]["event"], &lines[lines.len() - 1]["event"]],
                ["started", "exited"]
            );
        }
        sandbox.stop().lacks(CANARY);
        events_in(&rig.read("/srv/audit"));
    });
}
