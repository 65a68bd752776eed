//! In no format does a secret of the caller's survive. Each `§` in the input stands for it.

#![no_main]

use std::sync::LazyLock;

use policy::Format::{Dotenv, Git, Json, Prose, Settings, Toml, Xml, Yaml};
use policy::{Policy, Redactor, Selection};

const SECRET: &str = "planted4value";

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
    let caller = [("SOME_TOKEN".into(), SECRET.into())];
    Redactor::new(&Selection::new(&Policy::default(), caller).unwrap())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut text = Vec::new();
    for chunk in input.utf8_chunks() {
        text.extend(chunk.valid().replace('§', SECRET).bytes());
        text.extend(chunk.invalid());
    }
    for format in [Dotenv, Settings, Git, Toml, Json, Xml, Yaml, Prose] {
        let output = REDACTOR.redact(format, &text).unwrap_or_default();
        let output = String::from_utf8_lossy(&output);
        assert!(!output.contains(SECRET), "{format:?} kept it: {output:?}");
    }
});
