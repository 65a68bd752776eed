//! `stockade explain` and `--help`.

use serde_json::Value;

use crate::fixture::{CANARY, LANDLOCK_ONLY, WORKSPACE, case};

/// The item of `list` whose `key` is `value`.
#[track_caller]
fn item<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|item| item[key] == value);
    found.unwrap_or_else(|| panic!("no {key} {value:?} in {list:#}"))
}

#[test]
fn explain_shows_names_and_paths_and_never_a_value() {
    case(|rig| {
        for name in ["SELECTED_TOKEN", "WITHHELD_TOKEN", "COWORKER_API_TOKEN", "CFLAGS", "ZEBRA"] {
            rig.env(name, format!("{name}-{CANARY}"));
        }
        rig.env("HTTPS_PROXY", format!("http://me:proxy-{CANARY}@proxy.test"));
        rig.config(format!("[profiles.default]\nenv.set.FROM_FILE = 'file-{CANARY}'"));
        let flags = format!("--secret SELECTED_TOKEN -e FROM_FLAG=flag-{CANARY} --read /srv");
        for format in ["", "--json"] {
            let outcome = rig.sh(&format!("stockade explain {flags} {format}"));
            outcome.succeeds().lacks(CANARY);
            for word in ["SELECTED_TOKEN", "WITHHELD_TOKEN", "FROM_FLAG", "/srv", "project", "host"]
            {
                outcome.shows(word);
            }
        }
    });
}

#[test]
fn the_json_plan_has_its_documented_shape() {
    case(|rig| {
        rig.plant("key");
        let plan = rig.sh("stockade explain --json --read /srv --hide key").json();
        assert_eq!(plan["version"], 1);
        assert_eq!(plan["profile"], "default");
        assert_eq!(plan["workspace"], WORKSPACE);
        assert_eq!(plan["network"], "host");
        assert!(!plan["home"].is_null());
        for (path, access) in [(WORKSPACE, "write"), ("/srv", "read"), ("/usr", "read")] {
            let grant = item(&plan["grants"], "path", path);
            assert!(grant["access"] == access && grant["reason"].is_string(), "{grant}");
        }
        assert_eq!(item(&plan["grants"], "path", &format!("{WORKSPACE}/key"))["access"], "hidden");
    });
}

#[test]
fn the_json_plan_classes_each_variable() {
    case(|rig| {
        let variables = [
            ("COWORKER_API_TOKEN", "never", false),
            ("A_TOKEN", "secret", true),
            ("B_TOKEN", "secret", false),
            ("SSH_AUTH_SOCK", "handle", false),
            ("CFLAGS", "ordinary", true),
            ("ZEBRA", "ordinary", false),
        ];
        for (name, ..) in variables {
            rig.env(name, format!("value of {name}"));
        }
        let plan = rig.sh("stockade explain --json --secret A_TOKEN").json();
        for (name, class, passed) in variables {
            let verdict = item(&plan["environment"], "name", name);
            assert!(verdict["class"] == class && verdict["passed"] == passed, "{verdict}");
            assert!(verdict["reason"].is_string(), "{verdict}");
        }
    });
}

#[test]
fn the_variables_that_explain_passes_are_those_that_arrive() {
    case(|rig| {
        rig.env("A_TOKEN", CANARY).env("ZEBRA", "1").env("TMPDIR", "/gone");
        for flags in ["", "--inherit all", "--inherit none -e A=1", "-p claude --secret A_TOKEN"] {
            let plan = rig.sh(&format!("stockade explain --json {flags} -- env")).json();
            let passed =
                plan["environment"].as_array().unwrap().iter().filter(|it| it["passed"] == true);
            let mut planned: Vec<_> = passed.map(|it| it["name"].as_str().unwrap()).collect();
            planned.sort_unstable();
            let script = format!("stockade run {flags} -- env | cut -d= -f1 | LC_ALL=C sort");
            rig.sh(&script).prints(&planned.join("\n"));
        }
    });
}

#[test]
fn the_json_plan_says_which_protections_are_held() {
    case(|rig| {
        let held = |flags: &str, name| {
            let plan = rig.sh(&format!("stockade explain --json {flags}")).json();
            item(&plan["protections"], "name", name)["held"].as_bool().unwrap()
        };
        for name in ["env", "files", "sockets", "syscalls", "processes", "metadata"] {
            assert!(held("", name), "{name}");
        }
        assert!(!held("", "network") && held("--net none", "network"));
        if rig.has_landlock(2) {
            assert!(held(LANDLOCK_ONLY, "files") && !held(LANDLOCK_ONLY, "metadata"));
        }
    });
}

#[test]
fn explain_picks_the_commands_profile_and_runs_and_writes_nothing() {
    case(|rig| {
        rig.program("claude", "touch ran");
        let list = "find ~ /tmp $XDG_RUNTIME_DIR";
        let before = rig.sh(list).stdout();
        assert_eq!(rig.sh("stockade explain --json -- ./claude").json()["profile"], "claude");
        assert_eq!(rig.sh(list).stdout(), before);
    });
}

#[test]
fn explain_refuses_what_run_would_refuse() {
    case(|rig| {
        for (flags, word) in [("-p absent", "absent"), ("--read /absent", "/absent")] {
            rig.sh(&format!("stockade explain {flags}")).exits(125).says(&[word]);
        }
    });
}

#[test]
fn explain_does_not_panic_when_its_reader_has_left() {
    case(|rig| {
        let closed = "mkfifo pipe; exec 7<>pipe 8>pipe 7<&-; stockade explain >&8";
        rig.sh(closed).lacks("panic");
        rig.sh("stockade explain > /dev/full").exits(125).says(&[]);
    });
}

#[test]
fn help_has_examples() {
    case(|rig| {
        for (command, example) in [("", "run"), ("run", "run"), ("explain", "explain")] {
            let help = rig.sh(&format!("stockade {command} --help")).succeeds().is_quiet().stdout();
            let (_, examples) = help.split_once("Examples").unwrap_or_else(|| panic!("{help}"));
            assert!(examples.contains(&format!("stockade {example}")), "{help}");
        }
        rig.sh("stockade --version").prints(concat!("stockade ", env!("CARGO_PKG_VERSION")));
    });
}

#[test]
fn explain_leads_with_what_matters_and_folds_the_systems_paths() {
    case(|rig| {
        rig.env("ACME_TOKEN", CANARY).write(".env", format!("KEY={CANARY}"));
        let text = rig.sh("stockade explain --without proc").succeeds().stdout();
        let top: String = text.lines().take(16).collect();
        for words in [WORKSPACE, "network", "lost       processes", "project/.env", "ACME_TOKEN"] {
            assert!(top.contains(words), "{words}: {text}");
        }
        assert!(!text.contains("/dev/null"), "{text}");
        rig.sh("stockade explain --all").shows("/dev/null");
    });
}
