//! Each partition is cut from the flash image where the DTB says, and given to the tool for its format.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use sideband_board::Soc;

use super::{Bench, Workshop};
use crate::tools;

const PACKAGES: [&str; 6] =
    ["u-boot-tools", "device-tree-compiler", "squashfs-tools", "libubootenv-tool", "mtd-utils", "cpio"];
/// Each board's FIT configurations, the default first, with a part of each one's model.
type Example = (&'static str, Soc, &'static [(&'static str, &'static str)]);
const BOARDS: [Example; 4] = [
    ("arm-node", Soc::Ast2600, &[("conf-ASRR", "Arm node"), ("conf-2OU2N-ARM", "(2OU2N)")]),
    ("romed8hm3", Soc::Ast2500, &[("conf", "ROMED8HM3")]),
    ("demo-ast2700", Soc::Ast2700, &[("conf", "demo-ast2700")]),
    ("demo-npcm845", Soc::Npcm845, &[("conf", "demo-npcm845")]),
];

pub(crate) fn every_soc(bench: &Bench) -> Result<String> {
    tools::debian_packages(&PACKAGES)?;
    for (board, soc, configurations) in BOARDS {
        let shop = Workshop::new(bench, "flash", board, soc)?;
        let check = || {
            tools::run(&mut shop.sideband("image", "--parts parts --out out"))?;
            let offsets = cut(&shop, &format!("out/{board}.dtb"))?;
            fit(&shop, configurations)?;
            environment(&shop, &offsets, configurations)?;
            rofs(&shop, board)?;
            empty_rwfs(&shop)
        };
        check().context(board)?;
    }
    let nodes = filled_rwfs(&Workshop::new(bench, "rwfs", "arm-node", Soc::Ast2600)?)?;
    Ok(format!(
        "dumpimage, fdtget, cpio, fw_printenv and unsquashfs read the images of {} SoCs; each empty rwfs equals \
         mkfs.jffs2's; jffs2dump checks {nodes} nodes of a filled one",
        BOARDS.len()
    ))
}

/// Writes `cut/LABEL` for each partition, and returns their offsets.
fn cut(shop: &Workshop, dtb: &str) -> Result<BTreeMap<String, usize>> {
    let (flash, source) = (shop.read("out/flash.mtd")?, shop.run(&format!("dtc -q -I dtb -O dts {dtb}"))?);
    let mut offsets = BTreeMap::new();
    for label in ["u-boot", "u-boot-env", "kernel", "rofs", "rwfs"] {
        let node = source.split('{').find(|node| node.contains(&format!("label = \"{label}\";")));
        let reg = node.and_then(|it| it.split_once("reg = <0x")?.1.split_once('>')?.0.split_once(" 0x"));
        let (offset, size) = reg.with_context(|| format!("the DTB has no partition {label}"))?;
        let (offset, size) = (usize::from_str_radix(offset, 16)?, usize::from_str_radix(size, 16)?);
        shop.write(&format!("cut/{label}"), flash.get(offset..offset + size).context("the flash is short")?)?;
        offsets.insert(label.to_owned(), offset);
    }
    ensure!(shop.read("cut/u-boot")?.starts_with(&shop.read("parts/u-boot.bin")?), "U-Boot is misplaced");
    Ok(offsets)
}

fn fit(shop: &Workshop, configurations: &[(&str, &str)]) -> Result<()> {
    let (listing, images) = (shop.run("dumpimage -l cut/kernel")?, shop.run("fdtget -l cut/kernel /images")?);
    for (index, image) in images.lines().enumerate() {
        shop.run(&format!("dumpimage -T flat_dt -p {index} -o cut/{image}.part cut/kernel"))?;
        let sum = shop.run(&format!("sha256sum cut/{image}.part"))?;
        ensure!(sum.split(' ').next().is_some_and(|sum| listing.contains(sum)), "{image} has another hash");
    }
    ensure!(shop.read("cut/kernel.part")? == b"a stand-in kernel", "the FIT has another kernel");
    shop.run("xz --decompress --suffix=.part cut/ramdisk.part")?;
    let files = shop.run("cpio --list --file cut/ramdisk")?;
    ensure!(
        ["init", "lib/libc.so.6"].iter().all(|it| files.lines().any(|line| line == *it)),
        "initramfs: {files}"
    );

    let names: Vec<_> = configurations.iter().map(|(name, _)| *name).collect();
    ensure!(shop.run("fdtget -l cut/kernel /configurations")?.lines().eq(names.clone()), "{listing}");
    ensure!(names.first() == Some(&&*shop.run("fdtget cut/kernel /configurations default")?), "{listing}");
    for (name, wanted) in configurations {
        let image = shop.run(&format!("fdtget cut/kernel /configurations/{name} fdt"))?;
        let model = shop.run(&format!("fdtget cut/{image}.part / model"))?;
        ensure!(model.contains(wanted), "{name} has the device tree of {model}");
    }
    Ok(())
}

