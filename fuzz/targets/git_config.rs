//! Any bytes parse as a git config file, and what is written back reads as the same entries.

#![no_main]

use git::config::{parse, serialize};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let config = parse(text);
    // git takes no key before the first header, and a NUL makes a file invalid.
    if config.is_valid && config.entries.iter().all(|entry| !entry.key.section().is_empty()) {
        let written = serialize(config.entries.iter().map(|entry| (&entry.key, &entry.value[..])));
        assert_eq!(parse(&written).values(), config.values());
    }
});
