//! The lines that keep git from staging a file that stands in for the real one. Otherwise a later
//! checkout would write it over the real one.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// For the config. To git the file holds whatever the index has, and if that has nothing, it cannot
/// be added even by force.
pub const FILTER: &str = r#"[filter "stockade"]
	clean = "git cat-file blob :%f 2>/dev/null || { echo stockade: %f is a private copy, which git can add or stash only outside the sandbox >&2; false; }"
	smudge = cat
	required = true
"#;

/// The lines for `info/exclude` and for `info/attributes`. `path` starts at the work tree's top.
pub fn lines(path: &Path, is_folder: bool) -> [Vec<u8>; 2] {
    // The two files quote differently, and `?` needs no quoting in either.
    let plain = |byte: &u8| if *byte <= b' ' || b"\"*?[\\".contains(byte) { b'?' } else { *byte };
    let pattern: Vec<u8> = b"/".iter().chain(path.as_os_str().as_bytes()).map(plain).collect();
    let within: &[u8] = if is_folder { b"/**" } else { b"" };
    let attributes = b" filter=stockade -text -ident -working-tree-encoding\n";
    [[&pattern[..], b"\n"].concat(), [&pattern, within, attributes].concat()]
}
