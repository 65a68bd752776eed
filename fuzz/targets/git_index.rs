//! Any bytes parse as a git index, and cutting one short only loses entries from its end.

#![no_main]

fn git_index(bytes: &[u8], id_size: usize) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut entries = Vec::new();
    git::index::entries(bytes, id_size, |entry| entries.push((entry.path.into(), entry.id.into())));
    entries
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for id_size in [20, 32] {
        let entries = git_index(bytes, id_size);
        assert!(entries.iter().all(|(path, id)| !path.contains(&0) && id.len() == id_size));
        assert!(entries.starts_with(&git_index(&bytes[..bytes.len() / 2], id_size)));
    }
});
