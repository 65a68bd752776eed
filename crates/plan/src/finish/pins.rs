//! Pins every writable folder above a guarded path. Otherwise the command could rename one, and
//! the next launch would not find what it should guard.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::error::Error;
use crate::model::{Access, View};

/// The kernel's default `fs.mount-max` is 100,000, and the host's own mounts count too.
const MAX_MOUNTS: usize = 90_000;

/// `view` is tidy: a grant that is dropped later would leave its path with no mount and no pin.
pub(crate) fn add(view: View, guarded: &[PathBuf]) -> Result<View, Error> {
    // A narrower grant holds at the next launch only if its path is still there.
    let narrower =
        view.grants().filter(|own| own.reason.is_explicit() && own.access != Access::Write);
    let (mut seen, mut pins) = (BTreeSet::new(), BTreeSet::new());
    for path in guarded.iter().chain(narrower.map(|grant| &grant.path)) {
        for step in path.ancestors().take_while(|step| seen.insert(step.as_os_str())) {
            // A path with a grant of its own is a mount point already.
            if view.get(step).is_none() && view.parent_of(step).access == Access::Write {
                pins.insert(step.into());
            }
        }
    }
    if view.grants().count() + pins.len() > MAX_MOUNTS {
        return Err(Error::Host(format!(
            "more than {MAX_MOUNTS} paths are hidden or guarded, and each takes a mount; hide their folders instead, or use a narrower --workspace"
        )));
    }
    Ok(view.with_pins(pins))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use crate::finish::{restrict, tidy};
    use crate::model::{Access, Effect, View};
    use crate::testing::{restriction, view};

    fn path() -> impl Strategy<Value = String> {
        vec(select(&["a", "b", "a.b"][..]), 0..5).prop_map(|names| {
            names.iter().fold("/absent".to_string(), |path, name| format!("{path}/{name}"))
        })
    }

    fn effect() -> impl Strategy<Value = Effect> {
        let covers = [Access::Read, Access::Hidden, Access::Copy(Vec::new())].map(Effect::Cover);
        select([&covers[..], &[Effect::Hide, Effect::Pin]].concat())
    }

    /// As the kernel decides it: the folder that holds it is writable, and it is no mount point.
    fn can_be_renamed(view: &View, path: &Path) -> bool {
        let is_mount =
            view.grants().any(|own| own.path == path) || view.pins().any(|pin| pin == path);
        let holder =
            view.grants().filter(|own| path.parent().is_some_and(|up| up.starts_with(&own.path)));
        !is_mount && holder.last().is_some_and(|own| own.access == Access::Write)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn whatever_the_grants_each_writable_folder_above_a_guarded_path_is_pinned(
            grants in vec((path(), select(vec![Access::Write, Access::Write, Access::Read])), 0..8),
            guards in vec((path(), effect()), 1..5),
        ) {
            let grants: Vec<_> = grants.iter().map(|(path, access)| (&**path, access.clone())).collect();
            let granted = view(&grants);
            let restrictions: Vec<_> = guards.iter().map(|(path, effect)| restriction(path, effect.clone())).collect();
            let (restricted, guarded) = restrict::apply(granted.clone(), &restrictions);
            let finished = super::add(tidy::tidy(&restricted).unwrap(), &guarded).unwrap();

            let held = restrictions.iter().filter(|own| {
                granted.get(&own.path).is_none() || !matches!(own.effect, Effect::Cover(_))
            });
            let read_only = restricted.grants().filter(|own| own.access == Access::Read);
            for path in held.map(|own| &own.path).chain(read_only.map(|own| &own.path)) {
                for step in path.ancestors() {
                    prop_assert!(!can_be_renamed(&finished, step), "{step:?} above {path:?}");
                }
            }
            // A pin is a writable mount, so it must never stand where the view is narrower.
            prop_assert!(finished.pins().all(|pin| finished.covering(pin).access == Access::Write));
        }
    }
}
