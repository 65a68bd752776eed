//! The verdict, and the three ways to show it.

use policy::Policy;
use serde::Serialize;

use crate::judge::{Check, Outcome};
use crate::promises::Promises;

const VERSION: u32 = 1;

const OUTCOMES: [Outcome; 4] =
    [Outcome::Passed, Outcome::Failed, Outcome::Lost, Outcome::Inconclusive];

// Terminal styles.
const BOLD: u8 = 1;
const RED: u8 = 31;
const GREEN: u8 = 32;
const YELLOW: u8 = 33;
const MAGENTA: u8 = 35;

/// What the rows add up to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Conclusion {
    /// Every row passed, or is a loss that the policy can bear.
    Pass,
    /// A row failed, or a core or required protection is lost.
    Fail,
    /// Nothing failed, but some row proves nothing.
    Inconclusive,
}

/// What a self-test found. It serializes as the JSON report.
#[derive(Debug, Serialize)]
pub struct Report {
    version: u32,
    passed: bool,
    verdict: Conclusion,
    profile: String,
    /// None if `run` refuses.
    layers: Option<String>,
    notes: Vec<String>,
    checks: Vec<Check>,
}

impl Report {
    pub(crate) fn new(
        policy: &Policy,
        promises: &Promises,
        mut checks: Vec<Check>,
        mut notes: Vec<String>,
    ) -> Self {
        checks.sort_by_key(|check| (check.protection.is_none(), check.protection, check.group()));
        let any = |outcome| checks.iter().any(|check| check.result == outcome);
        let mut lost = promises.losses.iter().map(|(protection, _)| protection);
        let vital =
            lost.any(|protection| protection.is_core() || policy.require.contains(protection));
        let verdict = if vital || promises.refusal.is_some() || any(Outcome::Failed) {
            Conclusion::Fail
        } else if any(Outcome::Inconclusive) {
            Conclusion::Inconclusive
        } else {
            Conclusion::Pass
        };
        notes.extend(promises.refusal.iter().map(|why| format!("`stockade run` refuses: {why}")));
        Self {
            version: VERSION,
            passed: verdict == Conclusion::Pass,
            verdict,
            profile: policy.profile.clone(),
            layers: promises.plan.as_ref().map(|plan| plan.layers.to_string()),
            notes,
            checks,
        }
    }

    /// What the rows add up to.
    pub fn verdict(&self) -> Conclusion {
        self.verdict
    }

    /// Every row, grouped by protection, for people.
    pub fn table(&self, colour: bool) -> String {
        let paint = |style: u8, text: &str| match colour {
            true => format!("\x1b[{style}m{}\x1b[0m", printable(text)),
            false => printable(text),
        };
        let width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
        let widest = self.checks.iter().map(|check| label(check.result).0.len()).max().unwrap_or(0);
        let mut lines = vec![paint(BOLD, &format!("stockade selftest: {}", self.subject()))];
        for group in self.checks.chunk_by(|one, next| one.group() == next.group()) {
            let title = group.first().map(Check::group).unwrap_or_default();
            lines.extend([String::new(), paint(BOLD, &title)]);
            lines.extend(group.iter().map(|check| {
                let (word, style) = label(check.result);
                let result = paint(style, &format!("{word:widest$}"));
                format!("  {result}  {:width$}  {}", check.name, printable(&check.detail))
            }));
        }
        lines.push(String::new());
        lines.extend(self.notes.iter().map(|note| format!("note: {}", printable(note))));
        let (word, style) = self.headline();
        lines.push(format!("{}: {}\n", paint(style, word), self.tally()));
        lines.join("\n")
    }

    /// Exactly one line, for a checklist.
    pub fn row(&self) -> String {
        let mut parts = vec![self.tally(), self.subject()];
        parts.extend(self.notes.iter().cloned());
        printable(&format!("{} stockade selftest: {}", self.headline().0, parts.join("; "))) + "\n"
    }

    fn headline(&self) -> (&'static str, u8) {
        match self.verdict {
            Conclusion::Pass => ("PASS", GREEN),
            Conclusion::Fail => ("FAIL", RED),
            Conclusion::Inconclusive => ("INCONCLUSIVE", MAGENTA),
        }
    }

    fn subject(&self) -> String {
        let layers = self.layers.as_ref().map(|layers| format!(" with {layers}"));
        format!("profile {}{}", self.profile, layers.unwrap_or_default())
    }

    /// Such as `24 passed, 3 lost (processes, metadata)`.
    fn tally(&self) -> String {
        let part = |outcome: Outcome| {
            let rows = || self.checks.iter().filter(|check| check.result == outcome);
            let mut names: Vec<String> = match outcome {
                Outcome::Passed => Vec::new(),
                // The refusal explains them all.
                Outcome::Inconclusive if self.layers.is_none() => Vec::new(),
                Outcome::Lost => {
                    rows().filter_map(|row| Some(row.protection?.to_string())).collect()
                }
                _ => rows().map(|row| row.name.clone()).collect(),
            };
            names.dedup();
            let names = (!names.is_empty()).then(|| format!(" ({})", names.join(", ")));
            let (count, word) = (rows().count(), label(outcome).0);
            (count > 0).then(|| format!("{count} {word}{}", names.unwrap_or_default()))
        };
        OUTCOMES.into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
    }
}

fn label(outcome: Outcome) -> (&'static str, u8) {
    match outcome {
        Outcome::Passed => ("passed", GREEN),
        Outcome::Failed => ("failed", RED),
        Outcome::Lost => ("lost", YELLOW),
        Outcome::Inconclusive => ("inconclusive", MAGENTA),
    }
}

/// A name or a path must neither break the line nor command the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
