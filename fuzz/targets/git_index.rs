//! Any bytes parse as a git index, and cutting one short only loses entries from its end.

#![no_main]

use plan::fuzzing::git_index;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for id_size in [20, 32] {
        let entries = git_index(bytes, id_size);
        assert!(entries.iter().all(|(path, id)| !path.contains(&0) && id.len() == id_size));
        assert!(entries.starts_with(&git_index(&bytes[..bytes.len() / 2], id_size)));
    }
});
