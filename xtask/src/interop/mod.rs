//! Our daemon agreeing with our simulator proves nothing. These suites meet outside bytes and programs.

mod capture;
mod conform;
mod dbus;
mod dts;
mod exchanges;
mod features;
mod framing;
mod fru;
mod headers;
mod image;
mod monitoring;
mod programs;
mod redfish;
mod spdm;
mod update;
mod vectors;
mod web;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};

use crate::tools;

/// A suite's name, and its check, which says in one line what it found.
type Suite = (&'static str, fn(&Bench) -> Result<String>);

const SUITES: &[Suite] = &[
    ("dbus-busctl", dbus::view::busctl),
    ("dbus-guest", dbus::guest::follows_mctpd),
    ("capture-pymctp", capture::read_by_pymctp),
    ("conform-ubb8", redfish::conform::ubb8),
    ("conform-fru-images", conform::fru_images),
    ("conform-simulator", conform::simulator),
    ("dts-linux-boards", dts::linux_boards),
    ("dts-shipped-boards-pass", dts::shipped_boards_pass),
    ("dts-outlines", dts::outlines),
    ("dts-language", dts::language),
    ("headers-compile", headers::compilers),
    ("board-schema", headers::schema),
    ("fru-real-images", fru::real_images),
    ("fru-built-images", fru::built_images),
    ("image-every-soc", image::every_soc),
    ("image-deploy-folder", image::deploy_folder),
    ("image-signatures", image::signatures),
    ("image-netboot", image::clients),
    ("ipmi-baseboard", redfish::lan::ipmi::baseboard),
    ("ipmi-host", redfish::lan::ipmi::host),
    ("mctp-recorded-frames", framing::check_recorded),
    ("mctp-estack", framing::check_peer),
    ("mctp-exchange", exchanges::serial_device),
    ("message-vectors", vectors::check),
    ("monitoring-rules", monitoring::rules),
    ("monitoring-rack", monitoring::rack),
    ("pldm-exchange", exchanges::pldm_discovery),
    ("programs-printed-lines", programs::printed_lines),
    ("programs-sim-and-daemon", programs::sim_and_daemon),
    ("redfish-protocol-validator", redfish::protocol::validator),
    ("redfish-use-cases", redfish::protocol::use_cases),
    ("redfish-certificates", redfish::protocol::certificates),
    ("redfish-privileges", redfish::privileges::walk),
    ("redfish-service-validator-filled", redfish::privileges::made_resources),
    ("redfish-messages", redfish::message_registries),
    ("redfish-service-validator-ubb8", redfish::validators::service_on_ubb8),
    ("redfish-service-validator-arm-node", redfish::validators::service_on_arm_node),
    ("redfish-aggregation", redfish::aggregation::service_validator),
    ("redfish-board-skus", redfish::board::skus),
    ("redfish-board-power", redfish::board::power_control),
    ("redfish-ubb-profiles", redfish::validators::ubb_profiles),
    ("redfish-clients-python", redfish::clients::python_clients),
    ("redfish-clients-nv-redfish", redfish::clients::nv_redfish),
    ("redfish-signed-measurements", redfish::clients::signed_measurements),
    ("snmp-agent", redfish::lan::snmp::agent),
    ("spdm-messages", spdm::messages_encode_again),
    ("spdm-recordings", spdm::recordings_verify),
    ("spdm-tampering", spdm::tampering_is_rejected),
    ("spdm-requester", spdm::requester_replays),
    ("spdm-responder", spdm::responder_edge_cases),
    ("spdm-h100", spdm::h100_report),
    ("spdm-openssl", spdm::simulator_under_openssl),
    ("update-packages", update::corpus),
    ("update-packages-pldm-fw", update::read_by_pldm_fw),
    ("update-recorded-device", update::our_device),
    ("update-recorded-agent", update::our_agent),
    ("update-recorded-file", update::recorded_file),
    ("update-pldm-fw-device", update::its_device),
    ("update-pldm-fw-agent", update::its_agent),
    ("update-tacklebox", redfish::update::with_tacklebox),
    ("web-page", web::in_chromium),
];

/// It builds other programs in the place of those that the rest run, so it comes last, and alone.
const LAST: Suite = ("features-off", features::all_off);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder of third-party test data
    #[arg(long, value_name = "DIR")]
    corpus: PathBuf,
    /// Run only the suites whose names start with one of these
    #[arg(long, value_name = "NAME", default_value = "", value_delimiter = ',')]
    only: Vec<String>,
    /// How many suites run at once
    #[arg(long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
}

/// What every suite works with.
pub(crate) struct Bench {
    pub(crate) corpus: PathBuf,
    /// The folder of our built programs.
    pub(crate) programs: PathBuf,
}

impl Bench {
    pub(crate) fn sideband(&self) -> Command {
        Command::new(self.programs.join("sideband"))
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    let corpus =
        args.corpus.canonicalize().with_context(|| format!("no corpus at {}", args.corpus.display()))?;
    let is_wanted = |(name, _): &&Suite| args.only.iter().any(|start| name.starts_with(start));
    let count = SUITES.iter().chain([&LAST]).filter(is_wanted).count();
    ensure!(count > 0, "no suite's name starts with {:?}", args.only);
    let bench = Bench { corpus, programs: tools::build_programs()? };
    let (waiting, passed) = (Mutex::new(SUITES.iter().filter(is_wanted)), AtomicUsize::new(0));
    let run = |(name, check): &Suite| {
        let started = std::time::Instant::now();
        match check(&bench).inspect(|_| _ = passed.fetch_add(1, Relaxed)) {
            Ok(found) => println!("ok      {name} ({:.0?}): {found}", started.elapsed()),
            Err(error) => println!("FAILED  {name}: {error:#}"),
        }
    };
    std::thread::scope(|scope| {
        let (waiting, run) = (&waiting, &run);
        for job in 1..=args.jobs.get() {
            scope.spawn(move || {
                tools::SCRATCH.set(format!("job-{job}"));
                std::iter::from_fn(|| waiting.lock().ok()?.next()).for_each(run);
            });
        }
    });
    std::iter::once(&LAST).filter(is_wanted).for_each(run);
    let failed = count - passed.into_inner();
    println!("interop: {} passed, {failed} failed", count - failed);
    ensure!(failed == 0, "{failed} suites failed");
    Ok(())
}
