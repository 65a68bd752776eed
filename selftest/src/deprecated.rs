//! Released items that have been renamed.

#[deprecated(note = "renamed to `Conclusion`")]
pub use crate::report::Conclusion as Verdict;
