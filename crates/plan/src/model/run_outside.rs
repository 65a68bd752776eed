//! The table of files that other programs run: `data/run-outside.txt`, and the user's additions.

use std::ffi::OsStr;
use std::path::Path;

const TABLE: &str = include_str!("../../data/run-outside.txt");

#[derive(Clone, Debug, Default)]
pub(crate) struct RunOutside {
    added: Vec<String>,
    /// The first name of each path: those with no `*`, then the others.
    plain: Vec<&'static [u8]>,
    wild: Vec<(&'static [u8], &'static [u8])>,
}

/// What follows the first name in one line of the table.
pub(crate) struct Rest<'a> {
    /// It may be empty.
    pub(crate) path: &'a str,
    /// Whether a change is only reported.
    pub(crate) is_watched: bool,
}

impl RunOutside {
    pub(crate) fn new(added: &[String]) -> Self {
        let mut table = Self { added: added.into(), ..Self::default() };
        for (first, _) in lines(TABLE.lines()) {
            match first.split_once('*') {
                Some((start, end)) => table.wild.push((start.as_bytes(), end.as_bytes())),
                None => table.plain.push(first.as_bytes()),
            }
        }
        table.plain.sort_unstable();
        table
    }

    /// The user's lines.
    pub(crate) fn added(&self) -> &[String] {
        &self.added
    }

    /// Whether a path starts with `name`. This is asked of every entry in the workspace.
    pub(crate) fn has(&self, name: &[u8]) -> bool {
        let start = self.plain.partition_point(|own| own.first() < name.first());
        let mut alike = self.plain[start..].iter().take_while(|own| own.first() == name.first());
        alike.any(|own| *own == name)
            || self.wild.iter().any(|(start, end)| is_between(name, start, end))
            || lines(self.added.iter().map(String::as_str)).any(|(first, _)| matches(first, name))
    }

    /// The rest of each path that starts with `name`.
    pub(crate) fn after(&self, name: &[u8]) -> Vec<Rest<'_>> {
        let all = TABLE.lines().chain(self.added.iter().map(String::as_str));
        let all = lines(all).take_while(|_| self.has(name));
        all.filter(|(first, _)| matches(first, name)).map(|(_, rest)| rest).collect()
    }
}

/// A test of whether a relative path is in the table, or lies in a folder that is. `added` are the
/// user's lines.
pub fn run_outside(added: &[String]) -> impl Fn(&Path) -> bool + use<> {
    let table = RunOutside::new(added);
    move |path| {
        let names: Vec<_> = path.iter().map(OsStr::as_encoded_bytes).collect();
        let goes_on = |rest: &Rest<'_>, names: &[&[u8]]| {
            let mut names = names.iter();
            let mut patterns = rest.path.split_terminator('/');
            patterns.all(|pattern| names.next().is_some_and(|name| matches(pattern, name)))
        };
        (0..names.len())
            .any(|at| table.after(names[at]).iter().any(|own| goes_on(own, &names[at + 1..])))
    }
}

fn lines<'a>(all: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (&'a str, Rest<'a>)> {
    all.filter(|line| !line.is_empty() && !line.starts_with("# ") && *line != "#").map(|line| {
        let watched = line.strip_prefix("watch ");
        let path = watched.unwrap_or(line);
        let (first, path) = path.split_once('/').unwrap_or((path, ""));
        (first, Rest { path, is_watched: watched.is_some() })
    })
}

/// `pattern` is one name, with at most one `*`.
pub(crate) fn matches(pattern: &str, name: &[u8]) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => is_between(name, start.as_bytes(), end.as_bytes()),
        None => pattern.as_bytes() == name,
    }
}

fn is_between(name: &[u8], start: &[u8], end: &[u8]) -> bool {
    // Byte by byte, since nearly every name differs at once.
    name.len() >= start.len() + end.len()
        && start.iter().zip(name).all(|(own, byte)| own == byte)
        && end.iter().rev().zip(name.iter().rev()).all(|(own, byte)| own == byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_the_rest_of_its_lines_and_a_user_can_add_some() {
        let table = RunOutside::new(&["tools/*.hook".into()]);
        let after = |name: &str| -> Vec<_> {
            table.after(name.as_bytes()).iter().map(|rest| (rest.path, rest.is_watched)).collect()
        };
        assert_eq!(after("app.code-workspace"), [("", false)]);
        assert_eq!(after("tools"), [("*.hook", false)]);
        assert_eq!(after(".venv")[0], ("bin/activate*", true));
        assert!(after("mise.rs").is_empty() && after("#").is_empty());
    }
}
