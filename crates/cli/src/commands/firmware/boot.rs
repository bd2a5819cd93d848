//! `sideband boot`: the image on an emulated BMC, with simulated accelerators on its second UART.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sideband_bench::files;
use sideband_bmc::process::{self, PASSWORD_VARIABLE};
use sideband_bus::link::LinkSpec;
use sideband_host::identity::Identity;
use sideband_image::{Error, Firmware, Tree, write_file};
use sideband_model::platform::{FruSource, Platform, Sku};
use sideband_sim::Hardware;

use super::qemu::{Emulator, Stopped};
use super::{Inputs, warn};
use crate::commands::provision;
use crate::commands::sim::{Port, serve};
use crate::commands::simulation::{Simulation, Started};
use crate::output::{self, Outcome};

/// QEMU's second serial port is UART1.
const UART_NODE: &str = "&uart1 { status = \"okay\"; };";
/// A network boot brings a device tree that lacks [`UART_NODE`], unless the board has it.
const DAEMON_OPTIONS: &str = "if test -e /sys/class/tty/ttyS0/device/of_node; then
    SIDEBAND_OPTIONS='--mctp-serial /dev/ttyS0 --link kernel:mctpserial0 \
    --trust /etc/sideband/sim-ca.pem --reference /etc/sideband/sim-reference.json'
else
    echo 'The simulated accelerators cannot be reached: this device tree does not enable uart1.'
fi
";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: super::Args,
    /// The ID to put in the emulated EEPROM, which is otherwise blank
    #[arg(long, value_name = "ID")]
    chassis_id: Option<String>,
    /// Fill the emulated EEPROM from this image, such as `sideband provision` writes
    #[arg(long, value_name = "FILE", conflicts_with = "chassis_id")]
    eeprom: Option<PathBuf>,
    /// For the simulated accelerators: a built-in scenario, or a scenario file
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    scenario: String,
    /// Where the BMC's port 443 appears
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    listen: SocketAddrV4,
    /// Let the BMC make connections, as a network boot must. This machine's loopback is its 10.0.2.2
    #[arg(long)]
    open_network: bool,
    /// More arguments for QEMU, which runs in the folder of --out
    #[arg(last = true, value_name = "QEMU ARGUMENTS")]
    qemu: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    args.inputs.run("boot", |inputs| {
        let mut emulator = Emulator::new(&inputs.board, &inputs.out)?;
        let chassis_id = add_board_eeprom(args, inputs.board.platform(), &mut emulator)?;
        let simulation = Simulation::of(&inputs.board, chassis_id.as_deref(), &args.scenario, &inputs.out)?;
        let Some(simulation) = simulation else { return Ok(Outcome::FailedCheck) };
        let sku = process::choose_sku(&simulation.platform, chassis_id.as_deref());
        match process::run_until_stopped(boot(args, inputs, emulator, &simulation, sku)) {
            Err(error) if !error.is::<Stopped>() => Err(error),
            _ => Ok(Outcome::Good),
        }
    })
}

/// Returns the chassis ID that it holds.
fn add_board_eeprom(args: &Args, platform: &Platform, emulator: &mut Emulator) -> Result<Option<String>> {
    let Some(layout) = &platform.hardware.eeprom else {
        ensure!(args.chassis_id.is_none() && args.eeprom.is_none(), "this board has no EEPROM");
        return Ok(None);
    };
    let (bytes, identity) = match &args.eeprom {
        Some(path) => {
            let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            provision::check_size(&file, path, layout).map_err(refused)?;
            (files::read(path, layout.size.into())?, Identity::read(layout, &file)?)
        }
        None => {
            let identity = Identity { chassis_id: args.chassis_id.clone(), ..Identity::default() };
            (identity.image(layout).map_err(refused)?, identity)
        }
    };
    let is_emulated = emulator.add_eeprom(&layout.device, layout.address_width, layout.size, bytes);
    Ok(identity.chassis_id.filter(|_| is_emulated))
}

fn refused(why: impl Display) -> Error {
    Error::Refused(why.to_string())
}

