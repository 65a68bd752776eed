//! Applies the guards' restrictions to the view.

use std::path::{Path, PathBuf};

use crate::model::{Access, Effect, Grant, Reason, Restriction, View};

/// Also returns the paths that the next launch must find where they are now.
pub(crate) fn apply(mut view: View, restrictions: &[Restriction]) -> (View, Vec<PathBuf>) {
    let is_lifted = |own: &Restriction| {
        let is_granted = view.get(&own.path).is_some_and(|grant| grant.reason.is_explicit());
        is_granted && matches!(own.effect, Effect::Cover(_))
    };
    let mut restrictions: Vec<&Restriction> =
        restrictions.iter().filter(|own| !is_lifted(own)).collect();
    // A folder comes before what is in it, and `hide` last. At one path, the order stays.
    restrictions.sort_by_key(|own| (own.effect == Effect::Hide, own.path.as_os_str()));
    for restriction in &restrictions {
        match &restriction.effect {
            Effect::Cover(access) => cover(&mut view, restriction, access),
            Effect::Hide => hide(&mut view, restriction),
            Effect::Placeholder if view.has_room_for(&restriction.path) => {
                // A write beside it would not reach the host.
                let is_writable = |own: &&Path| view.covering(own).access != Access::Empty;
                if let Some(folder) = restriction.path.parent().filter(is_writable) {
                    view.set(folder, Access::Empty, restriction.reason);
                }
                view.set(&restriction.path, Access::Copy(Vec::new()), restriction.reason);
            }
            Effect::Pin | Effect::Placeholder => {}
        }
    }
    drop_misplaced_shadows(&mut view);
    let guarded = restrictions.iter().flat_map(|own| own.links.iter().chain([&own.path]));
    (view, guarded.cloned().collect())
}

/// A shadow stands only where the command could otherwise write, and nothing is mounted inside one.
/// Without it, the path is read-only.
fn drop_misplaced_shadows(view: &mut View) {
    let misplaced = view.grants().filter(|grant| {
        grant.shadow().is_some()
            && (view.parent_of(&grant.path).access != Access::Write
                || view.below(&grant.path).next().is_some())
    });
    for mut grant in misplaced.cloned().collect::<Vec<_>>() {
        grant.stand_in.shadow = None;
        view.insert(grant);
    }
}

pub(crate) fn cover(view: &mut View, restriction: &Restriction, access: &Access) {
    let Restriction { path, reason, stand_in, .. } = restriction;
    let narrows = *access != Access::Read || view.covering(path).access == Access::Write;
    if narrows && view.shows(path) {
        let leads_on = *access == Access::Hidden && view.below(path).next().is_some();
        let access = if leads_on { Access::Empty } else { access.clone() };
        view.insert(Grant { stand_in: stand_in.clone(), ..Grant::new(path, access, *reason) });
    }
}

fn hide(view: &mut View, restriction: &Restriction) {
    let path = &restriction.path;
    // An empty copy takes the place of one that an earlier launch left in the private home.
    let is_imported = |grant: &&Grant| {
        grant.reason == Reason::Settings
            && matches!(grant.access, Access::Copy(_))
            && !view.parent_of(&grant.path).access.is_host()
    };
    let names = restriction.links.iter().chain([path]);
    let grants = names.flat_map(|name| view.get(name).into_iter().chain(view.below(name)));
    let copies: Vec<PathBuf> = grants.filter(is_imported).map(|grant| grant.path.clone()).collect();
    if view.covering(path).access != Access::Hidden {
        view.remove_below(path);
        view.remove(path);
        if view.shows(path) || view.covering(path).access == Access::Processes {
            view.set(path, Access::Hidden, restriction.reason);
        }
    }
    copies.iter().for_each(|copy| view.set(copy, Access::Copy(Vec::new()), Reason::Settings));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Access::{Hidden, Read, Write};
    use crate::testing::{lines, restriction, view};

    #[test]
    fn a_cover_only_narrows_and_yields_to_a_grant_of_its_very_path() {
        let granted = view(&[("/r", Read), ("/w", Write), ("/w/asked", Write), ("/w/d/in", Read)]);
        let covers =
            [("/r/a", Read), ("/w/a", Read), ("/w/asked", Read), ("/w/d", Hidden), ("/x", Hidden)];
        let covers = covers.map(|(path, access)| restriction(path, Effect::Cover(access)));
        let (view, guarded) = apply(granted, &covers);
        let expected =
            ["read /r", "write /w", "read /w/a", "write /w/asked", "empty /w/d", "read /w/d/in"];
        assert_eq!(lines(&view), expected);
        assert!(!guarded.contains(&"/w/asked".into()));
    }

    #[test]
    fn hide_wins_over_every_grant_and_cover() {
        let granted = view(&[("/w", Write), ("/w/a", Read), ("/w/a/b", Write), ("/x", Read)]);
        let restrictions = [
            restriction("/w/a", Effect::Hide),
            restriction("/w/a/b/c", Effect::Cover(Read)),
            restriction("/x", Effect::Hide),
        ];
        assert_eq!(lines(&apply(granted, &restrictions).0), ["write /w", "hidden /w/a"]);
    }
}
