//! Any bytes parse as a `#!` line, an ssh config, a passwd file and a shell command, and give only
//! usable words.

#![no_main]

use std::os::unix::ffi::OsStrExt;

use plan::fuzzing::{account_line, shebang, shell_words, ssh_includes};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let includes = ssh_includes(text).into_iter().map(|path| path.as_os_str().as_bytes());
    for word in shebang(text).into_iter().chain(includes) {
        assert!(!word.is_empty() && !word.iter().any(|byte| b"\0\n ".contains(byte)));
    }
    assert_eq!(shebang(&[b"#! /bin/sh -e\n", text].concat()), [&b"/bin/sh"[..], b"-e"]);
    let config = [text, b"\n\tinclude = \"last.conf\"\r\n"].concat();
    assert_eq!(ssh_includes(&config).last().unwrap().as_os_str(), "last.conf");

    let database = format!("{}\nme:x:1000:1000::/:/bin/sh", String::from_utf8_lossy(text));
    let line = account_line(&database, 1000).unwrap();
    assert_eq!(line.split(':').nth(2).unwrap().parse(), Ok(1000));

    let command = format!("/first.sh;{}", String::from_utf8_lossy(text));
    assert_eq!(shell_words(&command)[0], "/first.sh");
});
