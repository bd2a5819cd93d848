//! A board from `board new`, and stand-ins for its parts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub(crate) const KNOBS: &str = "meta-demo/classes/prjconfig.bbclass";
/// Small, so that no test writes 64 MiB.
const LAYOUT: &str = r#"partitions {
    compatible = "fixed-partitions"; #address-cells = <1>; #size-cells = <1>;
    u-boot@0 { label = "u-boot"; reg = <0x0 0x20000>; };
    env@20000 { label = "u-boot-env"; reg = <0x20000 0x20000>; };
    kernel@40000 { label = "kernel"; reg = <0x40000 0x20000>; };
    rofs@60000 { label = "rofs"; reg = <0x60000 0x20000>; };
    rwfs@80000 { label = "rwfs"; reg = <0x80000 0x80000>; };
};"#;

pub(crate) struct Rig(TempDir);

/// The header of a 32-bit ELF file that needs no library.
pub(crate) fn program(machine: u8) -> Vec<u8> {
    let mut header = b"\x7fELF\x01\x01".to_vec();
    header.resize(52, 0);
    header[18] = machine;
    header
}

/// Its standard output and error, if it ended with `status`.
#[track_caller]
pub(crate) fn ended(output: &Output, status: i32) -> String {
    let said = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{said}");
    said
}

impl Rig {
    pub(crate) fn new() -> Self {
        let rig = Self(TempDir::new().unwrap());
        rig.run("board new meta-demo --soc ast2600", 0);
        rig.replace("meta-demo/demo.dts", "#include \"openbmc-flash-layout-64.dtsi\"", LAYOUT);
        rig.set_knob("FLASH_SIZE", "1024");
        rig.write("parts/zImage", "a kernel").write("parts/u-boot.bin", "a boot loader");
        for name in ["sideband-bmc", "rootfs/bin/busybox", "rootfs/sbin/init"] {
            rig.write(&format!("parts/{name}"), program(40));
        }
        // These tests need only Rust and a C compiler, and none looks inside a DTB.
        rig.write("bin/dtc", "#!/bin/sh\nexec grep -v '^# '\n");
        fs::set_permissions(rig.path("bin/dtc"), PermissionsExt::from_mode(0o755)).unwrap();
        rig
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(env!("CARGO_BIN_EXE_sideband"));
        command.current_dir(self.0.path()).args(line.split(' '));
        command.env("PATH", path).env_remove("SOURCE_DATE_EPOCH");
        command
    }

    #[track_caller]
    pub(crate) fn run(&self, line: &str, status: i32) -> String {
        ended(&self.command(line).output().unwrap(), status)
    }

    #[track_caller]
    pub(crate) fn assert_says(&self, line: &str, status: i32, words: &str) {
        let said = self.run(line, status);
        assert!(said.contains(words), "{words:?} is not in\n{said}");
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub(crate) fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.path(file)).unwrap()
    }

    pub(crate) fn text(&self, file: &str) -> String {
        String::from_utf8_lossy(&self.read(file)).into_owned()
    }

    pub(crate) fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), bytes).unwrap();
        self
    }

    pub(crate) fn replace(&self, file: &str, old: &str, new: &str) -> &Self {
        assert!(self.text(file).contains(old), "{file} has no {old:?}");
        self.write(file, self.text(file).replacen(old, new, 1))
    }

    pub(crate) fn set_knob(&self, name: &str, value: &str) {
        let old = self.text(KNOBS);
        let others: Vec<_> = old.lines().filter(|line| !line.starts_with(&format!("{name} "))).collect();
        self.write(KNOBS, format!("{name} ?= \"{value}\"\n{}\n", others.join("\n")));
    }
}
