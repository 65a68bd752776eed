//! Adds a path to a sandbox that is running. The launch is planned again, without the path and with
//! it, and the difference is what init is given.
//!
//! Landlock's rules are fixed by then. A late path has the rights of the folders above it, so it works
//! in the home and in `/tmp`. Elsewhere a folder with a rule must have been waiting for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::model::{Access, Addition, Grant, Plan, Reason, SHADOWS_INSIDE, Shadow, View};

/// How many folders wait to be moved where a late path needs one.
const SPARES: usize = 4;

/// The folders that get a rule at launch: that of the shadows, the workspace's parent, and spares.
pub(crate) fn waiting_folders(view: &View, workspace: &Path) -> Vec<PathBuf> {
    let is_in_root = |path: &&Path| view.covering(path).path == Path::new("/") && !view.shows(path);
    // The rule would hold for a read-only grant in it too.
    let holds_only_workspace =
        |folder: &&Path| view.below(folder).all(|own| own.path.starts_with(workspace));
    let parent = workspace.parent().filter(is_in_root).filter(holds_only_workspace);
    let own =
        Some(Path::new(SHADOWS_INSIDE)).filter(|own| view.covering(own).access == Access::Empty);
    let spares = own
        .filter(is_in_root)
        .into_iter()
        .flat_map(|own| (0..SPARES).map(|number| spare(own, number)));
    own.into_iter().chain(parent).map(Into::into).chain(spares).collect()
}

fn spare(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("spare/{number}"))
}

/// What a running sandbox has by now.
pub struct RunningView {
    /// Its plan's view, and all that was added.
    pub view: View,
    /// The waiting folders, where they are now. `None` without Landlock, when none is needed.
    waiting: Option<BTreeSet<PathBuf>>,
}

impl RunningView {
    /// As it was launched.
    pub fn of(plan: &Plan) -> Self {
        let waiting = (plan.layers.landlock > 0).then(|| plan.waiting.iter().cloned().collect());
        Self { view: plan.view.clone(), waiting }
    }

    /// Whether the host's own `path` has at least this access. It looks only at the view.
    pub fn has(&self, path: &Path, access: &Access) -> bool {
        has(&self.view, path, access)
    }

    /// What gives the real path `top` this `access`. `before` and `after` are plans made just now,
    /// without that grant and with it.
    pub fn addition(
        &self,
        [before, after]: [&Plan; 2],
        top: &Path,
        access: &Access,
    ) -> Result<Addition, Error> {
        if !has(&after.view, top, access) {
            let why = format!(
                "a rule that no grant lifts covers it: {}",
                after.view.covering(top).reason.in_words()
            );
            return Err(Error::path("grant", top, why));
        }
        let refuse = |why: String| Error::NeedsLaunch(why);
        let is_upgrade = self.view.get(top).is_some_and(|own| own.access == Access::Read)
            && !self.view.parent_of(top).access.is_host()
            && top.is_dir();
        if let Some(grant) = self.first_in_the_way(top, is_upgrade) {
            return Err(refuse(format!(
                "{} is in the way ({})",
                grant.path.display(),
                grant.reason.in_words()
            )));
        }
        let is_freed = |own: &Grant| {
            own.reason == Reason::OtherWorkTree
                && own.access == Access::Read
                && after.view.get(&own.path).is_none()
        };
        if *access == Access::Write && before.view.grants().any(is_freed) {
            return Err(refuse(
                "it is a work tree whose part of the repository is read-only".into(),
            ));
        }
        let is_new =
            |own: &&Grant| !own.path.starts_with(top) && before.view.get(&own.path) != Some(own);
        let mut beside = Vec::new();
        for grant in after.view.grants().filter(is_new).filter(|own| own.reason != Reason::Briefing)
        {
            match (&grant.access, grant.reason) {
                // To lift a guard needs no new one, though git's copies would name one file less.
                _ if self.view.parent_of(top).access == Access::Write => {}
                _ if self.view.shows(&grant.path) => {
                    return Err(refuse(format!("it needs a guard on {}", grant.path.display())));
                }
                (Access::Link(_), _) | (Access::Copy(_), Reason::OtherWorkTree) => {
                    beside.push(grant.clone())
                }
                _ => {}
            }
        }
        beside.retain(|own| self.view.get(&own.path).is_none());

        let mut view = self.view.clone();
        if !is_upgrade {
            view.remove_below(top);
        }
        view.set(top, access.clone(), Reason::Flag);
        after.view.below(top).chain(&beside).for_each(|grant| view.insert(grant.clone()));
        let pins = self.view.pins().chain(after.view.pins().filter(|pin| pin.starts_with(top)));
        let view = view.with_pins(pins.map(Into::into).collect());
        let spare = self.spare_for(top, access).map_err(|why| refuse(why.into()))?;
        Ok(Addition {
            top: top.into(),
            view,
            is_upgrade,
            beside,
            spare: spare.map(|own| own.map(Into::into)),
        })
    }

