//! Any bytes read as a path, a rule, a push, a GraphQL request, a form or a request to sign. What is
//! judged does not depend on how it is spelt or cut up.

#![no_main]

use git::push::Push;
use policy::{Action, Operation, UrlPath};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(path) = UrlPath::parse(&text) {
        assert!(path.segments().all(|own| own != ".." && own != "."));
        assert_eq!(UrlPath::parse(path.as_str()), Ok(path));
    }
    if let Ok(action) = text.parse::<Action>() {
        assert!(action.to_string().parse::<Action>().is_ok());
    }

    let (mut whole, mut cut) = (Push::default(), Push::default());
    let verdict = whole.read(bytes);
    assert_eq!(cut.read(&bytes[..bytes.len() / 2]).and_then(|_| cut.read(bytes)), verdict);
    assert_eq!(whole.commands, cut.commands);
    whole.refusal(|own| own.name.clone());

    let envelope = serde_json::json!({ "query": text }).to_string();
    for body in [bytes, envelope.as_bytes()] {
        let operations = gateway::fuzzing::graphql(body).unwrap_or_default();
        let has_mutation = operations.iter().any(|own| *own != Operation::Query);
        assert!(!has_mutation || text.contains("mutation") || text.contains('\\'));
    }
    if gateway::fuzzing::overrides(bytes) {
        assert!(gateway::fuzzing::overrides(&[b"a=b&", bytes].concat()));
    }
    if supervisor::inner::is_gits_signature(bytes, b"key") {
        assert!(bytes[1..].starts_with(b"\0\0\0\x03key") && bytes[12..].starts_with(b"SSHSIG\0\0\0\x03git"));
    }
    plan::fuzzing::java_store(bytes);
});
