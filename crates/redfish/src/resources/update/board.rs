//! The board's own firmware: the BMC, the BIOS and a power IC. Each takes a file of its own kind, not a package.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sideband_model::board::BoardAction;
use sideband_model::inventory::{BoardFirmware, FirmwareKind};
use sideband_service::{Draft, Notice};

use super::inventory::uri;
use crate::call::Outcome;
use crate::messages;
use crate::resources::{Site, View, board, chassis, managers, systems};
use crate::router::trimmed;
use crate::schema::{self, link, merge};

pub(super) const AT_ONCE: &str = "This target is written at once.";
const REFRESH: Duration = Duration::from_millis(250);
/// Where a tar's first header has it.
const TAR_MAGIC: (u64, &[u8; 5]) = (257, b"ustar");

pub(super) fn describe(view: &View, firmware: &BoardFirmware) -> Value {
    let (name, owner) = match firmware.kind {
        FirmwareKind::Bmc => ("BMC firmware", managers::BMC.into()),
        FirmwareKind::Bios => ("The host's firmware", systems::system_uri(view)),
        FirmwareKind::PowerIc => ("Power IC firmware", chassis::baseboard_uri(view)),
    };
    let mut properties = json!({
        // Clients read every SoftwareId as a PLDM component's number, and these have none.
        "SoftwareId": "0x0",
        "Version": firmware.version,
        "Updateable": firmware.is_updateable,
        "WriteProtected": false,
        "Status": {
            "State": if firmware.progress.is_some() { "Updating" } else { "Enabled" },
            "Health": if firmware.is_damaged && firmware.progress.is_none() { "Critical" } else { "OK" },
        },
        "RelatedItem": [link(owner)],
    });
    if firmware.kind == FirmwareKind::Bmc && firmware.is_updateable {
        let activation = json!({"Method": "Reset", "Precondition": null});
        let oem = json!({"@odata.type": "#Sideband.v1_0_0.Firmware", "PendingVersion": firmware.pending, "Activation": [activation]});
        properties = merge(properties, json!({"Oem": {"Sideband": oem}}));
    }
    schema::SOFTWARE_INVENTORY.resource(&uri(firmware.kind.id()), name, properties)
}

pub(super) fn at(view: &View, target: &str) -> Option<FirmwareKind> {
    let is_it = |kind: &FirmwareKind| {
        trimmed(target) == uri(kind.id()) || (*kind == FirmwareKind::Bmc && trimmed(target) == managers::BMC)
    };
    view.board.firmware.iter().map(|firmware| firmware.kind).find(is_it)
}

/// Beside other targets, the file is a package, which has nothing for these.
pub(super) fn only_target(view: &View, uris: &[String]) -> Option<FirmwareKind> {
    let first = at(view, uris.first()?);
    first.filter(|_| uris.iter().all(|uri| at(view, uri) == first))
}

/// Only the BMC has a second image to hold new firmware until a reset.
pub(super) fn can_wait(own: Option<FirmwareKind>) -> bool {
    own.is_none_or(|kind| kind == FirmwareKind::Bmc)
}

pub(super) fn is_tar(draft: &Draft) -> bool {
    let mut magic = [0; 5];
    let read = File::open(draft.path()).and_then(|file| file.read_exact_at(&mut magic, TAR_MAGIC.0));
    read.is_ok() && magic == *TAR_MAGIC.1
}

pub(super) fn is_writing(site: &Site) -> bool {
    site.inventory.board().firmware.iter().any(|firmware| firmware.progress.is_some())
}

/// The draft keeps other updates out until the end, and then takes its file with it.
pub(super) async fn write(site: Arc<Site>, task: u64, kind: FirmwareKind, draft: Draft) -> Outcome {
    let (tasks, now) = (site.service.tasks(), || site.inventory.board().firmware(kind).cloned());
    let mut work = std::pin::pin!(board::order(&site, BoardAction::Update(kind, draft.path().into())));
    let reply = loop {
        if let Ok(outcome) = tokio::time::timeout(REFRESH, &mut work).await {
            break outcome?;
        }
        tasks.tell(task, now().and_then(|it| it.progress).unwrap_or(0).min(99), Vec::new()).await;
    };
    let notice = match now().and_then(|firmware| firmware.pending) {
        Some(version) => Notice {
            resolution: Some("Activate it by Manager.Reset.".into()),
            ..messages::AWAIT_TO_ACTIVATE.with(&[&version, kind.id()])
        },
        None => messages::UPDATE_SUCCESSFUL.with(&[kind.id(), "the upload"]),
    };
    tasks.tell(task, 100, vec![notice]).await;
    Ok(reply)
}
