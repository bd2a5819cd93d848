//! `sideband netboot` on loopback, under a TFTP client and an NFS client.

use anyhow::{Context, Result, ensure};
use sideband_board::Soc;

use super::{Bench, Workshop};
use crate::background::Background;
use crate::tools;

pub(crate) fn clients(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["tftp-hpa", "libnfs-utils"])?;
    let shop = Workshop::new(bench, "netboot", "arm-node", Soc::Ast2600)?;
    let mut netboot = shop.sideband("netboot", "--parts parts --out out --tftp-port 0 --nfs-port 0");
    let mut netboot = Background::start(&mut netboot, shop.folder.join("netboot.log"))?;
    let log = netboot.printed("Press Ctrl-C")?;
    let port = |protocol: &str| {
        let address = log.lines().find_map(|line| line.strip_prefix(protocol))?.split_whitespace().next()?;
        address.strip_prefix("127.0.0.1:")
    };
    let (tftp, nfs) = port("TFTP").zip(port("NFS")).with_context(|| format!("no ports in\n{log}"))?;
    shop.write("out/private", "not served")?;
    shop.run("ln -s ../private out/tftp/link")?;

    // This client's exit status says nothing.
    let tftp = |command: &str| {
        tools::capture(&mut shop.command(&format!("tftp -m binary 127.0.0.1 {tftp} -c {command}")))
    };
    for file in ["arm-node.itb", "arm-node.cpio.xz"] {
        tftp(&format!("get {file}"))?;
        shop.run(&format!("cmp {file} out/tftp/{file}"))?;
    }
    for command in ["get ../private got", "get link got", "put netboot.log new"] {
        let output = tftp(command)?;
        ensure!(
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("Error code"),
            "{command}"
        );
    }

    let url = |path: &str| format!("nfs://127.0.0.1/{path}?nfsport={nfs}&mountport={nfs}");
    shop.run(&format!("nfs-cp {} libc", url("lib/libc.so.6")))?;
    shop.run("cmp libc parts/rootfs/lib/libc.so.6")?;
    let (listed, present) = (shop.run(&format!("nfs-ls {}", url("bin")))?, shop.run("ls parts/rootfs/bin")?);
    ensure!(
        listed.lines().filter_map(|line| line.rsplit(' ').next()).count() == present.lines().count(),
        "{listed}"
    );
    shop.write("out/nfs/arm-node/etc/hostname", "edited\n")?;
    ensure!(shop.run(&format!("nfs-cat {}", url("etc/hostname")))? == "edited", "an edit does not show");
    for line in [format!("nfs-cat {}", url("../../private")), format!("nfs-cp libc {}", url("etc/new"))] {
        ensure!(shop.run(&line).is_err(), "{line} was not refused");
    }
    Ok("tftp-hpa and libnfs fetch files and see an edit; a write, or a file outside the folders, is refused"
        .into())
}
