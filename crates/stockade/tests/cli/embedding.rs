//! `stockade env`, and the Python in `docs/embedding.md`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::fixture::{CANARY, case};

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
