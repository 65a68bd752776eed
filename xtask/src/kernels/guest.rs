//! A virtual machine with no network and no disk, whose only job is `init.sh`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::{build, debian, hook_managers, rig};

/// QEMU is unpacked, not installed: Debian's would displace a backported `qemu-utils`.
const QEMU: [&str; 4] = ["qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"];

const BOOT_LIMIT: &str = "600s";

pub(super) struct Guest {
    qemu: PathBuf,
    /// Holds the initramfs and each boot's output.
    folder: PathBuf,
}

impl Guest {
    pub(super) fn prepare() -> Result<Self> {
        let missing = debian::missing_for(QEMU[0])?;
        let packages: BTreeSet<_> = missing.iter().map(String::as_str).chain(QEMU).collect();
        let qemu = debian::unpack("qemu", &Vec::from_iter(packages))?;
        let folder = rig::target_dir()?.join("kernels");
        pack_initramfs(&folder)?;
        Ok(Self { qemu, folder })
    }

    /// Where a boot's console is kept.
    pub(super) fn console(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.console"))
    }

    /// Boots `kernel`, and returns what `init.sh` reported.
    pub(super) fn boot(&self, name: &str, kernel: &Path, options: &str) -> Result<String> {
        let (console, trials) = (format!("{name}.console"), format!("{name}.trials"));

        let libraries = ["usr/lib", "lib"].map(|lib| self.qemu.join(lib).join("x86_64-linux-gnu"));
        let mut qemu = Command::new("timeout");
        qemu.args(["--foreground", BOOT_LIMIT]).arg(self.qemu.join("usr/bin/qemu-system-x86_64"));
        qemu.env("LD_LIBRARY_PATH", std::env::join_paths(&libraries)?);
        qemu.env("QEMU_MODULE_DIR", libraries[0].join("qemu"));
        for firmware in ["usr/share/qemu", "usr/share/seabios"] {
            qemu.arg("-L").arg(self.qemu.join(firmware));
        }
        qemu.args(["-accel", "tcg", "-m", "1536", "-nic", "none", "-display", "none"]);
        qemu.args(["-nodefaults", "-no-user-config", "-no-reboot"]);
        qemu.args(["-serial", &format!("file:{console}"), "-serial", &format!("file:{trials}")]);
        qemu.arg("-kernel").arg(kernel).args(["-initrd", "initramfs", "-append"]);
        qemu.arg(format!("console=ttyS0 quiet panic=-1 {options}"));
        rig::run(qemu.current_dir(&self.folder).stdin(Stdio::null()))
            .with_context(|| format!("QEMU failed or outlasted {BOOT_LIMIT}"))?;
        Ok(fs::read_to_string(self.folder.join(trials))?)
    }
}

/// Debian's newest cloud kernel of a series.
pub(super) fn image(series: &str) -> Result<PathBuf> {
    let package = debian::newest(&format!("linux-image-{series}."), "-cloud-amd64")?;
    let unpacked = debian::unpack(&format!("linux-{series}"), &[&package])?;
    Ok(unpacked.join("boot").join(package.replace("linux-image", "vmlinuz")))
}

fn pack_initramfs(folder: &Path) -> Result<()> {
    let (root, bin) = (folder.join("root"), folder.join("root/usr/bin"));
    fs::create_dir_all(&bin)?;
    fs::write(root.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(root.join("init"), PermissionsExt::from_mode(0o755))?;
    let busybox = debian::unpack("busybox", &["busybox-static"])?.join("bin/busybox");
    fs::copy(&busybox, bin.join("busybox"))?;
    fs::copy(build::static_binary("dev")?, bin.join("stockade"))?;

    let source = folder.join("truncate.c");
    fs::write(&source, include_str!("truncate.c"))?;
    rig::run(
        Command::new("cc").args(["-static", "-o"]).arg(bin.join("truncate-path")).arg(source),
    )?;

    rig::run(Command::new("sh").args(["-euc", include_str!("programs.sh"), "sh"]).arg(&root))?;
    let tools = root.join("usr/share/hook-managers");
    rig::run(Command::new("cp").arg("-aT").arg(hook_managers::install()?).arg(&tools))?;
    fs::write(tools.join("trial.sh"), hook_managers::TRIAL)?;
    fs::write(root.join("usr/share/limits.sh"), include_str!("limits.sh"))?;
    fs::write(root.join("usr/share/systemd.sh"), include_str!("systemd.sh"))?;

    let mut pack = Command::new(busybox);
    pack.args(["sh", "-c", "find . | cpio -o -H newc -R 0:0"]).current_dir(root);
    rig::run(pack.stdout(File::create(folder.join("initramfs"))?))
}
