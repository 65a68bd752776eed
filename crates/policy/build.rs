//! Turns each `data/NAME.toml` into a module of constants, so that a launch parses no built-in
//! data. Every top-level key holds a list of strings, a list of such lists, or a toolchain.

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
        let mut table = fs::read_to_string(&path)?.parse::<Table>()?;
        if path.ends_with("toolchains.toml") {
            module = toolchains(&std::mem::take(&mut table)).ok_or("a toolchain is malformed")?;
        }
        for (key, value) in table {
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

/// An expression of type `&[Toolchain]`.
fn toolchains(table: &Table) -> Option<String> {
    let text = |value: &Value| Some(format!("Cow::Borrowed({:?})", value.as_str()?));
    let mut rows = String::new();
    for row in table.values() {
        let mut row = row.as_table()?.clone();
        rows += "Toolchain {";
        for key in ["folder", "variable"] {
            rows += &format!("{key}: {},", text(&row.remove(key).unwrap_or("".into()))?);
        }
        for key in ["read", "hide", "import", "caches", "approvals"] {
            let list = row.remove(key).unwrap_or(Value::Array(Vec::new()));
            let items: Vec<_> = list.as_array()?.iter().map(text).collect::<Option<_>>()?;
            rows += &format!("{key}: Cow::Borrowed(&[{}]),", items.join(","));
        }
        rows += row.is_empty().then_some("},\n")?;
    }
    Some(format!("&[{rows}]"))
}
