//! Runs the examples in `README.md` and `docs/*.md`.
//!
//! Each page gets a fresh rig and one shell, as a reader would follow it. In a `console` block,
//! a line that starts with `$ ` is run (a final `\` continues it), and the lines after it are its
//! stdout and stderr, where `...` stands for any text within a line or, alone, for any lines. A
//! `toml` block that starts with [`CONFIG`] becomes that file. Other blocks are not run.

use std::fs;
use std::path::Path;

use crate::fixture::{Caller, Rig, case, case_for_each};

const CONFIG: &str = "# ~/.config/stockade/config.toml";
/// Ends the output of each step.
const SEPARATOR: char = '\u{1e}';

struct Step<'a> {
    line: usize,
    script: String,
    expected: Vec<&'a str>,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps = Vec::new();
    let mut lines = page.lines().zip(1..);
    while let Some((fence, line)) = lines.next() {
        let Some((indent, language)) = fence.split_once("```") else { continue };
        if !indent.trim().is_empty() {
            continue;
        }
        let block = lines.by_ref().map(|(text, _)| text.strip_prefix(indent).unwrap_or(text));
        let block: Vec<_> = block.take_while(|text| !text.starts_with("```")).collect();
        if language == "console" {
            steps.extend(console_steps(&block, line + 1));
        } else if language == "toml" && block.first() == Some(&CONFIG) {
            let write = "mkdir -p ~/.config/stockade; cat > ~/.config/stockade/config.toml";
            let script = format!("{write} <<'END'\n{}\nEND", block.join("\n"));
            steps.push(Step { line, script, expected: Vec::new() });
        }
    }
    steps
}

fn console_steps<'a>(block: &[&'a str], first_line: usize) -> Vec<Step<'a>> {
    let mut steps: Vec<Step> = Vec::new();
    for (text, line) in block.iter().zip(first_line..) {
        match (text.strip_prefix("$ "), steps.last_mut()) {
            (Some(script), _) => steps.push(Step { line, script: script.into(), expected: vec![] }),
            (None, Some(step)) if step.script.ends_with('\\') => {
                step.script += &format!("\n{text}")
            }
            (None, Some(step)) => step.expected.push(text),
            (None, None) => panic!("line {line}: a console block starts with `$ `"),
        }
    }
    steps
}

/// Describes each step of `page` whose output is not as shown.
fn mismatches(rig: &Rig, page: &str) -> Vec<String> {
    let steps = steps(page);
    // `$?` survives from one step to the next.
    let end = format!("\nlast=$?; printf {SEPARATOR}; (exit $last)\n");
    let script: String = steps.iter().map(|step| step.script.clone() + &end).collect();
    rig.write("/srv/page.sh", script);
    let output = rig.sh("sh /srv/page.sh 2>&1").stdout();
    let mut outputs = output.split(SEPARATOR);

    let mismatch = |Step { line, script, expected }: &Step| {
        let output = outputs.next().unwrap_or("(the shell had ended)");
        let actual: Vec<_> = output.trim_end().lines().collect();
        let shown = expected.join("\n");
        let same = lines_match(&shown.trim_end().lines().collect::<Vec<_>>(), &actual);
        (!same).then(|| format!("line {line}: $ {script}\n{shown}\n--- but it prints:\n{output}"))
    };
    steps.iter().filter_map(mismatch).collect()
}

fn lines_match(expected: &[&str], actual: &[&str]) -> bool {
    match (expected, actual) {
        ([pattern, rest @ ..], _) if pattern.trim() == "..." => {
            (0..=actual.len()).any(|skipped| lines_match(rest, &actual[skipped..]))
        }
        ([pattern, rest @ ..], [line, others @ ..]) => {
            line_matches(pattern.trim_end(), line.trim_end()) && lines_match(rest, others)
        }
        _ => expected.is_empty() && actual.is_empty(),
    }
}

fn line_matches(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("...") else { return pattern == line };
    line.strip_prefix(start).is_some_and(|line| {
        (0..=line.len()).filter_map(|at| line.get(at..)).any(|tail| line_matches(rest, tail))
    })
}

/// The pages that have something to run, each after a line with its name.
fn pages() -> Vec<String> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = fs::read_dir(project.join("docs")).into_iter().flatten();
    let mut names = vec!["README.md".to_owned()];
    names.extend(docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display())));
    names.retain(|name| name.ends_with(".md"));
    names.sort();

    let mut pages = Vec::new();
    for name in names {
        let page = fs::read_to_string(project.join(&name)).expect(&name);
        if !steps(&page).is_empty() {
            pages.push(format!("{name}\n{page}"));
        }
    }
    assert!(!pages.is_empty(), "found no example");
    pages
}

#[test]
fn the_examples_print_what_the_pages_show() {
    case_for_each(&[Caller::User, Caller::Root], pages, |rig, input| {
        let (name, page) = input.split_once('\n').unwrap();
        let mismatches = mismatches(rig, page);
        assert!(mismatches.is_empty(), "{name}\n{}", mismatches.join("\n"));
        // A page may only write a configuration, which must be valid too.
        rig.sh("stockade explain").succeeds();
    });
}

#[test]
fn a_wrong_example_is_noticed() {
    case(|rig| {
        let page = format!(
            "```toml\n{CONFIG}\nnever = []\n```\n```sh\n$ exit\n```\n```console
$ A=one; false\n$ echo $? \\\n  $A >&2\n1 o...e
$ seq 4; cat ~/.config/stockade/config.toml\n1\n...\nnever = []
$ echo more; echo lines\nmore\n$ echo other\no...x\n```"
        );
        let found = mismatches(rig, &page);
        let lines: Vec<_> = found.iter().map(|text| text.split_once(':').unwrap().0).collect();
        assert_eq!(lines, ["line 17", "line 19"], "{found:?}");
    });
}

#[test]
fn the_threat_model_names_tests_that_exist() {
    let list = std::process::Command::new(std::env::current_exe().unwrap()).arg("--list").output();
    let tests = String::from_utf8(list.unwrap().stdout).unwrap();
    let rows = include_str!("../../../../docs/threat-model.md").lines();
    let cells = rows.filter_map(|row| row.strip_suffix(" |")?.rsplit('|').next());
    let names: Vec<&str> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    assert!(names.len() > 20);
    for name in names {
        assert!(tests.contains(&format!("::{name}: test")), "there is no test {name}");
    }
}
