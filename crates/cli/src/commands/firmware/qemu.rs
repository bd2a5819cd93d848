//! QEMU's Aspeed evaluation boards, fitted with a board's flash chip and EEPROMs.

use std::convert::Infallible;
use std::ffi::OsString;
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use sideband_board::{Board, Soc};
use sideband_image::write_file;
use sideband_model::platform::{AddressWidth, I2cDevice};

const PROGRAM: &str = "qemu-system-arm";
/// Not the name that `sideband image` writes, since this one's rwfs is kept.
const FLASH: &str = "emulated.mtd";

pub(super) struct Emulator {
    command: Command,
    folder: PathBuf,
    eeproms: Vec<(String, Vec<u8>)>,
}

/// QEMU was told to quit, which is no failure.
#[derive(Debug, thiserror::Error)]
#[error("QEMU has quit")]
pub(super) struct Stopped;

struct Running(Child);

impl Emulator {
    pub(super) fn new(board: &Board, folder: &Path) -> Result<Self> {
        let soc = board.soc();
        ensure!(
            matches!(soc, Soc::Ast2500 | Soc::Ast2600),
            "only an AST2500 or AST2600 can be booted, not an {soc}"
        );
        ensure!(
            !board.wiring().is_outline,
            "an outline of the {soc} cannot boot: name the Linux tree that the kernel was built from, with --kernel DIR"
        );
        let chip = match board.platform().hardware.flash.as_ref().map(|flash| flash.size >> 20) {
            Some(32) => "mx25l25635e",
            Some(64) => "mx66u51235f",
            Some(128) => "mx66l1g45g",
            _ => bail!("only a board whose flash has 32, 64 or 128 MiB can be booted"),
        };
        let mut command = Command::new(PROGRAM);
        command.current_dir(folder).args(["-M", &format!("{soc}-evb,fmc-model={chip}")]);
        command.args(["-display", "none", "-monitor", "none", "-serial", "stdio"]);
        command.args(["-drive", &format!("file={FLASH},format=raw,if=mtd")]);
        // QEMU gives its networks to the MACs in order, and ours is for the board's first.
        for index in 0..board.wiring().macs.iter().map(|mac| mac.index).min().unwrap_or(0) {
            command.args(["-nic", &format!("hubport,hubid={index}")]);
        }
        Ok(Self { command, folder: folder.into(), eeproms: Vec::new() })
    }

    pub(super) fn flash(&self) -> PathBuf {
        self.folder.join(FLASH)
    }

    pub(super) fn connect_uart(&mut self, socket: &Path) {
        let path = socket.to_string_lossy().replace(',', ",,");
        self.command.args(["-chardev", &format!("socket,id=uart,path={path}"), "-serial", "chardev:uart"]);
    }

    /// Says whether QEMU can emulate it, and warns if not.
    pub(super) fn add_eeprom(
        &mut self,
        at: &I2cDevice,
        width: AddressWidth,
        size: u32,
        mut bytes: Vec<u8>,
    ) -> bool {
        if !at.muxes.is_empty() || width != AddressWidth::TwoBytes {
            eprintln!(
                "warning: the EEPROM at {at} is left out: only those with two address bytes and no mux are emulated"
            );
            return false;
        }
        let (bus, address) = (at.bus, at.address);
        let name = format!("eeprom-{bus}-{address:02x}");
        let device =
            format!("at24c-eeprom,bus=aspeed.i2c.bus.{bus},address={address},rom-size={size},drive={name}");
        self.command.args([
            "-drive",
            &format!("file={name},format=raw,if=none,id={name}"),
            "-device",
            &device,
        ]);
        bytes.resize(size as usize, 0xff);
        self.eeproms.push((name, bytes));
        true
    }

    /// Ends with [`Stopped`], or with why QEMU failed. Dropping it cuts the BMC's power.
    pub(super) async fn run(
        mut self,
        https: SocketAddrV4,
        is_open: bool,
        extra: &[OsString],
    ) -> Result<Infallible> {
        for (name, bytes) in &self.eeproms {
            write_file(&self.folder.join(name), bytes, 0o600)?;
        }
        let restrict = if is_open { "off" } else { "on" };
        self.command.args(["-nic", &format!("user,ipv6=off,restrict={restrict},hostfwd=tcp:{https}-:443")]);
        let started = self.command.args(extra).spawn();
        let mut qemu = Running(
            started.with_context(|| format!("cannot run {PROGRAM}; Debian's package has that name"))?,
        );
        loop {
            match qemu.0.try_wait()? {
                Some(status) if status.success() => return Err(Stopped.into()),
                Some(status) => bail!("QEMU ended with {status}"),
                None => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
    }
}

impl Drop for Running {
    /// The guest gets no notice of SIGTERM, but QEMU puts the terminal back as it was.
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            let _ = kill_process(Pid::from_child(&self.0), Signal::TERM);
            let _ = self.0.wait();
        }
    }
}
