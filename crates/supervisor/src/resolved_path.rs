//! Follows one of the host's paths as the command would, to find the grant that decides about it.

use std::fs;
use std::path::{Component, Path, PathBuf};

use plan::{Access, Grant, Plan, Reason, View};

use crate::text::quoted;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

/// Where the command gets to.
#[derive(Debug)]
pub struct ResolvedPath<'a> {
    /// The path, less the links that the command can follow.
    pub path: PathBuf,
    /// The grant that decides about it.
    pub grant: &'a Grant,
}

impl<'a> ResolvedPath<'a> {
    /// `path` is absolute, and need not exist.
    pub fn of(plan: &'a Plan, path: &Path) -> Self {
        let (mut real, mut rest, mut links) = (PathBuf::new(), path.to_path_buf(), 0);
        loop {
            let mut parts = rest.components();
            match parts.next() {
                None => return Self { grant: plan.view.covering(&real), path: real },
                Some(Component::ParentDir) => drop(real.pop()),
                Some(Component::CurDir) => {}
                Some(part) => real.push(part),
            }
            rest = parts.as_path().into();
            let grant = plan.view.covering(&real);
            let (text, is_seen) = match &grant.access {
                Access::Link(text) => (Some(text.clone()), true),
                Access::Processes => (None, true),
                // Landlock does not guard links.
                access => (fs::read_link(&real).ok(), access.is_host() || !plan.layers.namespaces),
            };
            let Some(text) = text else { continue };
            links += 1;
            if !is_seen || links > MAX_LINKS {
                real.extend(&rest);
                return Self { grant: plan.view.covering(&real), path: real };
            }
            real.pop();
            rest = text.join(rest);
        }
    }
}

/// The word for `path` in `stockade why`, and the rule behind it. The host is not looked at.
pub fn verdict(view: &View, path: &Path) -> (&'static str, String) {
    let grant = view.covering(path);
    let rule = format!("{} ({})", grant.reason.in_words(), quoted(&grant.path));
    match grant.access {
        Access::Empty if view.grants().any(|own| own.path.starts_with(path)) => {
            ("empty", "it only leads to other grants".into())
        }
        Access::Empty if grant.reason == Reason::System => ("absent", "no grant holds it".into()),
        Access::Empty => ("absent", rule),
        Access::Home | Access::Scratch => ("private", format!("{rule}; the host's is not seen")),
        _ if grant.shadow().is_some() => ("copy", format!("{rule}; writes go to a private copy")),
        _ => (grant.access.name(), rule),
    }
}
