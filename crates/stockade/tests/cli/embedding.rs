//! `stockade env`, and the Python in `docs/embedding.md`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::fixture::{CANARY, case};

#[test]
fn the_manuals_python_tells_a_refusal_from_a_failure() {
    case(|rig| {
        if !rig.has("python3") {
            return;
        }
        let page = include_str!("../../../../docs/embedding.md");
        let (lines, _) = page.split_once("```python\n").unwrap().1.split_once("```").unwrap();
        let calls = "
result = run_confined(['sh', '-c', 'echo ${GH_TOKEN:-gone}; exit 125'], capture_output=True)
print(result.returncode, result.stdout)
try:
    run_confined(['true'], ['--secret', 'OH_SECRET_KEY'])
except RuntimeError as error:
    print('refused:', error)";
        rig.env("GH_TOKEN", CANARY).write("/srv/embed.py", format!("{lines}{calls}"));
        let outcome = rig.sh("python3 /srv/embed.py");
        outcome.succeeds().shows("125 b'gone\\n'").shows("refused: cannot pass OH_SECRET_KEY");
    });
}

#[test]
fn env_prints_what_run_delivers() {
    case(|rig| {
        rig.env("GH_TOKEN", CANARY).env("NPM_TOKEN", "selected");
        let lines = |script| -> BTreeSet<String> {
            rig.sh(script).succeeds().stdout().lines().map(String::from).collect()
        };
        assert_eq!(lines("stockade env -e NPM_TOKEN"), lines("stockade run -e NPM_TOKEN -- env"));
    });
}

#[test]
fn a_format_carries_a_value_whole_or_refuses_it() {
    case(|rig| {
        let value = format!("{CANARY}\n\"two\"\n");
        rig.env("A_TOKEN", &value).env("B_TOKEN", OsStr::from_bytes(b"\xff"));
        let print = |flags| rig.sh(&format!("stockade env --secret {flags}"));
        print("A_TOKEN --format nul").shows(&format!("A_TOKEN={value}\0"));
        assert_eq!(print("A_TOKEN --format json").json()["A_TOKEN"], value);
        print("A_TOKEN").exits(125).says(&["A_TOKEN", "--format nul"]).lacks(CANARY);
        assert!(print("B_TOKEN --format nul").stdout.starts_with(b"B_TOKEN=\xff\0"));
        print("B_TOKEN --format json").exits(125).says(&["B_TOKEN", "UTF-8"]);
    });
}
