//! A launch with `--exec` loses its lock at the exec, so it leaves a file beside the home. The
//! file's name says which process it is: `BOOT_NAMESPACE_PID_START`. What `/proc` does not tell is
//! left empty.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io, process};

use crate::folder::missing;
use crate::in_use::is_alive;

const FOLDER: &str = "running";

/// Marks `entry` as this process's, and clears away the markers of those that have ended.
pub(crate) fn leave(entry: &Path, contents: &[u8]) -> io::Result<()> {
    let (folder, here, pid) = (entry.join(FOLDER), Place::current(), process::id());
    fs::create_dir_all(&folder)?;
    for marker in fs::read_dir(&folder)?.flatten() {
        if here.obstacle(&marker.path()).is_none() {
            fs::remove_file(marker.path()).ok();
        }
    }
    let start = start_time(pid).unwrap_or_default();
    fs::write(folder.join(format!("{}_{}_{pid}_{start}", here.boot, here.namespace)), contents)
}

/// Why `entry` must be taken to be in use, if it must.
pub(crate) fn occupant(entry: &Path) -> io::Result<Option<String>> {
    let markers = match fs::read_dir(entry.join(FOLDER)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result?.collect::<io::Result<Vec<_>>>()?,
    };
    let here = Place::current();
    Ok(markers.iter().find_map(|marker| here.obstacle(&marker.path())))
}

/// What the markers hold whose processes are running here.
pub(crate) fn contents(entry: &Path) -> io::Result<Vec<u8>> {
    let (here, mut all) = (Place::current(), Vec::new());
    for marker in missing(fs::read_dir(entry.join(FOLDER)))?.into_iter().flatten() {
        let marker = marker?;
        let is_ours =
            marker.file_name().to_string_lossy().contains(&format!("_{}_", here.namespace));
        if is_ours && here.obstacle(&marker.path()).is_some() {
            all.extend(missing(fs::read(marker.path()))?.unwrap_or_default());
        }
    }
    Ok(all)
}

/// Where a pid means something.
struct Place {
    boot: String,
    namespace: String,
}

impl Place {
    fn current() -> Self {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let namespace = fs::metadata("/proc/self/ns/pid").map(|meta| meta.ino().to_string());
        Self { boot: boot.trim().into(), namespace: namespace.unwrap_or_default() }
    }

    /// `None` once the marker's process is known to have ended.
    fn obstacle(&self, marker: &Path) -> Option<String> {
        let fields: Vec<&str> = marker.file_name()?.to_str()?.split('_').collect();
        let [boot, namespace, pid, start] = fields[..] else { return None };
        let differ = |a: &str, b: &str| !a.is_empty() && !b.is_empty() && a != b;
        if differ(boot, &self.boot) {
            return None;
        }
        if namespace != self.namespace {
            let marker = marker.display();
            return Some(format!(
                "it may be in use in another container; if that has ended, delete {marker}"
            ));
        }
        let pid = pid.parse().ok()?;
        let reused = differ(start, &start_time(pid).unwrap_or_default());
        (is_alive(pid) && !reused)
            .then(|| format!("it is in use; end its sandbox (process {pid}) first"))
    }
}

fn start_time(pid: u32) -> Option<String> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The 22nd field. The second is the program's name, which may hold anything.
    Some(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(19)?.into())
}