    /// Once init has made it.
    pub fn add(&mut self, addition: Addition) {
        if let (Some(waiting), Some([from, to])) = (&mut self.waiting, addition.spare) {
            waiting.remove(Path::new(&from));
            waiting.insert(to.into());
        }
        self.view = addition.view;
    }

    /// A process can stay in a folder that is mounted over, where init could not renew a guard.
    fn first_in_the_way(&self, top: &Path, is_upgrade: bool) -> Option<&Grant> {
        let around = self.view.covering(top);
        let is_private =
            |own: &Grant| matches!(own.access, Access::Home | Access::Scratch | Access::Processes);
        let blocks = match around.path == top {
            true => is_private(around) || around.shadow().is_some_and(Shadow::is_linked),
            false => {
                around.shadow().is_some()
                    || matches!(around.access, Access::Hidden | Access::Link(_))
            }
        };
        let is_guard = |own: &Grant| self.view.parent_of(&own.path).access.is_host();
        let mut below = self.view.below(top);
        blocks.then_some(around).or_else(|| {
            below.find(|own| {
                own.access == Access::Write || is_private(own) || is_guard(own) && !is_upgrade
            })
        })
    }

    /// The waiting folder to move, if no folder above `top` has a rule with enough rights.
    fn spare_for(&self, top: &Path, access: &Access) -> Result<Option<[PathBuf; 2]>, &'static str> {
        let Some(waiting) = &self.waiting else { return Ok(None) };
        let has_rights = |own: &Grant| {
            own.access == *access
                || matches!(own.access, Access::Home | Access::Scratch | Access::Write)
        };
        let above = || top.ancestors().skip(1);
        if above()
            .any(|folder| waiting.contains(folder) || self.view.get(folder).is_some_and(has_rights))
        {
            return Ok(None);
        }
        let is_missing = |folder: &&Path| {
            self.view.covering(folder).path == Path::new("/")
                && self.view.below(folder).next().is_none()
                && !waiting.iter().any(|own| own.starts_with(folder))
        };
        let mut spares = (0..SPARES).map(|number| spare(SHADOWS_INSIDE.as_ref(), number));
        let places =
            spares.find(|own| waiting.contains(own)).zip(above().filter(is_missing).last());
        let why = "Landlock's rules are fixed at launch, and none of them reaches that place";
        places.map(|(from, to)| Some([from, to.into()])).ok_or(why)
    }
}

fn has(view: &View, path: &Path, access: &Access) -> bool {
    let grant = view.covering(path);
    grant.shadow().is_none() && (grant.access == *access || grant.access == Access::Write)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Access::{Home, Read, Write};
    use crate::testing::view;

    #[test]
    fn a_late_path_needs_a_rule_above_it() {
        let view = view(&[("/home/me", Home), ("/usr", Read), ("/work/app", Write)]);
        let waiting = Some(waiting_folders(&view, "/work/app".as_ref()).into_iter().collect());
        let running = RunningView { view, waiting };
        let spare = |path: &str, access| {
            running.spare_for(path.as_ref(), &access).map(|own| own.map(|[_, to]| to))
        };
        assert_eq!(spare("/home/me/lib", Write), Ok(None));
        assert_eq!(spare("/work/lib", Write), Ok(None));
        assert_eq!(spare("/mnt/disk/data", Read), Ok(Some("/mnt".into())));
        assert_eq!(spare("/home/you/lib", Read), Ok(Some("/home/you".into())));
        assert!(spare("/usr/lib/x", Write).is_err() && spare("/data", Read).is_err());
    }
}
