//! Adds the daemon, its board's files and a service that keeps it running to a root file system.

use sideband_board::Board;

use crate::soc::boot_facts;
use crate::tree::{Tree, read_file};
use crate::{Error, Parts, Result, elf};

pub(crate) const DAEMON: &str = "usr/bin/sideband-bmc";
pub(crate) const PLATFORM: &str = "usr/share/sideband/platform.json";
pub(crate) const DHCP_EVENT: &str = include_str!("../scripts/dhcp-event");

pub(crate) fn build(board: &Board, parts: &Parts, warnings: &mut Vec<String>) -> Result<Tree> {
    let mut root = parts.rootfs.clone();
    for mount_point in ["dev", "proc", "run", "sys", "tmp"] {
        root.add_folder(mount_point);
    }
    if root.file("sbin/init").is_none() {
        return Err(Error::Refused("the root file system has no /sbin/init".into()));
    }
    add_board_files(&mut root, board)?;
    if let Some(daemon) = &parts.daemon {
        root.add_file(DAEMON, 0o755, daemon.as_slice());
    }
    if root.file(DAEMON).is_none() {
        warnings.push("the parts have no sideband-bmc, so this image runs only its own services".into());
        return Ok(root);
    }
    elf::libraries(&root, DAEMON, boot_facts(board.soc()).machine)?;
    root.add_file("usr/libexec/sideband/start", 0o755, include_str!("../scripts/start"));
    root.add_file("usr/libexec/sideband/network", 0o755, include_str!("../scripts/network"));
    root.add_file("usr/sbin/sideband-restore-password", 0o755, include_str!("../scripts/restore-password"));
    if ["lib", "usr/lib"].iter().any(|it| root.file(format!("{it}/systemd/systemd")).is_some()) {
        add_systemd_service(&mut root);
    } else {
        // SysV init, which is Poky's default, skips each line of an inittab that has no ID.
        if root.file("sbin/init") != root.file("bin/busybox") {
            let help = "have it run /usr/libexec/sideband/start";
            warnings.push(format!(
                "/sbin/init is neither BusyBox nor systemd, and may not start the daemon: {help}"
            ));
        }
        add_busybox_service(&mut root);
    }
    Ok(root)
}

fn add_board_files(root: &mut Tree, board: &Board) -> Result<()> {
    let generated = board.generate().map_err(|error| Error::CannotRun(error.to_string()))?;
    for (name, text) in generated {
        match name {
            "platform.json" => root.add_file(PLATFORM, 0o644, text),
            "config.json" => root.add_file("usr/share/sideband/config.json", 0o644, text),
            "fw_env.config" => root.add_file("etc/fw_env.config", 0o644, text),
            _ => {}
        }
    }
    for hook in board.platform().skus().filter_map(|sku| sku.hook.as_ref()) {
        let program = read_file(&board.folder().join("hooks").join(hook))?;
        root.add_file(format!("usr/share/sideband/hooks/{hook}"), 0o755, runnable(program));
    }
    Ok(())
}

/// Linux cannot start a script that was saved with a BOM or with CRLF.
fn runnable(program: Vec<u8>) -> Vec<u8> {
    match str::from_utf8(&program).map(|text| text.trim_start_matches('\u{feff}')) {
        Ok(script) if script.starts_with("#!") => script.replace("\r\n", "\n").into(),
        _ => program,
    }
}

fn add_systemd_service(root: &mut Tree) {
    let unit = "usr/lib/systemd/system/sideband.service";
    root.add_file(unit, 0o644, include_str!("../scripts/sideband.service"));
    root.add_link("etc/systemd/system/multi-user.target.wants/sideband.service", format!("/{unit}"));
    root.add_file(
        "usr/lib/systemd/network/90-sideband.network",
        0o644,
        include_str!("../scripts/sideband.network"),
    );
}

fn add_busybox_service(root: &mut Tree) {
    root.add_file("usr/libexec/sideband/dhcp", 0o755, include_str!("../scripts/dhcp"));
    root.add_file("usr/libexec/sideband/dhcp-event", 0o755, DHCP_EVENT);
    // BusyBox runs this script by itself only while there is no inittab.
    let implied = root.file("etc/init.d/rcS").map(|_| "::sysinit:/etc/init.d/rcS".as_bytes());
    let inittab = root.file("etc/inittab").or(implied).unwrap_or_default();
    let mut inittab = String::from_utf8_lossy(inittab).into_owned();
    for line in ["::respawn:/usr/libexec/sideband/dhcp", "::respawn:/usr/libexec/sideband/start"] {
        if !inittab.lines().any(|it| it == line) {
            inittab = format!("{}\n{line}\n", inittab.trim_end());
        }
    }
    root.add_file("etc/inittab", 0o644, inittab);
}
