//! Inside a sandbox, stockade also answers to the names of the programs that agents run to open a URL
//! or paste an image.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use supervisor::inner::{self, Question};

use crate::output;

/// The exit status, if this process was started by one of those names.
pub(crate) fn run(mut words: impl Iterator<Item = OsString>) -> Option<u8> {
    let program = words.next()?;
    let name = Path::new(&program).file_name()?.to_str()?;
    let arguments = || words.map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>();
    let done = match name {
        "xdg-open" => open(&arguments()),
        "wl-paste" | "xclip" => paste(name, &arguments()),
        _ => return None,
    };
    Some(done.inspect_err(|error| output::say(&format!("{error:#}"))).map_or(1, |()| 0))
}

fn open(arguments: &[String]) -> Result<()> {
    let [url] = arguments else { bail!("xdg-open takes one https URL in this sandbox") };
    inner::put::<()>(&Question::Open(url.clone()))?.map(drop).map_err(|why| anyhow!(why))
}

fn paste(name: &str, arguments: &[String]) -> Result<()> {
    let has = |words: &[&str]| arguments.iter().any(|own| words.contains(&&**own));
    if name == "xclip" && !has(&["-o", "-out"]) {
        bail!("nothing can be copied to the clipboard from this sandbox");
    }
    if has(&["TARGETS", "--list-types"]) || name == "wl-paste" && has(&["-l"]) {
        let (types, _) =
            inner::put::<Vec<String>>(&Question::ImageTypes)?.map_err(|why| anyhow!(why))?;
        return output::print(types.iter().map(|kind| format!("{kind}\n")).collect::<String>());
    }
    let kind =
        arguments.iter().find_map(|word| word.get(word.find("image")?..)).unwrap_or_default();
    let kind = if kind == "image" { "image/png" } else { kind };
    output::print(inner::put::<()>(&Question::Image(kind.into()))?.map_err(|why| anyhow!(why))?.1)
}
