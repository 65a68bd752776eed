//! `--gpu`.

use std::path::Path;

use crate::draft::Draft;
use crate::{Access, Error, Reason, disk};

/// Each folder, and how the names of its compute devices start. Not `card*`, which is the display.
const DEVICES: &[(&str, &[&str])] = &[
    ("/dev", &["nvidia", "kfd", "dxg"]),
    ("/dev/nvidia-caps", &["nvidia"]),
    ("/dev/dri", &["renderD"]),
];

impl Draft<'_> {
    pub(crate) fn add_gpus(&mut self) -> Result<(), Error> {
        let mut any = false;
        for (folder, starts) in DEVICES {
            for (name, kind) in disk::list(Path::new(folder))?.unwrap_or_default() {
                let is_gpu = starts
                    .iter()
                    .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()));
                if is_gpu && !kind.is_dir() && !kind.is_symlink() {
                    self.view.set(Path::new(folder).join(name), Access::Device, Reason::Flag);
                    any = true;
                }
            }
        }
        let why = "cannot use --gpu: /dev has no GPU device; load its driver, or drop the flag";
        if any { Ok(()) } else { Err(Error::Host(why.into())) }
    }
}
