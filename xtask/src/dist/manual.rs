//! The man page, made from the binary's own `--help`, so that the binary carries no code for it.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{SUMMARY, VERSION};
use crate::build::output;

pub(super) fn page(stockade: &Path) -> Result<String> {
    let help = |words: &[&str]| output(Command::new(stockade).env_clear().args(words));
    let overview = help(&["--help"])?;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.take_while(|line| !line.is_empty()).filter_map(item).collect();
    ensure!(!commands.is_empty(), "`stockade --help` lists no commands");

    let mut page = format!(".TH STOCKADE 1 \"\" \"stockade {VERSION}\"\n.nh\n.ad l\n");
    page += &format!(".SH NAME\nstockade \\- {SUMMARY}\n.SH DESCRIPTION\n{}", roff(&overview));
    for (command, _) in commands.into_iter().filter(|(command, _)| *command != "help") {
        page += &format!(".SH \"STOCKADE {}\"\n", command.to_uppercase());
        page += &roff(&help(&[command, "--help"])?);
    }
    Ok(page + ".SH \"SEE ALSO\"\nThe full manual is installed in\n.IR share/doc/stockade .\n")
}

/// The term that a line of a list starts, and the text beside it.
fn item(line: &str) -> Option<(&str, &str)> {
    let text = line.trim_start();
    // A flag with no short form is indented by six. Deeper lines carry on a description.
    let starts = (1..=6).contains(&(line.len() - text.len())) && !text.is_empty();
    starts.then(|| text.split_once("  ").unwrap_or((text, "")))
}

fn roff(help: &str) -> String {
    let mut page = String::new();
    let mut in_examples = false;
    for line in help.lines() {
        let is_indented = line.starts_with(' ');
        in_examples = line.starts_with("Example") || in_examples && is_indented;
        page += &if line.is_empty() {
            ".PP\n".into()
        } else if line.trim().is_empty() {
            String::new()
        } else if let Some(usage) = line.strip_prefix("Usage: ") {
            format!(".B {}", text(usage))
        } else if let Some(heading) = line.strip_suffix(':').filter(|_| !is_indented) {
            format!(".SS {}", text(heading))
        } else if in_examples {
            format!(".nf\n{}.fi\n", text(line))
        } else if let Some((term, description)) = item(line) {
            format!(".TP\n.B {}{}", text(term), text(description))
        } else {
            text(line)
        };
    }
    page.replace(".PP\n.SS", ".SS").replace(".PP\n.TP", ".TP")
}

/// A line that roff prints as it is, or nothing for a blank.
fn text(line: &str) -> String {
    let escapes = [("\\", "\\e"), ("-", "\\-"), ("'", "\\(aq"), ("`", "\\(ga"), ("~", "\\(ti")];
    let line = escapes.iter().fold(line.trim().to_owned(), |line, (a, b)| line.replace(a, b));
    if line.is_empty() { line } else { format!("\\&{line}\n") }
}
