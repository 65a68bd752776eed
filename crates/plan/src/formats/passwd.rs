//! `/etc/passwd` and `/etc/group`.

/// The line for `id`.
pub(crate) fn line_of(database: &str, id: u32) -> Option<&str> {
    database.lines().find(|line| line.split(':').nth(2).is_some_and(|own| own.parse() == Ok(id)))
}
