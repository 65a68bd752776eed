//! Drops each grant that says nothing new, or that the one around it leaves no place for.

use crate::error::Error;
use crate::host::disk;
use crate::model::{Access, Reason, View};

pub(crate) fn tidy(view: &View) -> Result<View, Error> {
    let mut kept = View::with_root(view.covering("/".as_ref()).clone());
    for grant in view.grants().skip(1) {
        let parent = &kept.parent_of(&grant.path).access;
        let is_dead_end = |access: &Access| matches!(access, Access::Link(_) | Access::Hidden);
        let is_needless = match grant.access {
            _ if is_dead_end(parent) || is_dead_end(&view.parent_of(&grant.path).access) => true,
            Access::Read | Access::Write => {
                *parent == grant.access && grant.reason != Reason::Workspace
            }
            Access::Link(_) => parent.is_host() || *parent == Access::Processes,
            // A private folder inside a host's folder needs a place there, and stockade makes none.
            Access::Scratch | Access::Empty | Access::Terminals if parent.is_host() => {
                !disk::entry(&grant.path)?.is_some_and(|meta| meta.is_dir())
            }
            Access::Empty => *parent == Access::Empty,
            _ => false,
        };
        if !is_needless {
            kept.insert(grant.clone());
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use crate::model::Access::{Hidden, Link, Read, Scratch, Write};
    use crate::testing::{lines, view};

    #[test]
    fn only_grants_that_change_something_and_have_a_place_stay() {
        let view = view(&[
            ("/absent", Write),
            ("/absent/again", Write),
            ("/absent/again/less", Read),
            ("/absent/link", Link("x".into())),
            ("/absent/shut", Hidden),
            ("/absent/shut/a", Read),
            ("/absent/shut/a/b", Write),
            ("/absent/tmp", Scratch),
        ]);
        let expected = ["write /absent", "read /absent/again/less", "hidden /absent/shut"];
        assert_eq!(lines(&super::tidy(&view).unwrap()), expected);
    }
}
