use std::net::UdpSocket;

use crate::rig::{Rig, program};

const EXPORT: &str = "netboot meta-demo --parts parts --export site --server 192.0.2.1";

#[test]
fn an_export_fills_both_roots_and_keeps_edits() {
    let rig = Rig::new();
    rig.assert_says(EXPORT, 0, "tftpboot ${loadaddr} 192.0.2.1:demo.itb");
    assert_eq!(rig.names("site/tftp"), ["demo.cpio.xz", "demo.itb"]);
    assert!(rig.text("site/nfs/demo/etc/inittab").contains("::respawn:/usr/libexec/sideband/start"));
    rig.write("site/nfs/demo/etc/inittab", "mine").assert_says(EXPORT, 0, "etc/inittab keeps your edits");
    assert_eq!(rig.text("site/nfs/demo/etc/inittab"), "mine");
}

#[test]
fn a_root_with_systemd_gets_a_unit() {
    let rig = Rig::new();
    rig.write("parts/rootfs/usr/lib/systemd/systemd", program(40)).run(EXPORT, 0);
    assert_eq!(rig.names("site/nfs/demo/etc/systemd/system/multi-user.target.wants"), ["sideband.service"]);
    assert!(!rig.path("site/nfs/demo/etc/inittab").exists());
}

#[test]
fn a_root_with_no_inittab_still_runs_its_own_start_script() {
    let rig = Rig::new();
    rig.write("parts/rootfs/etc/init.d/rcS", "#!/bin/sh\n").run(EXPORT, 0);
    assert!(rig.text("site/nfs/demo/etc/inittab").starts_with("::sysinit:/etc/init.d/rcS\n::respawn:"));
}

#[test]
fn another_init_gets_a_warning() {
    let (rig, warning) = (Rig::new(), "/sbin/init is neither BusyBox nor systemd");
    assert!(!rig.run(EXPORT, 0).contains(warning));
    rig.write("parts/rootfs/sbin/init", "SysV init").assert_says(EXPORT, 0, warning);
}

#[test]
fn a_hook_that_was_saved_on_windows_can_run() {
    let rig = Rig::new();
    for (name, value) in [("EEPROM_I2C_BUS", "9"), ("EEPROM_I2C_ADDRESS", "0x57")] {
        rig.set_knob(name, value);
    }
    let eeprom = r#"&i2c9 { status = "okay"; eeprom@57 { compatible = "atmel,24c128"; reg = <0x57>; }; };"#;
    rig.write("meta-demo/demo.dts", rig.text("meta-demo/demo.dts") + eeprom);
    let sku = "\n[[skus]]\nchassis_id = \"A\"\ndefault = true\nhook = \"a.sh\"\n";
    rig.write("meta-demo/platform.toml", rig.text("meta-demo/platform.toml") + sku);
    rig.write("meta-demo/hooks/a.sh", "\u{feff}#!/bin/sh\r\ntrue\r\n").run(EXPORT, 0);
    assert_eq!(rig.text("site/nfs/demo/usr/share/sideband/hooks/a.sh"), "#!/bin/sh\ntrue\n");
}

#[test]
fn a_port_that_is_taken_names_the_option() {
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let netboot =
        format!("netboot meta-demo --parts parts --tftp-port {}", taken.local_addr().unwrap().port());
    Rig::new().assert_says(&netboot, 2, "choose another port with --tftp-port");
}
