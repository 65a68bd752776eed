//! The files that every package installs, as they lie below a prefix such as `/usr`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{CHECKOUT, manual, open_to_all, write};
use crate::build::output;

const COMPLETIONS: &[(&str, &str)] = &[
    ("bash", "share/bash-completion/completions/stockade"),
    ("fish", "share/fish/vendor_completions.d/stockade.fish"),
    ("zsh", "share/zsh/site-functions/_stockade"),
];

pub(super) fn lay_out(stockade: &Path, tree: &Path) -> Result<()> {
    // The help names the program as it was called.
    let installed = tree.join("bin/stockade");
    write(&installed, fs::read(stockade)?, 0o755)?;
    write(&tree.join("share/man/man1/stockade.1"), manual::page(&installed)?, 0o644)?;
    for (shell, path) in COMPLETIONS {
        let script = output(Command::new(stockade).args(["completions", shell]))?;
        write(&tree.join(path), script, 0o644)?;
    }

    let mut documents = Vec::from(["README.md", "LICENSE-APACHE", "LICENSE-MIT"].map(Into::into));
    for page in fs::read_dir(Path::new(CHECKOUT).join("docs"))? {
        documents.push(Path::new("docs").join(page?.file_name()));
    }
    for document in documents {
        let text = fs::read(Path::new(CHECKOUT).join(&document))?;
        write(&tree.join("share/doc/stockade").join(document), text, 0o644)?;
    }
    open_to_all(tree)
}
