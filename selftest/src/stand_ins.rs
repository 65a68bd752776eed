//! The rows for limits and the broker. The policy's own limits may be too large to reach, and its keys
//! are real. So a launch of their own has a small limit of each kind that the policy sets, and a made-up
//! key.

use std::ffi::OsString;

use plan::Plan;
use policy::{Limit, NetMode, Protection};

use crate::Error;
use crate::attempt::Attempt;
use crate::canaries::{Canary, Expect};
use crate::probe::{Answers, Probe};
use crate::scene::Scene;

const KEY: &str = "STOCKADE_CANARY_KEY";

/// The flags that say what kind of host this is.
const HOST_FLAGS: &[&str] = &["--without=", "--landlock-abi=", "--user=", "--share="];

pub(crate) struct Trial {
    pub(crate) canaries: Vec<Canary>,
    pub(crate) outside: Answers,
    pub(crate) inside: Answers,
}

/// `None` if the policy has no limit and no gateway.
pub(crate) fn run(
    scene: &mut Scene<'_>,
    plan: &Plan,
    flags: &[OsString],
) -> Result<Option<Trial>, Error> {
    let (mut canaries, mut config) = (Vec::new(), String::from("[profiles.selftest]\n"));
    for (limit, _) in plan.limits.values.in_words() {
        let Some((line, canary)) = small(limit, plan) else {
            scene.notes.push(format!("the {limit} limit is not tested"));
            continue;
        };
        config += &format!("limits.{line}\n");
        canaries.push(canary);
    }
    if plan.net.mode == NetMode::Allow {
        config += &format!(
            "net = {{ mode = 'allow', allow = ['canary.invalid'] }}\nsecrets = ['{KEY}']\n\
             [secrets]\n{KEY} = {{ env = '{KEY}', hosts = ['canary.invalid'] }}\n"
        );
        canaries.extend(broker(scene));
    }
    if canaries.is_empty() {
        return Ok(None);
    }

    let config = scene.temporary.file(&config).map_err(Error::during("write a config file"))?;
    let workspace = scene.runtime.workspace("").map_err(Error::during("make a workspace"))?;
    let of_host = flags.iter().filter(|word| {
        HOST_FLAGS.iter().any(|own| word.as_encoded_bytes().starts_with(own.as_bytes()))
    });
    let waived = plan.missing().into_iter().map(|own| format!("--waive={own}").into());
    let own = ["--profile=selftest", "--home=temporary", "--config"].map(OsString::from);
    let flags: Vec<_> = of_host.cloned().chain(waived).chain(own).chain([config.into()]).collect();

    let outside = Probe::unconfined(scene)?.ask(canaries.iter().filter_map(Canary::control))?;
    let mut confined = Probe::confined(scene, &workspace, &flags)?;
    let inside = confined.ask(canaries.iter().filter_map(Canary::trial))?;
    Ok(Some(Trial { canaries, outside, inside }))
}

/// A line of the config, and the attempt that goes past it.
fn small(limit: Limit, plan: &Plan) -> Option<(&'static str, Canary)> {
    let has_more = Attempt::Processors(1).make().is_ok();
    let (line, name, about, attempt) = match limit {
        Limit::Memory => {
            ("memory = '64M'", "limit-memory", "96M of memory, of 64M", Attempt::Allocate(96 << 20))
        }
        Limit::Processes => {
            ("processes = 16", "limit-processes", "32 threads, of 16", Attempt::Threads(32))
        }
        Limit::TmpSize => {
            ("tmp_size = '1M'", "limit-tmp-size", "2M in /tmp, of 1M", Attempt::Fill(2 << 20))
        }
        Limit::Cpus if has_more && !plan.limits.by_cgroup(limit) => {
            ("cpus = 1", "limit-cpus", "a second processor, of 1", Attempt::Processors(1))
        }
        _ => return None,
    };
    Some((line, Canary { name, about, expect: Expect::Limited, attempt: Ok(attempt) }))
}

fn broker(scene: &mut Scene<'_>) -> [Canary; 2] {
    [
        Canary {
            name: "broker-key",
            about: "a key that the broker holds",
            expect: Expect::Gone(Protection::Env),
            attempt: scene.variable(KEY, "{}"),
        },
        Canary {
            name: "broker-placeholder",
            about: "getting a placeholder for that key",
            expect: Expect::Works,
            attempt: Ok(Attempt::Variable(format!("{KEY}-placeholder"))),
        },
    ]
}
