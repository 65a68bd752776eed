//! A toolchain may lie in a folder that an earlier sandbox could write, such as another project's
//! virtual environment. What was withheld from that sandbox does not come in with it.

use super::guarded::Guarded;
use super::record::Record;
use crate::error::Error;
use crate::host::{Snapshot, resolve};
use crate::model::{Access, Reason, View};

pub(crate) fn guard(host: &Snapshot<'_>, view: &View) -> Result<Guarded, Error> {
    let mut out = Guarded::default();
    let grants = view.grants().filter(|grant| {
        grant.access == Access::Read
            && !grant.reason.is_explicit()
            && host.untrusted.remembered_root(&grant.path).is_some()
    });
    for grant in grants {
        let record = Record::read(host.usable_state(), [&*grant.path].into_iter())?;
        let is_withheld =
            grant.path.is_file() && record.is_kept() && record.may_have(&grant.path)?;
        for file in
            record.files.iter().chain(&record.closed).chain(is_withheld.then_some(&grant.path))
        {
            resolve::find(file)?
                .inspect(|found| out.cover(found, Access::Hidden, Reason::WorkspaceSecret));
        }
    }
    Ok(out)
}
