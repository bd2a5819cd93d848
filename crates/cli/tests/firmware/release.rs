use std::os::unix::fs::symlink;

use crate::rig::Rig;

const RELEASE: &str = "release meta-demo --parts parts --out out";

#[test]
fn a_version_is_written_once_and_whole() {
    let rig = Rig::new();
    rig.set_knob("MC_FW_VERSION", "2.5.0");
    rig.assert_says(RELEASE, 0, "wrote out/2.5.0/demo2.5.0.mtd");
    assert_eq!(
        rig.names("out/2.5.0"),
        ["SHA256SUMS", "demo2.5.0.mtd", "demo2.5.0.static.mtd.tar", "inputs.json"]
    );
    rig.assert_says(RELEASE, 0, "unchanged out/2.5.0/demo2.5.0.mtd");

    let first = rig.read("out/2.5.0/demo2.5.0.mtd");
    rig.write("parts/zImage", "another kernel").assert_says(
        RELEASE,
        1,
        "holds another release of version 2.5.0",
    );
    assert!(rig.read("out/2.5.0/demo2.5.0.mtd") == first);

    rig.set_knob("MC_FW_VERSION", "2.5.1");
    rig.write("parts/zImage", vec![1; 1 << 20]).run(RELEASE, 1);
    assert_eq!(rig.names("out"), ["2.5.0"]);
}

#[test]
fn a_deploy_folder_is_read_by_its_links() {
    let rig = Rig::new();
    rig.run("image meta-demo --parts parts --out built", 0);
    rig.write("deploy/zImage", "a kernel")
        .write("deploy/u-boot.bin", "proper")
        .write("deploy/u-boot-spl.bin", "spl");
    rig.write("deploy/image-demo-2025.squashfs-xz", "damaged");
    rig.write("deploy/image-demo-2026.squashfs-xz", rig.read("built/image-rofs"));
    let image = "image meta-demo --parts deploy --out out";
    rig.assert_says(image, 2, "could be meant");

    symlink("image-demo-2026.squashfs-xz", rig.path("deploy/image-demo.squashfs-xz")).unwrap();
    rig.run(image, 0);
    let flash = rig.read("out/flash.mtd");
    assert!(flash.starts_with(b"spl\xff") && flash[0x10000..].starts_with(b"proper"));
    assert!(rig.read("out/image-rofs") == rig.read("built/image-rofs"));

    rig.write("deploy/image-demo-2026.squashfs-xz", "damaged").assert_says(image, 1, "is not a squashfs");
}
