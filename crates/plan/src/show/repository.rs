//! The repository of a linked work tree or a submodule, which lies outside the workspace.

use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::host::{Snapshot, repository};
use crate::model::{Reason, View};

pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let Some(own) = &host.repository else { return Ok(out.finish()) };
    let folder = &own.git_folder;
    if !view.shows(&folder.real) {
        if !own.points_back {
            out.shown.notices.push(format!(
                "git will not work: {} does not point back at this workspace; if it is yours, add --write for it",
                folder.real.display()
            ));
            return Ok(out.finish());
        }
        let access = view.covering(&host.workspace.real).access.clone();
        out.set(own.common(), access, Reason::Repository);
        out.add_links(folder);
    }
    let borrowed = repository::follow(&own.common().join("objects/info/alternates"), "")?;
    if let Some(objects) = borrowed.filter(|objects| !out.shows(&objects.real)) {
        out.shown.notices.push(format!(
            "git borrows objects from {}; if that is yours, add --read for it",
            objects.real.display()
        ));
    }
    Ok(out.finish())
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    #[test]
    fn only_a_repository_that_points_back_is_granted() {
        let machine = Machine::new();
        machine.write(".git", "gitdir: ../modules/a\n");
        for (work_tree, expected) in [("../../project", &["write ~/modules/a"][..]), ("..", &[])] {
            machine.write("~/modules/a/config", format!("[core]\nworktree = {work_tree}\n"));
            let shown = machine.stage(super::grants).unwrap();
            assert_eq!(machine.grants(&shown), expected);
            assert_eq!(shown.notices.is_empty(), !expected.is_empty());
        }
    }
}
