//! Any bytes parse as a git config file, and a value that is quoted as git does is read back.

#![no_main]

use std::os::unix::ffi::OsStrExt;

use plan::fuzzing::git_config;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    for (_, key, value) in git_config(text) {
        assert!(!key.is_empty() && key == key.to_lowercase());
        assert!(!value.as_os_str().as_bytes().contains(&0));
    }

    let value = text.split(|byte| b"\0\n".contains(byte)).next().unwrap().trim_ascii();
    let mut file = b"[Core]\n\thooksPath = \"".to_vec();
    for byte in value {
        file.extend(b"\"\\".contains(byte).then_some(b'\\'));
        file.push(*byte);
    }
    file.extend(b"\" # why\n");
    let [(section, key, read)] = &git_config(&file)[..] else { panic!("not one entry") };
    assert_eq!((&**section, &**key, read.as_os_str().as_bytes()), ("core", "hookspath", value));
});
