//! `sideband conform`, which on a workstation also judges a Redfish service.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use sideband_bench::{conform, files};
use sideband_client::ClientError;
use sideband_conform::ubb::{self, InteropProfile};

use super::Credentials;
use crate::output::Outcome;

const MAX_PROFILE_BYTES: u64 = 8 << 20;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// kernel:INTERFACE, serial:PATH or smbus:PATH; a Redfish service such as https://amc.example; or a FRU image
    #[arg(value_name = "LINK|URL|FILE", required_unless_present = "fru")]
    target: Option<String>,
    #[command(flatten)]
    shared: conform::Args,
    /// For UBB-4: OCP's UBB interoperability profile. Repeat it for the profiles that one requires
    #[arg(long, value_name = "FILE", help_heading = "Redfish")]
    ubb_profile: Vec<PathBuf>,
    #[command(flatten, next_help_heading = "Redfish")]
    credentials: Credentials,
}

pub(crate) fn run(mut args: Args) -> Result<Outcome> {
    let url = match args.target.take() {
        Some(url) if url.contains("://") => url,
        link => {
            ensure!(args.ubb_profile.is_empty(), "--ubb-profile is for a URL");
            return conform::devices(link.as_deref(), args.shared);
        }
    };
    let (device, link) = (&args.shared.device, &args.shared.link);
    let is_for_link = device.changes_devices() || device.fru.is_some() || link.capture.is_some();
    ensure!(
        !is_for_link,
        "with a URL, nothing is changed or captured, and no FRU file is read: those options are for a link"
    );
    let profile = |path: &PathBuf| {
        let parsed =
            InteropProfile::parse(&files::read_text(path, MAX_PROFILE_BYTES)?).map_err(anyhow::Error::msg);
        parsed.with_context(|| format!("{} is no Redfish interoperability profile", path.display()))
    };
    let options = ubb::Options {
        profiles: args.ubb_profile.iter().map(profile).collect::<Result<_>>()?,
        roots: device.load()?.policy.roots,
        only: device.only.clone(),
    };
    // A mockup asks for none.
    if args.credentials.state.is_none() {
        args.credentials.password = Some(args.credentials.password().unwrap_or_default());
    }
    args.credentials.with_service(&url, async |client, root| {
        // Or every rule would fail, and the account would be locked.
        if let Err(refusal @ ClientError::Refused { status, .. }) = client.follow(root.get("Chassis")).await
            && [401, 403].contains(&status.as_u16())
        {
            bail!("{refusal}. Give an account with --user, and its password in SIDEBAND_PASSWORD");
        }
        let judge = async |run: &mut sideband_conform::Run<'_>| {
            ubb::judge(client, &url, &options, run).await;
            Ok(())
        };
        args.shared.reports.of(&url, judge).await
    })
}
