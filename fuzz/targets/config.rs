//! Any config file gives policies, or a message that points at one of its lines.

#![no_main]

use policy::{Config, Error, Flags, Policy, Selection};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let check = |error: Error| {
        assert!(!error.to_string().is_empty());
        if let Error::Config { line, .. } = error {
            assert!((1..=text.split(|byte| *byte == b'\n').count()).contains(&line));
        }
    };
    let mut config = Config::default();
    if let Err(error) = config.add("config.toml".as_ref(), text.into()) {
        return check(error);
    }
    // A built-in profile that the file does not mention would be the same every time.
    let is_mentioned = |name: &&str| String::from_utf8_lossy(text).contains(name);
    for name in config.profile_names().into_iter().filter(is_mentioned).map(Some).chain([None]) {
        let mut flags = Flags::default();
        flags.profile = name.map(String::from);
        let policy = Policy::new(&config, &flags, Some("sh".as_ref()));
        if let Err(error) = policy.and_then(|policy| Selection::new(&policy, [])) {
            check(error);
        }
    }
});
