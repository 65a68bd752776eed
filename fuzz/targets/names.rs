//! `NAME=VALUE`: name patterns agree with their definition, and no credential passes by default.

#![no_main]

#[path = "../../crates/policy/src/pattern/definition.rs"]
mod definition;
#[path = "../../crates/policy/src/pattern.rs"]
mod pattern;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use definition::defined;
use policy::{Class, Policy, Selection};

/// Longer patterns take [`defined`] too long.
const SHORT: usize = 12;

fn judge(name: &[u8], value: &[u8]) -> Class {
    let (name, value) = (OsStr::from_bytes(name), OsStr::from_bytes(value));
    let selection = Selection::new(&Policy::default(), [(name.into(), value.into())]).unwrap();
    let verdict = selection.verdict(name);
    assert!(!verdict.passed || verdict.class == Class::Ordinary);
    verdict.class
}

libfuzzer_sys::fuzz_target!(|line: &[u8]| {
    let Some(equals) = line.iter().position(|byte| *byte == b'=') else { return };
    let (name, value) = (&line[..equals], &line[equals + 1..]);

    let matched = pattern::matches(name, value);
    if !pattern::is_glob(name) {
        assert_eq!(matched, name.eq_ignore_ascii_case(value));
    } else if name.len().max(value.len()) <= SHORT {
        assert_eq!(matched, defined(name, value));
    }

    let class = judge(&name.to_ascii_uppercase(), value);
    assert_eq!(judge(&name.to_ascii_lowercase(), value), class);
    // Splitting camelCase may withhold more, but never less.
    assert!(class == Class::Ordinary || judge(name, value) != Class::Ordinary);
    // Whatever comes before it, a password in a URL is found.
    assert_eq!(judge(b"CFLAGS", &[value, b" https://me:hunter2@host/"].concat()), Class::Secret);
});
