//! One module for each command.

mod attest;
mod board;
mod decode;
mod dts;
mod firmware;
mod fru;
mod inject;
mod manual;
mod pkg;
mod provision;
mod rack;
mod remote;
mod run;
mod sim;
mod simulation;

use anyhow::Result;
use clap::Subcommand;

use crate::output::Outcome;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Check a board, and run the daemon on its simulated hardware
    Run(run::Args),
    /// Run a rack of simulated nodes on loopback, and print a Prometheus configuration for them
    Rack(rack::Args),
    /// Act on running simulated hardware: faults and AC power
    Inject(inject::Args),
    /// Serve a board's simulated devices, for another program to manage
    Sim(sim::Args),
    /// Show what is on an MCTP link, or record it as a twin
    Probe(sideband_bench::probe::Args),
    /// Judge devices, or a Redfish service, by each clause of OCP's specification
    Conform(Box<remote::conform::Args>),
    /// Start, check and generate from a board's three files
    Board(board::Args),
    /// Build a board's flash image
    Image(firmware::image::Args),
    /// Write a version's folder: flash image, update tar, checksums and a record of inputs
    Release(firmware::image::Args),
    /// Serve a board's firmware by TFTP and NFS, so that a change needs no flashing
    Netboot(firmware::netboot::Args),
    /// Boot a board's image in QEMU, with simulated accelerators
    Boot(firmware::boot::Args),
    /// Write a unit's chassis ID, serial number, MAC and first password to its EEPROM, and read them back
    Provision(provision::Args),
    /// Show the GPIO names, partitions, SPI controllers and MACs of a dts or dtb
    Dts(dts::Args),
    /// Verify SPDM evidence offline, or record reference values from it
    Attest(attest::Args),
    /// Show or build an IPMI FRU image
    Fru(fru::Args),
    /// Show, build or sample a PLDM firmware update package
    Pkg(pkg::Args),
    /// Show the health, temperature, power and attestation of what any Redfish BMC manages
    Status(remote::status::Args),
    /// Watch temperature and power live, through any Redfish BMC
    Top(remote::top::Args),
    /// List or set power caps through any Redfish BMC
    Cap(remote::cap::Args),
    /// Reset a device, a host or the BMC itself, or switch a host on or off, through any Redfish BMC
    Reset(remote::reset::Args),
    /// Show or follow the logs of any Redfish BMC
    Logs(remote::logs::Args),
    /// Update firmware through any Redfish BMC
    Update(remote::update::Args),
    /// Collect logs or a self test through any Redfish BMC, and download them
    Dump(remote::dump::Args),
    /// Show one message field by field, or a capture as a conversation
    Decode(decode::Args),
    /// Print completions for a shell
    Completions(manual::Completions),
    /// Write a man page for each command
    Man(manual::Pages),
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {
            Self::Run(args) => run::run(args),
            Self::Inject(args) => inject::run(args),
            Self::Sim(args) => sim::run(args),
            Self::Probe(args) => sideband_bench::probe::run(&args),
            Self::Conform(args) => remote::conform::run(*args),
            Self::Board(args) => board::run(args),
            Self::Image(args) => firmware::image::image(&args),
            Self::Release(args) => firmware::image::release(&args),
            Self::Netboot(args) => firmware::netboot::run(&args),
            Self::Boot(args) => firmware::boot::run(&args),
            Self::Provision(args) => provision::run(&args),
            Self::Dts(args) => dts::run(args),
            Self::Attest(args) => attest::run(args),
            Self::Decode(args) => decode::run(args),
            Self::Pkg(args) => pkg::run(args),
            Self::Status(args) => remote::status::run(&args),
            Self::Top(args) => remote::top::run(&args),
            Self::Cap(args) => remote::cap::run(&args),
            Self::Reset(args) => remote::reset::run(&args),
            Self::Logs(args) => remote::logs::run(&args),
            Self::Rack(args) => rack::run(&args),
            Self::Completions(args) => manual::completions(&args),
            Self::Man(args) => manual::pages(&args),
            Self::Update(args) => remote::update::run(args),
            Self::Dump(args) => remote::dump::run(args),
            Self::Fru(args) => fru::run(args),
        }
    }
}
