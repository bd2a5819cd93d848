//! How many SNMP managers a BMC can be told of. No agent runs, so nothing is sent to them.

use serde_json::{Value, json};
use sideband_service::Protocol;

use crate::host::Host;

const PROTOCOLS: &str = "/redfish/v1/Managers/BMC/NetworkProtocol";

async fn host() -> Host {
    let host = Host::start().await;
    host.service.protocols().offer(Protocol::Snmp, |offer| offer.port = 161);
    assert_eq!(host.status("PATCH", PROTOCOLS, &json!({"SNMP": {"EnableSNMPv2c": true}})).await, 200);
    host
}

#[tokio::test]
async fn there_are_at_most_8_communities_of_32_bytes() {
    let host = host().await;
    for (count, bytes, status) in [(8, 32, 200), (9, 32, 400), (1, 33, 400)] {
        let all = Value::from_iter((0..count).map(|it| json!({"CommunityString": format!("{it:0bytes$}")})));
        assert_eq!(
            host.status("PATCH", PROTOCOLS, &json!({"SNMP": {"CommunityStrings": all}})).await,
            status
        );
        assert_eq!(host.service.protocols().settings().communities.len(), 8);
    }
}

#[tokio::test]
async fn there_are_at_most_8_trap_receivers_with_a_context_of_255_bytes() {
    let (host, receiver) = (host().await, std::net::UdpSocket::bind("127.0.0.1:0").unwrap());
    for (bytes, status) in [(256, 400)].into_iter().chain([(255, 201); 8]).chain([(255, 503)]) {
        let body = json!({
            "Destination": format!("snmp://{}", receiver.local_addr().unwrap()), "Protocol": "SNMPv2c",
            "SNMP": {"TrapCommunity": "traps"}, "Context": "x".repeat(bytes),
        });
        assert_eq!(host.status("POST", "/redfish/v1/EventService/Subscriptions", &body).await, status);
    }
}
