//! The image: `deploy/docker/Dockerfile`, on a base made of Debian's packages, with no registry.

use std::fs;
use std::path::Path;
use std::process::{self, Command};

use anyhow::Result;
use tempfile::TempDir;

use super::engine::Engine;
use super::{capture, deployed};
use crate::debian;

/// A shell, a netcat that can dial a socket file, tmux and Python.
#[rustfmt::skip]
const PACKAGES: &[&str] = &[
    "busybox-static", "netcat-openbsd", "libc6", "libbsd0", "libmd0",
    "tmux", "libevent-core-2.1-7", "libtinfo6", "libutempter0", "libc-bin", "ncurses-base",
    "python3-minimal", "python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib",
    "libexpat1", "zlib1g", "libgcc-s1",
];

/// Makes `base.tar` of the packages in `$1`.
const PACK: &str = r#"
    cp -a "$1" base
    mkdir -p base/bin base/etc base/root base/run base/srv base/var/tmp base/tmp
    chmod -R a+rX base
    chmod 1777 base/tmp base/var/tmp
    for applet in sh cat chown env mkdir; do ln -s busybox base/bin/$applet; done
    echo root:x:0:0::/root:/bin/sh >base/etc/passwd
    echo root:x:0: >base/etc/group
    tar --create --owner=0 --group=0 --file=base.tar --directory=base .
    rm -r base
"#;

/// An image that is removed from its engine when this is dropped.
pub(super) struct Image<'a> {
    pub(super) engine: &'a Engine,
    pub(super) tag: String,
    base: String,
}

impl<'a> Image<'a> {
    pub(super) fn build(engine: &'a Engine, stockade: &Path) -> Result<Self> {
        let (packages, context) = (debian::unpack("image", PACKAGES)?, TempDir::new()?);
        capture(Command::new("sh").args(["-euc", PACK, "sh"]).arg(packages).current_dir(&context))?;
        fs::copy(stockade, context.path().join("stockade"))?;
        fs::copy(deployed("docker/Dockerfile"), context.path().join("Dockerfile"))?;

        // Under `localhost`, a name that is missing is not looked for in a public registry.
        let tag = format!("localhost/stockade-e2e:{}", process::id());
        let image = Self { engine, base: format!("{tag}-base"), tag };
        let docker = |words: &[&str]| capture(engine.docker().args(words).current_dir(&context));
        docker(&["import", "base.tar", &image.base])?;
        let base = format!("BASE={}", image.base);
        docker(&["build", "--network=none", "--build-arg", &base, "--tag", &image.tag, "."])?;
        Ok(image)
    }
}

impl Drop for Image<'_> {
    fn drop(&mut self) {
        _ = capture(self.engine.docker().args(["rmi", &self.tag, &self.base]));
    }
}
