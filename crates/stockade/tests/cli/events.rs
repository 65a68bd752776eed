//! What the events say, where they go, and the schemas.

use serde_json::json;

use crate::container::install_engine;
use crate::fixture::{CANARY, LANDLOCK_ONLY, STATUS, case, events, events_in};

#[test]
fn started_and_exited_say_enough_to_audit() {
    case(|rig| {
        rig.env("GH_TOKEN", CANARY);
        let started = |flags: &str, script: &str| {
            rig.run(&format!("{flags} {STATUS}"), script).succeeds();
            events(rig, &["started", "exited"])
        };
        let work = "x=$(head -c 30000000 /dev/zero | tr '\\0' x); sleep 0.2";
        let [first, exited] = &started("--secret GH_TOKEN", work)[..] else { panic!() };
        let said =
            ["profile", "workspace", "secrets", "program", "name"].map(|field| &first[field]);
        assert_eq!(json!(said), json!(["default", "/home/user/project", ["GH_TOKEN"], "sh", null]));
        assert!(first["id"] == exited["id"] && first["time"].as_str() < exited["time"].as_str());
        let number = |field: &str| exited[field].as_f64().unwrap();
        assert!(
            number("seconds") > 0.1 && number("cpu_seconds") > 0.01 && number("peak_bytes") > 3e7,
            "{exited}"
        );

        let (same, other) = (&started("--secret GH_TOKEN", ":")[0], &started("--net none", ":")[0]);
        assert!(same["policy"] == first["policy"] && same["id"] != first["id"]);
        assert_ne!(other["policy"], first["policy"]);
    });
}

#[test]
fn a_refusal_has_its_kind() {
    case(|rig| {
        rig.config("secrets.STORED.command = ['false']\nprofiles.shut.locked = true");
        for (words, kind) in [
            ("--nonsense -- true", "usage"),
            ("-p absent -- true", "config"),
            ("--config /absent -- true", "config"),
            ("-p shut --read /srv -- true", "locked"),
            ("--secret COWORKER_API_TOKEN -- true", "variable"),
            ("--secret STORED -- true", "secret"),
            ("--read /absent -- true", "path"),
            ("--require network -- true", "host"),
            ("--keep-fd 9 -- true", "setup"),
            ("-- ./README.md", "not-executable"),
            ("-- absent", "not-found"),
        ] {
            rig.sh(&format!("stockade run {STATUS} {words}")).fails();
            assert_eq!(events(rig, &["refused"])[0]["kind"], kind, "{words}");
        }
    });
}

#[test]
fn quiet_keeps_notices_off_stderr_and_they_are_still_events() {
    case(|rig| {
        if rig.has_landlock(2) {
            rig.run(LANDLOCK_ONLY, "echo x >.envrc").says(&["running without", ".envrc"]);
            rig.run(&format!("{LANDLOCK_ONLY} --quiet {STATUS}"), "echo y >.envrc")
                .succeeds()
                .is_quiet();
            let lines = events_in(&rig.read("/srv/status"));
            assert!(
                lines
                    .iter()
                    .map(|line| &line["event"])
                    .eq(["started", "notice", "notice", "changed", "exited"])
            );
            assert!(lines[1]["message"].as_str().unwrap().starts_with("running without"));
        }
        rig.refuses("--quiet --read /absent", &["/absent"]);
    });
}

#[test]
fn the_log_is_appended_to_as_things_happen_and_the_command_cannot_change_it() {
    case(|rig| {
        let mut job = rig.spawn("exec stockade run --log audit -- sh -c 'echo forged >>audit; rm audit; echo ready; cat'");
        job.expect("ready");
        crate::fixture::wait_until("it is logged", || rig.read("audit").contains("started"));
        job.wait();
        rig.refuses("--log audit -p absent", &["absent"]);
        let sandbox = rig.start("--log audit");
        sandbox.exec("", "exit 3");
        sandbox.stop();
        let rows = events_in(&rig.read("audit"))
            .into_iter()
            .map(|line| format!("{} {}", line["event"].as_str().unwrap(), line["exec"]));
        let expected = [
            "started null",
            "exited null",
            "refused null",
            "started null",
            "started 1",
            "exited 1",
            "exited null",
        ];
        assert_eq!(rows.collect::<Vec<_>>(), expected);
        rig.sh("stat -c %a audit").prints("600");
    });
}

