//! `cargo xtask order`: finds the code that a launch runs, and writes the linker script that puts
//! it side by side. A script that is out of date costs some speed, and nothing else.

mod steps;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use crate::build;
use crate::rig::{self, HOME, Home, Rig};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/stockade/order.ld");
const HEADER: &str = "/* Written by `cargo xtask order`; see docs/performance.md. */";

/// Where the rig finds the linker's map.
const LENT: &str = "order";

/// Who runs a piece of code. Each process then has its own in one stretch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum User {
    ParentWithOptions,
    Parent,
    Both,
    Init,
}

pub(crate) fn run() -> Result<()> {
    ensure!(env::consts::ARCH == "x86_64", "this task needs x86-64");
    let folder = rig::target_dir()?.join(LENT);
    fs::create_dir_all(&folder)?;
    let map = format!("-Clink-arg=-Wl,-Map={}/map", folder.display());
    let rig = Rig::new(build::static_binary_with("release", &[&map])?).lend(folder, LENT);
    let patterns = build::output(&mut rig.command(&["trace"])?)?;
    let script = format!("SECTIONS {{ .text.launch : {{\n{patterns}}} }} INSERT BEFORE .text;");
    Ok(fs::write(SCRIPT, format!("{HEADER}\n{script}\n"))?)
}

/// Prints a pattern for each section that is run.
pub(crate) fn trace(home: &Home) -> Result<()> {
    let sections = sections(&fs::read_to_string(Path::new(HOME).join(LENT).join("map"))?);
    ensure!(!sections.is_empty(), "the map is not lld's");
    let mut users = BTreeMap::<&str, User>::new();
    let mut note = |flags: &[&str], parent: User| -> Result<()> {
        let command = [&["stockade", "run"], flags, &["--", "/usr/bin/true"]].concat();
        // The first launch makes the private home.
        rig::run(Command::new(command[0]).args(&command[1..]))?;
        for (offset, in_parent) in steps::of(&command)? {
            let Some((_, pattern)) = sections.range(..=offset).next_back() else { continue };
            let user = users.entry(pattern).or_insert(if in_parent { parent } else { User::Init });
            if parent == User::Parent && in_parent == (*user == User::Init) {
                *user = User::Both;
            }
        }
        Ok(())
    };
    note(&[], User::Parent)?;
    home.write("project/.env", "PORT=3000\nAPI_TOKEN=made-up-token\n")?;
    note(&["--profile=claude"], User::ParentWithOptions)?;

    let mut lines: Vec<(User, &str)> = users.into_iter().map(|(text, user)| (user, text)).collect();
    lines.sort_unstable();
    lines.iter().for_each(|(_, pattern)| println!("{pattern}"));
    Ok(())
}

/// A pattern for each section of code in lld's map, by its address.
fn sections(map: &str) -> BTreeMap<u64, String> {
    let section = |line: &str| {
        let [address, _, _, _, input] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let (file, name) = input.strip_suffix(')')?.rsplit_once(":(")?;
        let pattern = match file.rsplit('/').next()?.trim_end_matches(')').split_once('(') {
            _ if !name.starts_with(".text") => return None,
            Some((archive, member)) if archive.ends_with(".a") => {
                format!("*{archive}:{member}(.text .text.*)")
            }
            _ if name == ".text" => "*crt*.o(.text)".into(),
            _ => format!("*({})", without_hashes(name)),
        };
        Some((u64::from_str_radix(address, 16).ok()?, pattern))
    };
    map.lines().filter_map(section).collect()
}

/// A symbol's hashes change with every build.
fn without_hashes(name: &str) -> String {
    if let Some((path, _)) = name.rsplit_once("17h").filter(|_| name.contains("._ZN")) {
        return format!("{path}17h*");
    }
    let mut parts = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').split("Cs");
    let first = parts.next().unwrap_or_default().to_owned();
    let rest = parts.map(|part| format!("Cs*{}", &part[part.find('_').unwrap_or(0)..]));
    first + &rest.collect::<String>() + "*"
}
