//! `sideband dts`: what any device tree says of GPIO names, flash and MACs.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use sideband_board::Report;
use sideband_board::wiring::{Flash, GpioController, Wiring};

use crate::output::{self, Outcome, printable, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A dts or a dtb
    file: PathBuf,
    /// Also look for includes here. A kernel tree that holds FILE is found without this
    #[arg(short = 'I', long = "include", value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let mut report = Report::default();
    let wiring = sideband_board::read_device_tree(&args.file, &args.include, &mut report)?;
    super::board::print_report(&report);
    let Some(wiring) = wiring else { return Ok(Outcome::FailedCheck) };
    if args.json {
        output::print_json(&Document::from(&wiring))?
    } else {
        output::print(&text(&wiring))?
    }
    Ok(Outcome::Good)
}

fn text(wiring: &Wiring) -> String {
    let mut text = table([
        ["Model".to_owned(), wiring.model.clone().unwrap_or_default()],
        ["Compatible".to_owned(), wiring.compatible.join(" ")],
    ]);
    let heading = |kind: &str, path: &str, enabled: bool| {
        format!("\n{kind} {}{}\n", printable(path), if enabled { "" } else { " (disabled)" })
    };
    for chip in &wiring.gpio_controllers {
        text += &heading("GPIO", &chip.path, chip.enabled);
        text += &table(chip.names.iter().map(|line| {
            let pin = line.pin.as_ref().map_or("no such pin", |pin| &pin.name);
            [format!("{:5}", line.line), pin.to_owned(), line.name.clone()]
        }));
    }
    for flash in &wiring.flashes {
        let label = flash.label.as_ref().map(|label| format!(" \"{label}\"")).unwrap_or_default();
        text += &heading("Flash", &format!("{}{label}", flash.path), flash.enabled);
        text += &table(flash.partitions.iter().map(|it| {
            let size =
                if it.size == 0 { "the rest".to_owned() } else { format!("{} KiB", it.size as f64 / 1024.0) };
            let access = if it.read_only { "read-only" } else { "" };
            [format!("  {:#010x}", it.offset), format!("{size:>10}"), it.name().to_owned(), access.to_owned()]
        }));
    }
    let spi = wiring.spi_controllers.iter().map(|spi| ["SPI".to_owned(), spi.path.clone(), spi.name.clone()]);
    let macs = wiring.macs.iter().map(|mac| {
        let link = [
            mac.phy_mode.as_deref(),
            mac.use_ncsi.then_some("NC-SI"),
            mac.fixed_link.then_some("fixed link"),
        ];
        ["MAC".to_owned(), mac.path.clone(), link.into_iter().flatten().collect::<Vec<_>>().join(", ")]
    });
    text + "\n" + &table(spi.chain(macs))
}

#[derive(Serialize)]
struct Document<'a> {
    model: Option<&'a str>,
    compatible: &'a [String],
    gpio_controllers: Vec<Controller<'a>>,
    flashes: Vec<Chip<'a>>,
    enabled_macs: Vec<Mac<'a>>,
    spi_controllers: Vec<Spi<'a>>,
    /// The pin behind each named line.
    gpio_pins: Vec<Pin<'a>>,
}

#[derive(Serialize)]
struct Controller<'a> {
    path: &'a str,
    compatible: &'a [String],
    enabled: bool,
    is_gpio_controller: bool,
    ngpios: Option<u32>,
    name_count: usize,
    names: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    line: u32,
    name: &'a str,
}

#[derive(Serialize)]
struct Pin<'a> {
    name: &'a str,
    controller: &'a str,
    line: u32,
    pin: &'a str,
    number: u32,
    direction: &'static str,
}

#[derive(Serialize)]
struct Chip<'a> {
    path: &'a str,
    label: Option<&'a str>,
    enabled: bool,
    partitions: Vec<Partition<'a>>,
}

#[derive(Serialize)]
struct Partition<'a> {
    node: &'a str,
    label: Option<&'a str>,
    offset: u64,
    size: u64,
    read_only: bool,
}

#[derive(Serialize)]
struct Mac<'a> {
    path: &'a str,
    compatible: &'a [String],
    phy_mode: Option<&'a str>,
    use_ncsi: bool,
    fixed_link: bool,
}

#[derive(Serialize)]
struct Spi<'a> {
    path: &'a str,
    compatible: &'a [String],
}

impl<'a> From<&'a Wiring> for Document<'a> {
    fn from(wiring: &'a Wiring) -> Self {
        let macs = wiring.macs.iter().map(|mac| Mac {
            path: &mac.path,
            compatible: &mac.compatible,
            phy_mode: mac.phy_mode.as_deref(),
            use_ncsi: mac.use_ncsi,
            fixed_link: mac.fixed_link,
        });
        Self {
            model: wiring.model.as_deref(),
            compatible: &wiring.compatible,
            gpio_controllers: wiring.gpio_controllers.iter().map(Into::into).collect(),
            flashes: wiring.flashes.iter().map(Into::into).collect(),
            enabled_macs: macs.collect(),
            spi_controllers: wiring
                .spi_controllers
                .iter()
                .map(|spi| Spi { path: &spi.path, compatible: &spi.compatible })
                .collect(),
            gpio_pins: wiring.gpio_controllers.iter().flat_map(pins).collect(),
        }
    }
}

fn pins(chip: &GpioController) -> impl Iterator<Item = Pin<'_>> {
    chip.names.iter().filter_map(|line| {
        let pin = line.pin.as_ref()?;
        Some(Pin {
            name: &line.name,
            controller: &chip.path,
            line: line.line,
            pin: &pin.name,
            number: pin.number,
            direction: pin.direction.name(),
        })
    })
}

impl<'a> From<&'a GpioController> for Controller<'a> {
    fn from(chip: &'a GpioController) -> Self {
        Self {
            path: &chip.path,
            compatible: &chip.compatible,
            enabled: chip.enabled,
            is_gpio_controller: chip.is_gpio_controller,
            ngpios: chip.ngpios,
            name_count: chip.name_count,
            names: chip.names.iter().map(|line| Line { line: line.line, name: &line.name }).collect(),
        }
    }
}

impl<'a> From<&'a Flash> for Chip<'a> {
    fn from(flash: &'a Flash) -> Self {
        let partitions = flash.partitions.iter().map(|it| Partition {
            node: &it.node,
            label: it.label.as_deref(),
            offset: it.offset,
            size: it.size,
            read_only: it.read_only,
        });
        Self {
            path: &flash.path,
            label: flash.label.as_deref(),
            enabled: flash.enabled,
            partitions: partitions.collect(),
        }
    }
}
