//! What a guard returns.

use std::path::PathBuf;

use crate::host::Found;
use crate::model::{Access, Cache, Effect, Gap, Reason, Restriction};

#[derive(Clone, Debug, Default)]
pub(crate) struct Guarded {
    pub(crate) restrictions: Vec<Restriction>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) notices: Vec<String>,
    /// New entries for the record of what was withheld.
    pub(crate) markers: Vec<PathBuf>,
    /// As in the plan.
    pub(crate) caches: Vec<Cache>,
}

impl Guarded {
    pub(super) fn cover(&mut self, found: &Found, access: Access, reason: Reason) {
        self.restrictions.push(found.restricted(Effect::Cover(access), reason));
    }
}

impl From<Vec<Restriction>> for Guarded {
    fn from(restrictions: Vec<Restriction>) -> Self {
        Self { restrictions, ..Self::default() }
    }
}

impl FromIterator<Self> for Guarded {
    fn from_iter<I: IntoIterator<Item = Self>>(stages: I) -> Self {
        stages.into_iter().fold(Self::default(), |mut all, stage| {
            all.restrictions.extend(stage.restrictions);
            all.gaps.extend(stage.gaps);
            all.notices.extend(stage.notices);
            all.markers.extend(stage.markers);
            all.caches.extend(stage.caches);
            all
        })
    }
}
