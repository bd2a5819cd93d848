//! The BMC itself.

use std::time::Duration;

use serde_json::Value;
use sideband_service::Privilege::ConfigureManager;
use tokio::sync::watch;

use super::board::{self, enclosure, network};
use super::{Site, View, chassis, systems};
use crate::call::{Call, Outcome, Reply};
use crate::messages;
use crate::router::Router;
use crate::schema::{self, action, link, links, merge};

pub(super) const MANAGERS: &str = "/redfish/v1/Managers";
pub(super) const BMC: &str = "/redfish/v1/Managers/BMC";
const PROTOCOLS: &str = "/redfish/v1/Managers/BMC/NetworkProtocol";
pub(super) const HTTPS_CERTIFICATES: &str = "/redfish/v1/Managers/BMC/NetworkProtocol/HTTPS/Certificates";
const RESET: &str = "Manager.Reset";
const RESET_TO_DEFAULTS: &str = "Manager.ResetToDefaults";
const RESET_ALL: &str = "ResetAll";
/// Every file is safe from a cut, so these differ only while firmware is written.
const RESET_TYPES: [&str; 2] = ["GracefulRestart", "ForceRestart"];
/// For the answer to leave.
const RESET_DELAY: Duration = Duration::from_secs(1);
/// An event is itself a write, so a flash that is almost full could raise them without end.
const FLASH_EVENT_PAUSE: Duration = Duration::from_secs(60);

pub(super) fn routes(router: &mut Router) {
    router.fixed(MANAGERS, |_| collection()).linked();
    router.fixed(BMC, manager).action(RESET, ConfigureManager, reset).action(
        RESET_TO_DEFAULTS,
        ConfigureManager,
        reset_to_defaults,
    );
    router.fixed(PROTOCOLS, protocols).patch(ConfigureManager, network::patch_protocols).linked();
}

pub(super) fn collection() -> Value {
    schema::MANAGER.collection(MANAGERS, "Managers", [BMC.to_owned()])
}

pub(super) fn manager(view: &View) -> Value {
    let managed = [chassis::baseboard_uri(view)].into_iter().chain(view.modules().map(chassis::module_uri));
    let can_write = view.site.service.write_failure().borrow().is_none();
    let properties = json!({
        "Description": "The management controller, which runs this service",
        "UUID": view.site.uuid,
        "LastResetTime": view.time_of(view.site.started),
        "ManagerType": "BMC",
        "Model": view.site.platform.model,
        "FirmwareVersion": view.site.platform.firmware_version,
        "Location": super::location::on_baseboard(view, "BMC"),
        "ServiceEntryPointUUID": view.site.uuid,
        "DateTime": view.time_of(view.now),
        "DateTimeLocalOffset": "+00:00",
        "PowerState": "On",
        "Status": {"State": "Enabled", "Health": if can_write { "OK" } else { "Warning" }},
        "Actions": merge(
            action(BMC, RESET, json!({"ResetType@Redfish.AllowableValues": RESET_TYPES})),
            action(BMC, RESET_TO_DEFAULTS, json!({"ResetType@Redfish.AllowableValues": [RESET_ALL]})),
        ),
        "Links": {
            "ManagerForServers": [link(systems::system_uri(view))],
            "ManagerForChassis": links(managed.chain(enclosure::uri(view))),
            "ManagerInChassis": link(chassis::baseboard_uri(view)),
        },
    });
    schema::MANAGER.resource(BMC, "BMC", properties)
}

pub(super) async fn record_flash_health(site: &Site, mut failure: watch::Receiver<Option<String>>) {
    while failure.changed().await.is_ok() {
        let notice = match &*failure.borrow_and_update() {
            Some(why) => messages::HEALTH_WARNING
                .explained(&["BMC", "Warning"], &format!("Its logs are in memory alone: {why}.")),
            None => messages::HEALTH_OK.explained(&["BMC", "OK"], "Its logs reach the flash again."),
        };
        tracing::warn!("{}", notice.text);
        site.service.event_log().add([site.entry(notice, BMC)]).await;
        tokio::time::sleep(FLASH_EVENT_PAUSE).await;
    }
}

fn protocols(view: &View) -> Value {
    let properties = json!({
        "HostName": rustix::system::uname().nodename().to_string_lossy(),
        "HTTPS": {"ProtocolEnabled": true, "Port": view.site.port, "Certificates": link(HTTPS_CERTIFICATES)},
    });
    schema::NETWORK_PROTOCOL.resource(
        PROTOCOLS,
        "Network Protocols",
        merge(merge(properties, super::protocols::describe(view.site)), network::of_protocols(view)),
    )
}

async fn reset(mut call: Call, []: [String; 0]) -> Outcome {
    let kind = call.body.choice("ResetType", &RESET_TYPES.map(|name| (name, name)))?;
    call.body.finish()?;
    if kind != Some("ForceRestart") {
        board::refuse_while_flashing(&call.view())?;
    }
    restart(&call)
}

async fn reset_to_defaults(mut call: Call, []: [String; 0]) -> Outcome {
    call.body.choice("ResetType", &[(RESET_ALL, ())])?.ok_or_else(|| call.body.missing("ResetType"))?;
    call.body.finish()?;
    board::refuse_while_flashing(&call.view())?;
    let store = call.site.store.clone();
    sideband_service::off_thread(move || Ok(store.request_factory_reset()?)).await?;
    restart(&call)
}

fn restart(call: &Call) -> Outcome {
    let service = call.site.service.clone();
    call.site.detach(async move {
        tokio::time::sleep(RESET_DELAY).await;
        service.request_reset();
    });
    Ok(Reply::Done)
}
