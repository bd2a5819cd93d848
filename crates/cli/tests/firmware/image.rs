//! What is built, and what is refused. Three of these faults were met in the field, with OpenBMC.

use crate::rig::{Rig, ended, program};

const IMAGE: &str = "image meta-demo --parts parts --out out";
const CLEANMARKER: &[u8] = b"\x85\x19\x03\x20";

/// <https://github.com/openbmc/openbmc/issues/701>
#[test]
fn the_kernel_and_the_rwfs_agree_on_the_erase_size() {
    let rig = Rig::new();
    let (small, large) =
        ("CONFIG_MTD_SPI_NOR_USE_4K_SECTORS=y\r\n", "# CONFIG_MTD_SPI_NOR_USE_4K_SECTORS is not set\n");
    for (size, right, wrong) in [(65536, large, small), (4096, small, large)] {
        rig.set_knob("ERASE_BLOCK_SIZE", &size.to_string());
        rig.write("parts/kernel.config", wrong);
        rig.assert_says(IMAGE, 1, &format!("ERASE_BLOCK_SIZE is {size}, but the kernel was built with"));
        rig.write("parts/kernel.config", right).run(IMAGE, 0);
        let flash = rig.read("out/flash.mtd");
        let markers = (0x80000..flash.len()).step_by(4).filter(|at| flash[*at..].starts_with(CLEANMARKER));
        assert!(markers.eq((0x80000..0x100000).step_by(size)));
    }
}

/// <https://github.com/openbmc/openbmc/issues/1776>. `cargo xtask boot-test` boots with a full one.
#[test]
fn no_rwfs_is_built_that_linux_would_find_full() {
    let rig = Rig::new();
    let image = format!("{IMAGE} --rwfs-files files");
    rig.write("files/etc/large", vec![1; 300_000]).run(&image, 0);
    rig.write("files/etc/large", vec![1; 400_000]);
    rig.assert_says(&image, 1, "the rwfs, with the blocks that JFFS2 keeps free, is");
}

/// <https://github.com/openbmc/openbmc/issues/3678>
#[test]
fn a_part_that_does_not_fit_says_by_how_much_whatever_the_flash_size() {
    let rig = Rig::new();
    rig.write("parts/u-boot.bin", vec![1; 0x20000]).run(IMAGE, 0);
    let earlier = rig.read("out/flash.mtd");
    rig.write("parts/u-boot.bin", vec![1; 0x20000 + 7]).write("parts/zImage", vec![1; 0x20000]);
    for size in ["1024", "2048"] {
        rig.set_knob("FLASH_SIZE", size);
        rig.assert_says(IMAGE, 1, "U-Boot is 7 bytes too large for the partition `u-boot`");
        rig.assert_says(IMAGE, 1, "bytes too large for the partition `kernel`");
    }
    assert!(rig.read("out/flash.mtd") == earlier);
}

/// <https://github.com/Nuvoton-Israel/linux/pull/37>
#[test]
fn the_image_u_boot_and_bitbake_all_follow_the_dts() {
    let rig = Rig::new();
    rig.run("board gen meta-demo --out before", 0);
    rig.replace("meta-demo/demo.dts", "<0x20000 0x20000>", "<0x40000 0x20000>");
    rig.replace("meta-demo/demo.dts", "\"kernel\"; reg = <0x40000", "\"kernel\"; reg = <0x20000");
    rig.write("parts/u-boot.config", rig.read("before/u-boot.cfg"));
    rig.assert_says(IMAGE, 1, "CONFIG_ENV_OFFSET=0x20000, but the board's flash calls for 0x40000");

    rig.run("board gen meta-demo --out after", 0);
    rig.write("parts/u-boot.config", rig.read("after/u-boot.cfg")).run(IMAGE, 0);
    assert!(rig.read("out/flash.mtd")[0x20000..].starts_with(b"\xd0\x0d\xfe\xed"));
    assert!(rig.text("out/u-boot-env.txt").contains("sf read ${loadaddr} 20000 "));
    assert!(rig.text("after/prjconfig.inc").contains("FLASH_KERNEL_OFFSET = \"128\""));
}

#[test]
fn the_same_inputs_give_the_same_bytes() {
    let [first, second, later] = ["1700000000", "1700000000", "1700000001"].map(|time| {
        let rig = Rig::new();
        let mut image = rig.command("image meta-demo --parts parts --out out --rwfs-files parts/rootfs");
        ended(&image.env("SOURCE_DATE_EPOCH", time).output().unwrap(), 0);
        rig.read("out/flash.mtd")
    });
    assert!(first == second && first != later);
}

#[test]
fn wrong_parts_are_named() {
    let rig = Rig::new();
    rig.assert_says("image meta-demo --parts none", 2, "`cargo xtask parts BOARD` builds");
    rig.assert_says(&format!("{IMAGE} --key parts/zImage"), 1, "holds no unencrypted RSA private key");
    rig.write("parts/sideband-bmc", program(62));
    rig.assert_says(IMAGE, 1, "/usr/bin/sideband-bmc in the root file system is not a program for arm");
    rig.write("parts/zImage", "").assert_says(IMAGE, 1, "zImage is empty");
    std::fs::remove_file(rig.path("parts/zImage")).unwrap();
    rig.assert_says(IMAGE, 2, "parts has no kernel");
    assert!(!rig.path("out").exists());
}

#[test]
fn the_fragments_follow_the_wiring() {
    let rig = Rig::new();
    let nodes = r#"&i2c9 { status = "okay"; sensor@40 { compatible = "ti,ina238"; reg = <0x40>; }; };
        &mac2 { status = "okay"; use-ncsi; };"#;
    let generated = || {
        rig.run("board gen meta-demo --out out", 0);
        ["kernel.cfg", "u-boot.cfg", "u-boot.dtsi"].map(|it| rig.text(&format!("out/{it}"))).concat()
    };
    let before = generated();
    rig.write("meta-demo/demo.dts", rig.text("meta-demo/demo.dts") + nodes);
    let after = generated();
    for line in ["CONFIG_SENSORS_INA238=y", "CONFIG_NET_NCSI=y", "CONFIG_PHY_NCSI=y", "use-ncsi;"] {
        assert!(after.contains(line) && !before.contains(line), "{line}");
    }
    rig.run("board gen arm-node --out node", 0);
    assert!(rig.text("node/u-boot.dtsi").contains("&i2c0 {\n\tstatus = \"okay\";"));
}
