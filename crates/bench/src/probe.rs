//! `probe`: what is on a link.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, stream};
use serde_json::json;
use sideband_attest::Policy;
use sideband_bus::link::LinkSpec;
use sideband_probe::twin::{Twin, TwinFile};
use sideband_probe::{LinkOptions, Session, Survey};
use sideband_wire::fru::MAX_IMAGE_BYTES;

use crate::files::{self, Destination};
use crate::output::{self, Outcome};

/// So that a silent one holds the others up less.
const ENDPOINTS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// kernel:INTERFACE, serial:PATH or smbus:PATH
    link: LinkSpec,
    /// Save the devices as twins, for `sideband run --twin` and `sideband sim --twin`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The device's FRU: an image, or an EEPROM's file such as /sys/bus/i2c/devices/3-0050/eeprom
    #[arg(long, value_name = "FILE")]
    fru: Option<PathBuf>,
    /// Trust the certificates in this file as roots for SPDM. May be repeated
    #[arg(long, value_name = "PEM")]
    root: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: LinkOptions,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut policy = Policy::default();
    for path in &args.root {
        let added = policy.roots.add_pem(&files::read_text(path, files::MAX_ROOT_BYTES)?);
        added.with_context(|| format!("cannot trust {}", path.display()))?;
    }
    let eeprom = args.fru.as_deref().map(|path| files::read(path, MAX_IMAGE_BYTES as u64)).transpose()?;
    let record = args.record.as_deref().map(Destination::open).transpose()?;
    let (surveys, twins): (Vec<_>, Vec<_>) =
        crate::block_on(survey(args, &policy, eeprom))?.into_iter().unzip();
    if args.json {
        output::print_json(&json!({"link": args.link.to_string(), "endpoints": surveys}))?;
    } else {
        output::print_lines(sideband_probe::tree(&args.link.to_string(), &surveys))?;
    }
    let devices = twins.into_iter().zip(&surveys).filter(|(_, survey)| survey.is_device());
    let devices = Vec::from_iter(devices.map(|(twin, _)| twin));
    let trouble = match surveys.iter().filter(|survey| !survey.problems.is_empty()).count() {
        _ if !surveys.iter().any(|survey| survey.answers) => {
            Some(format!("nothing answers on {}", args.link))
        }
        _ if record.is_some() && devices.is_empty() => Some("there is no device to record".into()),
        0 => None,
        count => Some(format!("{count} of {} endpoints have problems", surveys.len())),
    };
    if let Some(record) = record.filter(|_| !devices.is_empty()) {
        record.fill(&(serde_json::to_string_pretty(&TwinFile::new(devices))? + "\n"))?;
    }
    let Some(trouble) = trouble else { return Ok(Outcome::Good) };
    eprintln!("error: {trouble}");
    Ok(Outcome::FailedCheck)
}

async fn survey(args: &Args, policy: &Policy, eeprom: Option<Vec<u8>>) -> Result<Vec<(Survey, Twin)>> {
    let mut status = output::Status::default();
    status.show(&format!("Looking for endpoints on {}", args.link));
    let session = Session::open(&args.link, &args.options).await?;
    let found = session.discover().await?;
    let cards = found.iter().filter(|it| !it.is_bridge).count();
    ensure!(
        eeprom.is_none() || cards <= 1,
        "--fru is of one device, and there are {cards}: choose with --address or --eid"
    );
    let surveys = found.iter().map(|it| {
        let eeprom = eeprom.as_deref().filter(|_| !it.is_bridge || found.len() == 1);
        session.survey(it, policy, eeprom.unwrap_or_default())
    });
    let (mut surveys, mut done) = (stream::iter(surveys).buffered(ENDPOINTS_AT_ONCE), Vec::new());
    for (next, number) in found.iter().zip(1..) {
        status.show(&format!("[{number}/{}] {}", found.len(), next.name()));
        done.extend(surveys.next().await);
    }
    Ok(done)
}