/// With the `fw_env.config` that the board itself gets.
fn environment(
    shop: &Workshop,
    offsets: &BTreeMap<String, usize>,
    configurations: &[(&str, &str)],
) -> Result<()> {
    let config = shop.run("unsquashfs -cat cut/rofs etc/fw_env.config")?;
    shop.write(
        "fw_env.config",
        config.replace("/dev/mtd/", &format!("{}/cut/", shop.folder.display())) + "\n",
    )?;
    let (read, written) = (shop.run("fw_printenv -c fw_env.config")?, shop.run("cat out/u-boot-env.txt")?);
    let mut lines = [&read, &written].map(|text| text.lines().collect::<Vec<_>>());
    lines.iter_mut().for_each(|it| it.sort_unstable());
    ensure!(lines[0] == lines[1], "fw_printenv gives\n{read}");
    let kernel = offsets.get("kernel").context("no kernel")?;
    ensure!(read.contains(&format!("sf read ${{loadaddr}} {kernel:x} ")), "U-Boot looks elsewhere:\n{read}");
    ensure!(configurations.iter().all(|(name, _)| read.contains(&format!("setenv sku {name}"))), "{read}");
    Ok(())
}

fn rofs(shop: &Workshop, board: &str) -> Result<()> {
    shop.run("unsquashfs -d root cut/rofs")?;
    let platform: serde_json::Value =
        tools::read_json(&shop.folder.join("root/usr/share/sideband/platform.json"))?;
    ensure!(platform.get("board").is_some_and(|it| it == board), "platform.json is another board's");
    shop.run("diff -r --no-dereference root/bin parts/rootfs/bin")?;
    shop.run("cmp root/usr/bin/sideband-bmc parts/sideband-bmc")?;
    shop.run("test -x root/usr/bin/sideband-bmc").map(drop)
}

fn empty_rwfs(shop: &Workshop) -> Result<()> {
    shop.run("mkdir empty")?;
    shop.run(&format!("mkfs.jffs2 -l -e 0x10000 --pad={} -r empty -o theirs", shop.read("cut/rwfs")?.len()))?;
    shop.run("cmp theirs cut/rwfs").map(drop)
}

/// Also shows that the same inputs give the same bytes. Returns how many nodes it has.
fn filled_rwfs(shop: &Workshop) -> Result<usize> {
    shop.write("files/etc/large", shop.read("parts/sideband-bmc")?)?;
    shop.write("files/etc/motd", "hello\n")?;
    for out in ["out", "again"] {
        tools::run(&mut shop.sideband("image", &format!("--parts parts --rwfs-files files --out {out}")))?;
    }
    shop.run("diff -r out again")?;
    let dump = shop.run("jffs2dump -l -c out/image-rwfs")?;
    ensure!(!dump.contains("Wrong") && dump.contains("name motd"), "jffs2dump says:\n{dump}");
    let read = tools::capture(&mut shop.command("jffs2reader out/image-rwfs -f /cow/etc/motd"))?;
    ensure!(read.stdout == b"hello\n", "jffs2reader gives {read:?}");
    Ok(dump.lines().filter(|line| line.contains("node at")).count())
}

/// A root file system that `mksquashfs` packed, under the names that Yocto gives.
pub(crate) fn deploy_folder(bench: &Bench) -> Result<String> {
    tools::debian_packages(&PACKAGES)?;
    let shop = Workshop::new(bench, "deploy", "arm-node", Soc::Ast2600)?;
    shop.write("deploy/u-boot.bin", "a boot loader")?;
    shop.write("deploy/zImage", "a stand-in kernel")?;
    shop.write("parts/rootfs/usr/lib/systemd/systemd", "a stand-in")?;
    shop.run("install -D parts/sideband-bmc parts/rootfs/usr/bin/sideband-bmc")?;
    shop.run("mksquashfs parts/rootfs deploy/obmc-image-20260101.squashfs-xz -comp xz -force-uid 7")?;
    shop.run("ln -s obmc-image-20260101.squashfs-xz deploy/obmc-image.squashfs-xz")?;
    tools::run(&mut shop.sideband("release", "--parts deploy --kernel parts/linux --out release"))?;
    shop.run("tar -xf release/1.0.0/arm-node1.0.0.static.mtd.tar")?;
    shop.run("unsquashfs -d root image-rofs")?;
    shop.run("diff -r --no-dereference root/lib parts/rootfs/lib")?;
    shop.run("test -L root/etc/systemd/system/multi-user.target.wants/sideband.service")?;
    let owner = shop.run("unsquashfs -lln image-rofs bin/busybox")?;
    ensure!(owner.lines().last().is_some_and(|line| line.contains(" 7/")), "an owner is lost: {owner}");
    Ok("a release from mksquashfs's root keeps its files and owners, and gains the systemd unit".into())
}
