//! Whatever the profile and flags, no `never` name or value is in the child's environment.

use std::ffi::OsString;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config as Runner, RngSeed, TestRunner};
use stockade_policy::{Config, Environment, Error, Flags, Inherit, Policy, Selection};

const NEVER: &[&str] = &["COWORKER_API_TOKEN", "gateway_relay_id", "Acme_Control_Url"];
const OTHERS: &[&str] = &["OPENAI_API_KEY", "SSH_AUTH_SOCK", "EDITOR", "APP_MODE", "COPY", "PATH"];
const GLOBS: &[&str] = &["*", "A*", "*_TOKEN", "GATEWAY_*"];
const FORBIDDEN: &str = "control-plane-credential";

fn names() -> impl Strategy<Value = Vec<&'static str>> {
    prop_oneof![8 => subsequence(OTHERS, 0..3), 1 => subsequence([NEVER, OTHERS].concat(), 0..3)]
}

fn patterns() -> impl Strategy<Value = Vec<&'static str>> {
    (names(), subsequence(GLOBS, 0..2)).prop_map(|(names, globs)| [names, globs].concat())
}

fn value() -> impl Strategy<Value = String> {
    prop_oneof![9 => "[a-z]{0,12}", 1 => "[a-z ]{0,3}".prop_map(|pad| pad.clone() + FORBIDDEN + &pad)]
}

fn profile() -> impl Strategy<Value = String> {
    let secrets = prop_oneof![Just("'all'".into()), names().prop_map(|names| format!("{names:?}"))];
    (secrets, patterns(), select([NEVER, OTHERS, OTHERS].concat()), value()).prop_map(
        |(secrets, pass, name, value)| {
            format!(
                "never = ['ACME_CONTROL_*']\n[profiles.default]\nsecrets = {secrets}\n\
                 env = {{ pass = {pass:?}, set = {{ {name} = {value:?} }} }}"
            )
        },
    )
}

fn flags() -> impl Strategy<Value = Flags> {
    let inherit = select(&[Inherit::None, Inherit::Known, Inherit::All]);
    (inherit, patterns(), names(), value(), names()).prop_map(
        |(inherit, pass, set, value, asked)| {
            let mut flags = Flags::default();
            flags.inherit = Some(inherit);
            flags.env = pass.into_iter().map(OsString::from).collect();
            flags.env.extend(set.iter().map(|name| format!("{name}={value}").into()));
            flags.secret = asked.into_iter().map(OsString::from).collect();
            flags
        },
    )
}

fn build(text: String, flags: &Flags, values: &[String]) -> Result<Environment, Error> {
    let mut config = Config::default();
    config.add("config.toml".as_ref(), text.into())?;
    let never = NEVER.iter().map(|name| (name.into(), FORBIDDEN.into()));
    let others = OTHERS.iter().zip(values).map(|(name, value)| (name.into(), value.into()));
    let selection = Selection::new(&Policy::new(&config, flags, None)?, never.chain(others))?;
    Environment::new(
        &selection,
        &Default::default(),
        &[("HOME".into(), values[OTHERS.len()].clone().into())],
    )
}

#[test]
fn no_route_delivers_a_never_variable() {
    let seeded = Runner { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Runner::default() };
    let built = std::cell::Cell::new(0);
    let cases = (profile(), flags(), prop::collection::vec(value(), OTHERS.len() + 1));
    let outcome = TestRunner::new(seeded).run(&cases, |(text, flags, values)| {
        match build(text, &flags, &values) {
            Ok(environment) => {
                built.set(built.get() + 1);
                for (name, value) in environment.iter() {
                    prop_assert!(!NEVER.iter().any(|never| name.eq_ignore_ascii_case(never)));
                    prop_assert!(!String::from_utf8_lossy(value.expose()).contains(FORBIDDEN));
                }
            }
            Err(error) => prop_assert!(!error.to_string().contains(FORBIDDEN)),
        }
        Ok(())
    });
    outcome.unwrap();
    assert!(built.get() > 200, "only {} cases got past the refusals", built.get());
}
