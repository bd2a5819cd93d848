//! The smallest root file system that runs the daemon: BusyBox and glibc, with a root shell on the console.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};

use super::{Architecture, Cache, debian};
use crate::tools;

const APPLETS: &str = "awk cat chmod chown cmp cp cut date dd df dmesg du echo env find free grep gzip head hexdump \
    hostname i2cdetect i2cdump i2cget i2cset ip kill killall less ln ls mkdir more mount mv nslookup ping ps reboot rm \
    rmdir sed seq sh sha256sum sleep sort stat sync tail tar tee test tftp top touch tr udhcpc umount uname uptime vi wc wget";
const LIBRARIES: [&str; 4] = ["libc.so.6", "libm.so.6", "libresolv.so.2", "libgcc_s.so.1"];
/// Linux warns of each MCTP packet for an empty slot, which would bury the console.
const INITTAB: &str = "::sysinit:/bin/dmesg -n 4\n::sysinit:/bin/hostname -F /etc/hostname\n::askfirst:-/bin/sh\n::shutdown:/bin/sync\n";
const FILES: [(&str, &str); 5] = [
    ("inittab", INITTAB),
    ("hostname", "bmc\n"),
    ("hosts", "127.0.0.1 localhost\n"),
    ("passwd", "root:*:0:0:root:/:/bin/sh\n"),
    ("group", "root:*:0:\n"),
];

pub(crate) fn build(cache: &Cache, architecture: &Architecture, root: &Path) -> Result<()> {
    let packages = ["libc6", "libgcc-s1"].map(|name| format!("{name}-{}-cross", architecture.debian));
    tools::debian_packages(&packages.each_ref().map(String::as_str))?;
    // The modes are set, so that the user's umask does not reach the image.
    let set_mode = |path: &str, mode| fs::set_permissions(root.join(path), PermissionsExt::from_mode(mode));
    for folder in ["bin", "etc", "lib", "sbin", "var", "var/lib"] {
        fs::create_dir_all(root.join(folder))?;
        set_mode(folder, 0o755)?;
    }
    fs::copy(debian::busybox(cache, architecture)?, root.join("bin/busybox"))?;
    for applet in APPLETS.split(' ') {
        symlink("busybox", root.join("bin").join(applet))?;
    }
    symlink("../bin/busybox", root.join("sbin/init"))?;
    symlink("../run/resolv.conf", root.join("etc/resolv.conf"))?;
    for (name, text) in FILES {
        fs::write(root.join("etc").join(name), text)?;
        set_mode(&format!("etc/{name}"), 0o644)?;
    }
    let libraries = Path::new("/usr").join(architecture.gnu).join("lib");
    let mut names =
        fs::read_dir(&libraries)?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let loader = names.find(|name| name.starts_with("ld-linux")).context("the cross libc has no loader")?;
    for name in LIBRARIES.into_iter().chain([loader.as_str()]) {
        fs::copy(libraries.join(name), root.join("lib").join(name))?;
    }
    Ok(())
}
