//! `RULE NAME`: no name is an address, a rule reads back as itself, and it allows only its own.

#![no_main]

use std::net::IpAddr;

use policy::{HostName, HostRule, NetMode, Network};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let Some((rule, name)) = line.split_once(' ') else { return };
    let (Ok(rule), Ok(name)) = (rule.parse::<HostRule>(), name.parse::<HostName>()) else { return };
    assert_eq!(rule.to_string().parse(), Ok(rule.clone()));
    assert_eq!(format!("{name}.").to_uppercase().parse(), Ok(name.clone()));
    assert!(name.as_str().parse::<IpAddr>().is_err() && name.as_str().parse::<u64>().is_err());

    let text = rule.to_string();
    let wanted: Vec<&str> = text.split(':').next().unwrap().rsplit('.').collect();
    let labels: Vec<&str> = name.as_str().rsplit('.').collect();
    let is_its_own = match wanted.strip_suffix(&["*"]) {
        Some(suffix) => labels.len() > suffix.len() && labels.starts_with(suffix),
        None => labels == wanted,
    };
    let mut network = Network::default();
    (network.mode, network.allow) = (NetMode::Allow, vec![rule.clone()]);
    assert_eq!(network.verdict_on_any_port(&name).allows(), is_its_own);
    network.deny.push(rule);
    assert!(!network.verdict_on_any_port(&name).allows());
});