#[test]
fn the_log_follows_no_link_that_a_sandbox_left() {
    case(|rig| {
        rig.write("~/.profile", "");
        rig.run("", "ln -s ../.profile one; ln -s ../.bashrc two; ln -s .. up; mkfifo pipe")
            .succeeds();
        for log in ["one", "two", "up/.bashrc", "pipe", "/absent/log"] {
            rig.refuses(&format!("--log {log}"), &["--log"]);
        }
        assert!(rig.read("~/.profile").is_empty() && !rig.exists("~/.bashrc"));
    });
}

#[test]
fn a_log_on_a_full_disk_is_said_and_does_not_stop_the_command() {
    case(|rig| {
        rig.as_root("mkdir /srv/full; mount -t tmpfs -o size=4k,mode=777 tmpfs /srv/full; head -c 4096 /dev/zero >/srv/full/file");
        rig.run("--log /srv/full/log", "exit 3").exits(3).says(&["dropped 2 events"]);
    });
}

#[test]
fn container_sends_events() {
    case(|rig| {
        install_engine(rig);
        rig.env("GH_TOKEN", CANARY);
        rig.sh(&format!("stockade container {STATUS} --secret GH_TOKEN -- engine run image sh -c 'test ! -e /dev/fd/5 && exit 7'")).exits(7);
        let lines = events(rig, &["started", "exited"]);
        assert_eq!((&lines[0]["secrets"], &lines[1]["code"]), (&json!(["GH_TOKEN"]), &json!(7)));
        rig.sh(&format!("stockade container {STATUS} -- engine build")).exits(125);
        assert_eq!(events(rig, &["refused"])[0]["kind"], "usage");
    });
}

#[test]
fn why_answers_in_json() {
    case(|rig| {
        rig.plant("/srv/data");
        rig.env("GH_TOKEN", CANARY);
        for (words, expected) in [
            ("/srv/data", json!(["path", "absent", "--read /srv/data", "read"])),
            ("GH_TOKEN", json!(["variable", "withheld", "--secret GH_TOKEN", "passed"])),
            ("COWORKER_API_TOKEN", json!(["variable", "withheld", null, null])),
            ("--net allow a.test", json!(["host", "refused", "--allow-host a.test", "allowed"])),
        ] {
            let answer = rig.sh(&format!("stockade why --json {words}")).lacks(CANARY).json();
            assert_eq!(
                json!(["kind", "verdict", "flag", "then"].map(|field| &answer[field])),
                expected
            );
        }
    });
}

/// Takes a schema and files of TOML or of JSON lines.
const VALIDATE: &str = "
import json, jsonschema, sys, tomllib
schema, path = json.load(sys.stdin), sys.argv[1]
text = open(path).read()
for item in [tomllib.loads(text)] if path.endswith('.toml') else map(json.loads, text.splitlines()):
    jsonschema.validate(item, schema)
";

#[test]
fn the_schemas_describe_real_events_and_configs() {
    case(|rig| {
        let has_validator =
            rig.sh("/usr/bin/python3 -c 'import jsonschema, tomllib'").status.success();
        if !rig.can(has_validator, "python3-jsonschema is not installed") {
            return;
        }
        rig.write("/srv/validate.py", VALIDATE);
        let validate = |subject: &str, file: &str, text: &str| {
            rig.write(file, text);
            rig.sh(&format!("stockade schema {subject} | /usr/bin/python3 /srv/validate.py {file}"))
        };
        rig.run(
            "--log /srv/log --net allow --timeout 2",
            "getent ahostsv4 a.test; curl a.test; echo >.envrc; sleep 9",
        );
        rig.sh("stockade exec $(stockade start --log /srv/log) -- absent; stockade run --log /srv/log -- sh -c 'kill $$'");
        let log = rig.read("/srv/log");
        for event in
            ["started", "denied", "limit", "notice", "changed", "blocked", "exited", "refused"]
        {
            assert!(events_in(&log).iter().any(|line| line["event"] == event), "no {event}");
        }
        validate("events", "lines", &log).succeeds();
        validate("events", "lines", &log.replace("peak_bytes", "peak")).shows("ValidationError");

        for text in [
            include_str!("../../../policy/profiles/claude.toml"),
            include_str!("../../../../deploy/orchestrators/openhands.toml"),
            "profiles.a = { user = 1000, secrets = 'offered', share = ['tmp'], limits = { cpus = 0.5, memory = '1G' } }",
        ] {
            validate("config", "a.toml", text).succeeds();
        }
        for text in [
            "nevre = []",
            "profiles.a.net.mode = 'off'",
            "profiles.a.secrets = 'some'",
            "profiles.a.limits.disk = 1",
        ] {
            validate("config", "a.toml", text).shows("ValidationError");
        }
    });
}