async fn boot(
    args: &Args,
    mut inputs: Inputs,
    mut emulator: Emulator,
    simulation: &Simulation,
    sku: &Sku,
) -> Result<Infallible> {
    // QEMU's own message would name neither the cause nor the option.
    drop(process::listen(args.listen.into()).await?);
    let bus = sku.buses.first();
    let on_serial: Vec<_> = bus.iter().map(|bus| bus.name.clone()).collect();
    let Started { hardware, socket, root_pem } = simulation.start(sku, &on_serial)?;
    // A socket's path must be short, which that of --out need not be.
    let scratch = tempfile::tempdir()?;
    let uart = scratch.path().join("uart");
    let mut port = None;
    if let Some(bus) = bus {
        inputs.options.extra_nodes = UART_NODE;
        port = Some((bus, Port::open(&LinkSpec::Serial(uart.clone()), bus, &hardware).await?));
        emulator.connect_uart(&uart);
        let slots = add_slots(sku, &bus.name, &hardware, &mut emulator);
        output::print(&format!("Bus {} is on the second UART, with {}.\n", bus.name, slots.join(", ")))?;
    }
    let password = process::password_from_environment()?.filter(|_| args.eeprom.is_none());
    inputs.options.initial_files = daemon_settings(bus.map(|_| root_pem.as_str()), password)?;
    write_flash(&inputs, &emulator.flash())?;
    output::print(&format!(
        "Redfish will be at https://{}/redfish/v1. This terminal is the BMC's console; Ctrl-C cuts its power.\n",
        args.listen
    ))?;
    let accelerators = async {
        match port {
            Some((bus, port)) => serve(&hardware, bus, port).await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        ended = emulator.run(args.listen, args.open_network, &args.qemu) => ended,
        failed = accelerators => failed,
        never = socket.serve(&hardware, || ()) => Ok(never),
        never = hardware.play() => Ok(never),
    }
}

/// These go in the rwfs, so that the root file system is the one that a real board gets.
fn daemon_settings(root_pem: Option<&str>, password: Option<String>) -> Result<Tree> {
    let (mut files, mut settings) = (Tree::default(), String::new());
    if let Some(root_pem) = root_pem {
        settings += DAEMON_OPTIONS;
        files.add_file("etc/sideband/sim-ca.pem", 0o644, root_pem);
        files.add_file("etc/sideband/sim-reference.json", 0o644, sideband_sim::reference_values()?.to_json());
    }
    if let Some(password) = password {
        // In a file of its own, it is never read as shell code.
        settings += &format!("export {PASSWORD_VARIABLE}=\"$(cat /etc/sideband/password)\"\n");
        files.add_file("etc/sideband/password", 0o600, password);
    }
    files.add_file("etc/default/sideband", 0o644, settings);
    Ok(files)
}

/// Gives each slot on `bus` its FRU's EEPROM, and returns their names.
fn add_slots<'a>(sku: &'a Sku, bus: &str, hardware: &Hardware, emulator: &mut Emulator) -> Vec<&'a str> {
    let slots = sku.slots.iter().filter(|slot| slot.attachment.bus == bus);
    for slot in slots.clone() {
        if let (FruSource::Eeprom { device, address_width, size }, Some(image)) =
            (&slot.fru, hardware.eeprom(&slot.name))
        {
            emulator.add_eeprom(device, *address_width, *size, image);
        }
    }
    slots.map(|slot| slot.name.as_str()).collect()
}

/// As an update does, this keeps the rwfs of the last boot.
fn write_flash(inputs: &Inputs, path: &Path) -> Result<()> {
    let firmware = Firmware::build(&inputs.board, &inputs.parts, &inputs.options)?;
    warn(firmware.warnings());
    let mut flash = firmware.flash();
    if path.exists() {
        let earlier = files::read_start(path, flash.len() as u64 + 1)?;
        let same_chip = earlier.len() == flash.len();
        match flash.get_mut(firmware.rwfs()).zip(earlier.get(firmware.rwfs())).filter(|_| same_chip) {
            Some((new, kept)) => new.copy_from_slice(kept),
            None => {
                bail!("{} is of another size of chip: remove it, or choose another --out", path.display())
            }
        }
        output::print(&format!(
            "The rwfs in {} is kept. Remove that file to start afresh.\n",
            path.display()
        ))?;
    }
    Ok(write_file(path, &flash, 0o600)?)
}
