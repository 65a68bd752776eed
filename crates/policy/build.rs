//! Turns each `data/NAME.toml` into a module of constants, so that a launch parses no built-in
//! data. Every top-level key holds a list of strings, or a list of such lists.

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use toml::{Table, Value};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=data");
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    for entry in fs::read_dir("data")? {
        let path = entry?.path();
        let mut module = String::new();
        for (key, value) in fs::read_to_string(&path)?.parse::<Table>()? {
            let (kind, literal) = constant(&value).ok_or(format!("{key} is not a list"))?;
            writeln!(module, "pub(crate) const {}: {kind} = {literal};", key.to_uppercase())?;
        }
        fs::write(out.join(path.with_extension("rs").file_name().ok_or("no name")?), module)?;
    }
    Ok(())
}

/// The Rust type and literal of a string or of a list that is not empty.
fn constant(value: &Value) -> Option<(String, String)> {
    if let Some(text) = value.as_str() {
        return Some(("&str".into(), format!("{text:?}")));
    }
    let items: Option<(Vec<_>, Vec<_>)> = value.as_array()?.iter().map(constant).collect();
    let (kinds, literals) = items?;
    Some((format!("&[{}]", kinds.first()?), format!("&[{}]", literals.join(", "))))
}
